/** What each kind of Attractor node does in one attempt. It throws if the work cannot be done. */

import { streamText } from '../../../../dsl/command/output.ts';
import { quoteCommand } from '../../../../dsl/command/quote.ts';
import { reportOf } from '../../../../dsl/dot/attractor/report.ts';
import { commandWithVariables, fillPrompt } from '../../../../dsl/dot/attractor/variables.ts';
import type { AttractorWork, NodeEnd, NodeStep, VisitInput } from '../../../../dsl/dot/plan.ts';
import type { CommandResult, StatusFileEffect } from '../../../../protocol/effects.ts';
import { aside } from '../../../engine/branch.ts';
import type { Scope } from '../../../engine/engine.ts';
import { asQanatError, resultOf } from '../../../engine/errors.ts';
import { agentTask, converse } from '../../agent.ts';
import { inConversation, type Transcript } from '../../agent-context.ts';
import { questionOf } from '../../ask.ts';
import { shellEffect } from '../../shell.ts';
import { runSleep } from '../../sleep.ts';
import { endOfCommand, failed } from '../result.ts';
import { answerEnd, commandEnd, RetryRequested, replyEnd } from './ends.ts';
import { runFanIn, runFanOut } from './fan-out.ts';

type WorkOf<Handler> = Extract<AttractorWork, { handler: Handler }>;

export async function runAttractorHandler(step: NodeStep, scope: Scope): Promise<NodeEnd> {
  const [work, visit] = [step.work as AttractorWork, step.visit as VisitInput];
  const input = scope.pipe as string;
  switch (work.handler) {
    case 'start':
    case 'exit':
    case 'conditional':
      return { status: 'pass', text: input };
    case 'wait':
      await runSleep(work.sleep, scope);
      return { status: 'pass', text: input, summary: '' };
    case 'command': {
      const { shell, declared } = work;
      const { value: command } = shell.command as { value: string };
      const built = quoteCommand(commandWithVariables(command, declared, scope.ctx, visit.context));
      const outcome = await scope.engine.effect(shellEffect(shell, built, '', scope), scope);
      const end = endOfCommand(outcome, scope);
      const result = outcome.result as CommandResult;
      return commandEnd(end, streamText(result, 'stdout', scope.path), result.code);
    }
    case 'agent':
      return runAgentNode(step, work, visit, scope);
    case 'question':
      return askPerson(work, visit, scope);
    case 'fan_out':
      return runFanOut(step, work, visit, scope);
    case 'fan_in':
      return runFanIn(step, work, visit, scope);
  }
}

async function runAgentNode(step: NodeStep, work: WorkOf<'agent'>, visit: VisitInput, scope: Scope): Promise<NodeEnd> {
  const { agent, ...settings } = work.brief;
  const { context, summary, conversation } = visit;
  const own = fillPrompt(agent.prompt, scope.ctx, context);
  const prompt = [summary ? `${summary}\n\nYour task:\n${own}` : own];
  const task = { ...agentTask(agent, prompt, scope), ...settings, system: [work.instructions] };
  // They neither handle an earlier failure nor make a later step out of date.
  const statusFile = async (more: Pick<StatusFileEffect, 'after'>, part: string) => {
    const own = { ...scope, branch: aside(scope.branch, { reusing: true }) };
    return resultOf(await scope.engine.effect({ type: 'status_file', cwd: task.cwd, ...more }, own, part));
  };
  const before = agent.tools?.length ? await statusFile({}, 'status before') : undefined;

  let transcript: Transcript = { messages: [] };
  let reply: string;
  try {
    reply = (await (conversation === undefined
      ? converse(task, scope, transcript)
      : inConversation(conversation, task, scope, (opening, continued) => {
          transcript = continued;
          return converse({ ...task, ...opening }, scope, continued);
        }))) as string;
  } catch (error) {
    const failure = asQanatError(error);
    if (!failure.details.out_of_turns) throw failure;
    return failed(failure, failure.message);
  }
  const written =
    before === undefined ? null : await statusFile({ after: { before, reply: transcript.digest } }, 'status');
  const end = replyEnd(step, reply, reportOf(written));
  if (end.wantsRetry) throw new RetryRequested(end);
  return end;
}

async function askPerson(
  { ask, fallback }: WorkOf<'question'>,
  { context }: VisitInput,
  scope: Scope,
): Promise<NodeEnd> {
  const { engine, record } = scope;
  const input = scope.pipe as string;
  // The run went on from the default, so a retry must not ask and get another answer.
  const timedOut = { topic: `default choice:${fallback}` };
  if (fallback !== undefined && (await engine.recall(timedOut, scope))) return answerEnd(fallback, input);
  try {
    const answer = await engine.ask(questionOf(ask, fillPrompt(ask.prompt, scope.ctx, context)), scope, ask.timeoutMs);
    return answerEnd(answer, input, record?.answered?.comment);
  } catch (error) {
    if (fallback === undefined || asQanatError(error).kind !== 'timeout') throw error;
    await engine.decide(timedOut, true, scope);
    return answerEnd(fallback, input);
  }
}
