/** What each handler of Qanat's own dialect does in one attempt, with the effects of the YAML steps. It throws if the work cannot be done. */
import { QanatError } from '../../../common/errors.ts';
import { own } from '../../../common/json.ts';
import { quoteCommand } from '../../../dsl/command/quote.ts';
import { holds, parseCondition } from '../../../dsl/dot/condition.ts';
import { commandParts, fillText, type Lookup } from '../../../dsl/dot/placeholders.ts';
import type { AgentSpec, NodeEnd, NodeStep, OwnWork } from '../../../dsl/dot/plan.ts';
import { planningRequest, readTasks } from '../../../dsl/dot/tasks.ts';
import { PLANNER_ATTEMPTS } from '../../../dsl/dot/work.ts';
import type { ShellStep } from '../../../dsl/plan.ts';
import type { Scope } from '../../engine/engine.ts';
import { asQanatError } from '../../engine/errors.ts';
import { checkValue } from '../../engine/scope.ts';
import { agentTask, converse } from '../agent.ts';
import { questionOf } from '../ask.ts';
import { withAttempts, withoutDelay } from '../attempts.ts';
import { shellEffect } from '../shell.ts';
import { runBranches, runWorkers, unreadablePlan } from './fan-out.ts';
import { endOfCommand, failed, passed } from './result.ts';

/** Providers refuse a conversation that opens with nothing. */
const NO_INPUT = 'Begin.';

export async function runHandler(step: NodeStep, scope: Scope): Promise<NodeEnd> {
  const { name, arrival } = step;
  const work = step.work as OwnWork;
  const input = scope.pipe as string;
  checkValue(input, scope, "The node's input");
  const given: Lookup = (key) => (key === 'input' ? input : own(scope.ctx, key));
  switch (work.handler) {
    case 'noop':
      return { status: 'pass', text: input };
    case 'gate': {
      const seen = { status: arrival?.status ?? 'pass', text: input };
      if (!work.condition || holds(parseCondition(work.condition), seen, scope.ctx, (text) => fillText(text, given)))
        return { status: 'pass', text: input };
      return failed(new QanatError('rejected', `The gate '${name}' did not pass: ${work.condition}`), input);
    }
    case 'shell':
      return runCommand(work.shell, given, scope);
    case 'human': {
      const question = questionOf(work.ask, fillText(work.ask.prompt, given));
      return passed(step, input, await scope.engine.ask(question, scope, work.ask.timeoutMs));
    }
    case 'codergen':
      return runAgentNode(work.brief, scope, work.task);
    case 'planner':
      return runPlanner(work.brief, work.maxTasks, scope);
    case 'parallel':
      return runBranches(step, arrival?.branches ?? [], scope);
    case 'dynamic_parallel':
      return runWorkers(step, work, scope);
  }
}

async function runCommand(step: ShellStep, given: Lookup, scope: Scope): Promise<NodeEnd> {
  const input = scope.pipe as string;
  const built = 'value' in step.command ? quoteCommand(commandParts(step.command.value, given)) : { script: input };
  const outcome = await scope.engine.effect(shellEffect({ ...step, parse: 'full' }, built, input, scope), scope);
  return endOfCommand(outcome, scope);
}

/** The prompt is the system text and the input is the task, so `{input}` is empty in it. */
async function runAgentNode(
  { agent, ...settings }: AgentSpec,
  scope: Scope,
  task?: string,
  more = '',
): Promise<NodeEnd> {
  const input = scope.pipe as string;
  const given: Lookup = (key) =>
    key === 'input' ? '' : key === 'task' && task !== undefined ? task : own(scope.ctx, key);
  const system = [fillText(agent.prompt, given).trimEnd(), more].filter(Boolean).join('\n\n');
  const prompt = [input.trim() === '' ? NO_INPUT : input];
  try {
    const text = await converse({ ...agentTask(agent, prompt, scope), ...settings, system: [system] }, scope);
    return { status: 'pass', text: text as string };
  } catch (error) {
    const failure = asQanatError(error);
    if (!failure.details.out_of_turns) throw failure;
    return failed(failure, failure.message);
  }
}

/** Its text is the list of tasks, as JSON. */
function runPlanner(spec: AgentSpec, maxTasks: number, scope: Scope): Promise<NodeEnd> {
  let request = planningRequest(maxTasks);
  const plan = async (attempt: Scope): Promise<NodeEnd> => {
    const end = await runAgentNode(spec, attempt, undefined, request);
    if (end.status !== 'pass') return end;
    request = `An earlier reply was not such a list. ${planningRequest(maxTasks)}`;
    const tasks = readTasks(end.text);
    if (tasks === undefined) throw unreadablePlan(end.text);
    return { status: 'pass', text: JSON.stringify(tasks) };
  };
  return withAttempts(withoutDelay(PLANNER_ATTEMPTS), scope, plan, ({ kind }) => kind === 'schema');
}
