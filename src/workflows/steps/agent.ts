/** The agent loop. Each model call and each tool call is an effect, so a crash costs at most the request in flight. */
import { type ErrorKind, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { clip } from '../../common/text.ts';
import { isFormat1 } from '../../dsl/expression/env.ts';
import { toText } from '../../dsl/expression/values.ts';
import type { AgentStep } from '../../dsl/plan.ts';
import { renderTemplate } from '../../dsl/template.ts';
import type { ModelEffect, Outcome, ToolEffect } from '../../protocol/effects.ts';
import {
  type Message,
  type Reply,
  type ToolCall,
  type ToolMessage,
  textOf,
  toolArguments,
  toolCallsOf,
} from '../../protocol/model.ts';
import { fork, join } from '../engine/branch.ts';
import type { Scope } from '../engine/engine.ts';
import { errorOf, resultOf } from '../engine/errors.ts';
import { render, resolveCwd } from '../engine/scope.ts';
import { attachedPaths, inConversation, readAttachments, type Transcript } from './agent-context.ts';
import { runEffectStep } from './attempts.ts';

/** How often a reply that does not fit the schema is sent back. */
const MAX_REPAIRS = 2;
/** Failures of a tool that the model must not be left to work around. */
const FATAL: ErrorKind[] = ['in_doubt', 'stale', 'limit', 'setup'];
const TOO_LONG = 'the conversation fills the history of one workflow. Split the task into several agent steps.';

/** What an agent is to do, and its settings. */
export interface AgentTask extends Omit<ModelEffect, 'type' | 'turn' | 'messages'> {
  prompt: string[];
  attach?: string[];
}

type Bounds = Pick<ToolEffect, 'grant' | 'cwd'>;

export function runAgent(step: AgentStep, scope: Scope): Promise<Json> {
  const task = agentTask(step, renderTemplate(step.prompt, scope), scope);
  if (step.conversation === undefined)
    return runEffectStep(step, scope, async (attempt) => await converse(task, attempt));
  const name = render(step.conversation, scope);
  return runEffectStep(step, scope, (attempt) =>
    inConversation(name, task, attempt, (opening, transcript) =>
      converse({ ...task, ...opening }, attempt, transcript),
    ),
  );
}

/** Also for the agent nodes of DOT, which add a system text and more settings. */
export function agentTask(step: AgentStep, prompt: string[], scope: Scope): AgentTask {
  const { identity, tools, model, schema, maxTurns, timeoutMs, system, examples, attach, settings } = step;
  return {
    ...{ prompt, grant: { identity, tools }, model, schema, maxTurns, timeoutMs, cwd: resolveCwd(step.cwd, scope) },
    ...settings,
    ...(system !== undefined && { system: renderTemplate(system, scope) }),
    ...(examples && {
      examples: examples.map((each) => ({ user: render(each.user, scope), assistant: render(each.assistant, scope) })),
    }),
    ...(attach && { attach: attachedPaths(attach, scope) }),
  };
}

/**
 * Lets a model work on a task until it answers. Gives its last reply: as JSON if there is a schema, or else as text.
 * Call it once for each attempt of a step, since the keys of its effects are only numbered by turn.
 */
export function converse(
  { timeoutMs, ...task }: AgentTask,
  scope: Scope,
  transcript: Transcript = { messages: [] },
): Promise<Json> {
  const expired = () =>
    new QanatError('timeout', `The agent did not finish within ${(timeoutMs as number) / 1000} s. Raise its timeout.`);
  // Only the worker knows whether the model is a coding agent, which needs this. Format 1 had none.
  if (!isFormat1(scope) && (timeoutMs ?? 0) > LIMITS.codingAgentMs) task.stepTimeoutMs = timeoutMs;
  return scope.engine.withDeadline(timeoutMs, scope, (inner) => takeTurns(task, inner, transcript), expired);
}

async function takeTurns({ prompt, attach, cwd, ...settings }: AgentTask, scope: Scope, transcript: Transcript) {
  const files = attach?.length ? { files: await readAttachments(attach, cwd, scope) } : undefined;
  let messages: Message[] = [{ role: 'user', text: prompt, ...files }];
  let caller = scope;
  for (let turn = 1, repairs = 0; ; turn++) {
    if (scope.engine.history.isExhausted()) throw new QanatError('limit', `After ${turn - 1} turns, ${TOO_LONG}`);
    const [after, lastChance] = [transcript.digest, repairs === MAX_REPAIRS || undefined];
    const effect: ModelEffect = { type: 'model', ...settings, turn, after, messages, lastChance };
    if (cwd !== undefined && !isFormat1(scope)) effect.cwd = cwd;
    const outcome = await callModel(effect, transcript.messages, scope);
    // The tool calls of a new reply are new, even if an earlier conversation had the same.
    if (outcome.reused === undefined && scope.branch.retry) caller = { ...scope, again: true };
    const { message, digest, value, problems, batches } = resultOf(outcome) as Reply;
    const calls = toolCallsOf(message);
    transcript.messages.push(...messages, message);
    transcript.digest = digest;
    if (calls.length === 0 && !problems) return value ?? textOf(message);

    messages = problems ? [repairRequest(problems)] : [];
    if (problems) repairs++;
    // Unless they only read, one after another: a call may depend on what the one before it wrote.
    const bounds = { grant: settings.grant, cwd };
    for (const size of batches ?? calls.map(() => 1)) {
      const done = messages.length;
      const call = (index: number, from: Scope) =>
        callTool(calls[done + index] as ToolCall, bounds, from, `${turn}.${done + index + 1}`);
      messages.push(...(size === 1 ? [await call(0, caller)] : await together(size, caller, call)));
    }
  }
}

/** Earlier turns are sent only to a worker that does not have them, so the history grows no faster than the talk. */
async function callModel(effect: ModelEffect, earlier: Message[], scope: Scope): Promise<Outcome> {
  const outcome = await scope.engine.effect(effect, scope, `${effect.turn}`);
  if (outcome.fault?.reason !== 'conversation_unknown') return outcome;
  return scope.engine.effect({ ...effect, earlier: [...earlier] }, scope, `${effect.turn}.whole`);
}

/** Waits for all the calls, also when one of them fails the step. */
async function together<T>(count: number, scope: Scope, call: (index: number, scope: Scope) => Promise<T>) {
  const branches = Array.from({ length: count }, () => fork(scope.branch));
  const results = branches.map((branch, index) => call(index, { ...scope, branch }));
  await Promise.allSettled(results);
  for (const branch of branches) join(scope.branch, branch);
  return Promise.all(results);
}

async function callTool(call: ToolCall, bounds: Bounds, scope: Scope, turn: string): Promise<ToolMessage> {
  const about = { role: 'tool', id: call.id, tool: call.tool } as const;
  const args = toolArguments(call);
  if (!args)
    return { ...about, failed: true, text: `Error: the arguments are not a JSON object: ${clip(call.args, 200)}` };

  const effect: ToolEffect = {
    type: 'tool',
    name: call.tool,
    args,
    ...bounds,
    untrusted: true,
    runDirOnly: scope.runDirOnly,
  };
  const outcome = await scope.engine.effect(effect, scope, turn);
  const { fault, result = null } = outcome;
  if (!fault) return { ...about, text: toText(result) };
  if (FATAL.includes(fault.kind)) throw errorOf(outcome);
  // A command that failed has its output beside the fault, and the model needs that to fix it.
  return { ...about, failed: true, text: `Error: ${fault.message}${result === null ? '' : `\n${toText(result)}`}` };
}

function repairRequest(problems: string[]): Message {
  const list = problems.map((problem) => `- ${problem}`).join('\n');
  return {
    role: 'user',
    text: [`That reply does not fit the schema:\n${list}\nSend the whole JSON object again, corrected.`],
  };
}
