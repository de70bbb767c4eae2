/** `parallel` and `dynamic_parallel`: the interpreter's own fan-out, over nodes. */

import { type Fault, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { clip } from '../../common/text.ts';
import { isPure, spawnRange } from '../../dsl/analysis/plan-facts.ts';
import type { AgentSpec, NodeStep, Work } from '../../dsl/dot/plan.ts';
import { type PlannedTask, planningRequest, readTasks } from '../../dsl/dot/tasks.ts';
import { PLANNER_ATTEMPTS } from '../../dsl/dot/work.ts';
import { toText } from '../../dsl/expression/values.ts';
import { withAttempts } from '../attempts.ts';
import { checkSpawns, fanOut } from '../fan-out/fan-out.ts';
import { resultOfStep } from '../run-step.ts';
import { type Scope, subPath } from '../scope.ts';
import { endingOf, failedEnding, type Gathered } from './ending.ts';
import { runBrief } from './handlers.ts';
import { searchResults } from './search-results.ts';

const MAX_PARALLEL = 8;
const ASK_AGAIN = { attempts: PLANNER_ATTEMPTS, delayMs: 0, backoff: 'linear' } as const;

/** Runs each branch once, on the node's own input. A branch that fails or errs does not stop the others. */
export async function runBranches({ name, arrival }: NodeStep, branches: NodeStep[], scope: Scope): Promise<Json> {
  const earlier = arrival?.dispatched ?? 0;
  if (earlier + branches.length > LIMITS.dotBranches) {
    const count = `${branches.length} branches${earlier > 0 ? `, after ${earlier} so far` : ''}`;
    throw new QanatError(
      'limit',
      `The node '${name}' would start ${count}; the limit for one DOT pipeline is ${LIMITS.dotBranches}.`,
    );
  }
  checkSpawns(
    branches.reduce((sum, branch) => sum + spawnRange(branch, scope.charter.pipelines).min, 0),
    scope,
  );

  const entries = branches.map((branch) => ({
    name: branch.name,
    path: scope.path.slice(0, scope.path.length - name.length) + branch.name,
    do: { ...branch, deadline: undefined },
  }));
  const { results, dropped } = await fanOut({ entries, maxParallel: MAX_PARALLEL, onError: 'continue' }, scope);
  // A branch that failed has a verdict like any other, so only those that erred are reported as dropped.
  const erred = dropped.filter(({ error }) => error.outcome?.status !== 'fail');
  scope.thread.dropped.splice(scope.thread.dropped.length - dropped.length, dropped.length, ...erred);

  const faults = new Map(dropped.map(({ item, error }) => [item, error]));
  const parts = branches.map((branch, index) => {
    const result = results[index];
    return result === undefined
      ? failedEnding(branch, faults.get(branch.name) as Fault)
      : endingOf(branch, scope.pipe as string, result);
  });
  const writers = parts.filter((_, index) => !isPure(branches[index] as NodeStep, scope.charter.pipelines));
  const gathered: Gathered = { parts, appendix: await searchResults(writers, scope) };
  return gathered as Json;
}

export async function runWorkers(step: NodeStep, work: Extract<Work, { handler: 'dynamic_parallel' }>, scope: Scope) {
  const { at, name, retries } = step;
  const { planner: brief, workers, maxTasks } = work;
  const planner: NodeStep = {
    kind: 'node',
    at,
    name,
    label: 'Plan',
    retries,
    work: { handler: 'planner', brief, maxTasks },
  };
  const tasks = tasksIn(await resultOfStep(planner, { ...scope, path: subPath(scope, 'planner') }));
  const branches = tasks.slice(0, maxTasks).map(({ task, label }, index): NodeStep => {
    const brief = workers[index % workers.length] as AgentSpec;
    return {
      kind: 'node',
      at,
      name: `${name}_task_${index}`,
      label,
      retries,
      work: { handler: 'codergen', brief, task },
    };
  });
  return runBranches(step, branches, scope);
}

export function runPlanner(brief: AgentSpec, maxTasks: number, scope: Scope): Promise<Json> {
  let request = planningRequest(maxTasks);
  const plan = async (attempt: Scope) => {
    const reply = await runBrief(brief, attempt, undefined, request);
    request = `An earlier reply was not such a list. ${planningRequest(maxTasks)}`;
    return tasksIn(reply);
  };
  return withAttempts(ASK_AGAIN, scope, plan, ({ kind }) => kind === 'schema');
}

function tasksIn(reply: Json): PlannedTask[] {
  const tasks = readTasks(reply);
  if (tasks) return tasks;
  const message = `The planner's reply is not a JSON array of tasks. It last said: ${clip(toText(reply), 300)}`;
  throw new QanatError('schema', message, { outcome: { status: 'error', text: message } });
}
