/** What each handler of DOT does in one attempt, with the effects of the YAML steps. It throws if the work cannot be done. */
import { QanatError } from '../../../common/errors.ts';
import { own } from '../../../common/json.ts';
import { streamText } from '../../../dsl/command/output.ts';
import { quoteCommand } from '../../../dsl/command/quote.ts';
import { holds, parseCondition } from '../../../dsl/dot/condition.ts';
import { commandParts, fillText, type Lookup } from '../../../dsl/dot/placeholders.ts';
import type { AgentSpec, NodeEnd, NodeStep, Work } from '../../../dsl/dot/plan.ts';
import { planningRequest, readTasks } from '../../../dsl/dot/tasks.ts';
import { PLANNER_ATTEMPTS } from '../../../dsl/dot/work.ts';
import type { ShellStep } from '../../../dsl/plan.ts';
import type { CommandResult } from '../../../protocol/effects.ts';
import type { Scope } from '../../engine/engine.ts';
import { asQanatError, errorOf } from '../../engine/errors.ts';
import { checkValue } from '../../engine/scope.ts';
import { agentTask, converse } from '../agent.ts';
import { questionOf } from '../ask.ts';
import { withAttempts, withoutDelay } from '../attempts.ts';
import { shellEffect } from '../shell.ts';
import { runBranches, runWorkers, unreadablePlan } from './fan-out.ts';
import { failed, passed } from './result.ts';

/** Providers refuse a conversation that opens with nothing. */
const NO_INPUT = 'Begin.';

export async function runHandler(step: NodeStep, scope: Scope): Promise<NodeEnd> {
  const { work, name, arrival } = step;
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

/** The text of a node whose handler threw. Undefined if the error is not the node's own, so that it ends the run. */
export function errorText(work: Work, { kind, message }: QanatError): string | undefined {
  if ('shell' in work) {
    return kind === 'timeout' ? `Shell timed out after ${work.shell.timeoutMs / 1000}s` : `Shell error: ${message}`;
  }
  if (!('brief' in work)) return undefined;
  return work.handler === 'planner' && kind === 'schema' ? message : `Agent error: ${message}`;
}

async function runCommand(step: ShellStep, given: Lookup, scope: Scope): Promise<NodeEnd> {
  const input = scope.pipe as string;
  const built = 'value' in step.command ? quoteCommand(commandParts(step.command.value, given)) : { script: input };
  const outcome = await scope.engine.effect(shellEffect({ ...step, parse: 'full' }, built, input, scope), scope);
  const result = (outcome.result ?? { stdout: '', stderr: '' }) as CommandResult;
  const [stdout, stderr] = [streamText(result, 'stdout', scope.path), streamText(result, 'stderr', scope.path)];
  const text = stderr === '' ? stdout : `${stdout}\n--- stderr ---\n${stderr}`;
  if (outcome.fault === undefined) return { status: 'pass', text };
  if (outcome.fault.kind === 'shell' && outcome.result !== undefined) return failed(errorOf(outcome), text);
  throw errorOf(outcome);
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
