/** What each handler does, once. Every effect is one that YAML steps have too. */

import { type Fault, isRecoverable, QanatError } from '../../common/errors.ts';
import { type Json, own } from '../../common/json.ts';
import { quoteCommand } from '../../dsl/command/quote.ts';
import { holds, parseCondition } from '../../dsl/dot/condition.ts';
import { commandParts, fillText, type Lookup } from '../../dsl/dot/placeholders.ts';
import type { AgentSpec, NodeStep } from '../../dsl/dot/plan.ts';
import type { ShellStep } from '../../dsl/plan.ts';
import type { CommandResult, ShellEffect } from '../../protocol/effects.ts';
import { converse } from '../agent/converse.ts';
import { attemptEffect, errorOf } from '../effect.ts';
import { expected } from '../failure.ts';
import { checkValue, type Scope } from '../scope.ts';
import { ask } from '../steps/ask.ts';
import { runBranches, runPlanner, runWorkers } from './fan.ts';

/** Providers refuse a conversation that opens with nothing. */
const NO_INPUT = 'Begin.';

export async function runHandler(step: NodeStep, scope: Scope): Promise<Json> {
  const { work, name, arrival } = step;
  const input = scope.pipe as string;
  checkValue(input, scope, "The node's input");
  const given: Lookup = (key) => (key === 'input' ? input : own(scope.ctx, key));
  switch (work.handler) {
    case 'noop':
      return input;
    case 'gate': {
      const seen = { status: arrival?.status ?? 'pass', text: input };
      if (!work.condition || holds(parseCondition(work.condition), seen, scope.ctx, (text) => fillText(text, given)))
        return input;
      throw new QanatError('rejected', `The gate '${name}' did not pass: ${work.condition}`, {
        outcome: { status: 'fail', text: input },
      });
    }
    case 'shell':
      return runCommand(work.shell, given, scope);
    case 'human': {
      const { prompt, choices, timeoutMs } = work.ask;
      const question = choices ? { choices } : { choices: ['yes', 'no'], approval: true as const };
      return ask({ prompt: fillText(prompt, given), ...question }, scope, timeoutMs);
    }
    case 'codergen':
      return runBrief(work.brief, scope, work.task);
    case 'planner':
      return runPlanner(work.brief, work.maxTasks, scope);
    case 'parallel':
      return runBranches(step, arrival?.branches ?? [], scope);
    case 'dynamic_parallel':
      return runWorkers(step, work, scope);
  }
}

async function runCommand({ command, timeoutMs, untrusted }: ShellStep, given: Lookup, scope: Scope): Promise<string> {
  const stdin = scope.pipe as string;
  const built = 'value' in command ? quoteCommand(commandParts(command.value, given)) : undefined;
  const effect: ShellEffect = {
    type: 'shell',
    script: built?.script ?? stdin,
    env: built?.variables ?? {},
    stdin,
    cwd: scope.cwd,
    untrusted: untrusted || scope.untrusted || built?.untrusted || undefined,
    timeoutMs,
    parse: 'full',
  };
  const outcome = await attemptEffect(effect, scope);
  const { fault } = outcome;
  const { stdout = '', stderr = '' } = (outcome.result ?? {}) as Partial<CommandResult>;
  const text = stderr === '' ? stdout : `${stdout}\n--- stderr ---\n${stderr}`;
  if (fault === undefined) return text;
  if (fault.kind === 'shell' && outcome.result !== undefined) throw ended(errorOf(outcome), { status: 'fail', text });
  const reason =
    fault.kind === 'timeout' ? `Shell timed out after ${timeoutMs / 1000}s` : `Shell error: ${fault.message}`;
  throw ended(errorOf(outcome), { status: 'error', text: reason });
}

/** The prompt is the system text and the input is the task, so `{input}` stands for nothing in it. */
export async function runBrief(
  { agent, ...terms }: AgentSpec,
  scope: Scope,
  task?: string,
  more = '',
): Promise<string> {
  const { prompt, model, tools, maxTurns, timeoutMs } = agent;
  const input = scope.pipe as string;
  const given: Lookup = (key) =>
    key === 'input' ? '' : key === 'task' && task !== undefined ? task : own(scope.ctx, key);
  const system = [fillText(prompt, given).trimEnd(), more].filter(Boolean).join('\n\n');
  const job = { ...terms, model, maxTurns, timeoutMs, grant: { tools }, cwd: scope.cwd, system: [system] };
  try {
    return (await converse({ ...job, prompt: [input.trim() === '' ? NO_INPUT : input] }, scope)).value as string;
  } catch (error) {
    const failure = expected(error);
    const { message, details } = failure;
    throw ended(
      failure,
      details.out_of_turns ? { status: 'fail', text: message } : { status: 'error', text: `Agent error: ${message}` },
    );
  }
}

/** Makes a failure the node's outcome, unless it is one that nothing may go on from. */
function ended(failure: QanatError, outcome: Fault['outcome']): QanatError {
  if (isRecoverable(failure.kind)) failure.details.outcome = outcome;
  return failure;
}
