/** The handlers `parallel` and `dynamic_parallel`: the interpreter's own fan-out, over nodes. */
import { type Fault, QanatError } from '../../../common/errors.ts';
import { LIMITS } from '../../../common/limits.ts';
import { clip } from '../../../common/text.ts';
import { isInstant } from '../../../dsl/analysis/plan-facts.ts';
import { spawnRange } from '../../../dsl/analysis/spawns.ts';
import type { AgentSpec, NodeEnd, NodeStep, Work } from '../../../dsl/dot/plan.ts';
import { readTasks } from '../../../dsl/dot/tasks.ts';
import type { Scope } from '../../engine/engine.ts';
import { subPath } from '../../engine/scope.ts';
import { droppedOf } from '../fan-out/entries.ts';
import { checkSpawns, fanOut } from '../fan-out/fan-out.ts';
import { resultOfStep } from '../run-step.ts';
import { endFromFault, endFromResult } from './format-1.ts';
import { merged, resultOfNode } from './result.ts';
import { searchResults } from './search-results.ts';

const MAX_PARALLEL = 8;

/** Runs each branch once, on the node's own input. A branch that fails or errs does not stop the others. */
export async function runBranches({ name, arrival }: NodeStep, branches: NodeStep[], scope: Scope): Promise<NodeEnd> {
  const { pipelines } = scope.config;
  checkBranchCount(name, branches.length, arrival?.dispatched ?? 0);
  checkSpawns(
    branches.reduce((sum, branch) => sum + spawnRange(branch, pipelines).min, 0),
    scope,
  );

  // A branch is a node of the same graph, so its path is beside this node's, not below it.
  const pathOf = (branch: string) => scope.path.slice(0, scope.path.length - name.length) + branch;
  const entries = branches.map((branch) => ({
    name: branch.name,
    path: pathOf(branch.name),
    do: { ...branch, deadline: undefined },
  }));
  const { results, dropped } = await fanOut({ entries, maxParallel: MAX_PARALLEL, onError: 'continue' }, scope);

  const faults = new Map(dropped.map(({ item, error }) => [item, error]));
  const parts = branches.map((branch, index) => {
    const [result, fault] = [results[index], faults.get(branch.name) as Fault];
    if (result !== undefined) return resultOfNode(branch, endFromResult(branch, scope.pipe as string, result));
    return resultOfNode(branch, endFromFault(fault) ?? { status: 'error', text: fault.message, fault });
  });
  for (const { name: branch, status, fault } of parts) {
    if (status === 'error')
      scope.branch.dropped.push(droppedOf(QanatError.from(fault as Fault), branch, pathOf(branch)));
  }
  const writers = parts.filter((_, index) => !isInstant(branches[index] as NodeStep, pipelines));
  const appendix = await searchResults(writers, scope);
  return { ...merged(parts, appendix), parts, appendix };
}

/** A planner lists tasks, and one agent works on each. */
export async function runWorkers(
  step: NodeStep,
  { planner: brief, workers, maxTasks }: Extract<Work, { handler: 'dynamic_parallel' }>,
  scope: Scope,
): Promise<NodeEnd> {
  const { at, name, retries } = step;
  const nodeOf = (own: string, label: string, work: Work): NodeStep => ({
    kind: 'node',
    at,
    name: own,
    label,
    retries,
    work,
  });
  const planner = nodeOf(name, 'Plan', { handler: 'planner', brief, maxTasks });
  const plan = (await resultOfStep(planner, { ...scope, path: subPath(scope, 'planner') })) as unknown as NodeEnd;
  if (plan.status !== 'pass') return plan;
  // A stub may have given anything.
  const tasks = readTasks(plan.text);
  if (tasks === undefined) {
    const { fault } = unreadablePlan(plan.text);
    return { status: 'error', text: fault.message, fault };
  }
  const branches = tasks.slice(0, maxTasks).map(({ task, label }, index) => {
    const worker = workers[index % workers.length] as AgentSpec;
    return nodeOf(`${name}_task_${index}`, label, { handler: 'codergen', brief: worker, task });
  });
  return runBranches(step, branches, scope);
}

export function unreadablePlan(reply: string): QanatError {
  return new QanatError(
    'schema',
    `The planner's reply is not a JSON array of tasks. It last said: ${clip(reply, 300)}`,
  );
}

function checkBranchCount(node: string, count: number, earlier: number): void {
  if (earlier + count <= LIMITS.dotBranches) return;
  const after = earlier > 0 ? `, after ${earlier} so far` : '';
  const limit = `the limit for one DOT pipeline is ${LIMITS.dotBranches}`;
  throw new QanatError('limit', `The node '${node}' would start ${count} branches${after}; ${limit}.`);
}
