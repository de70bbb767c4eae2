/** The agent loop. Each model call and each tool call is an effect, so a crash costs at most the request in flight. */

import { type ErrorKind, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { clip } from '../../common/text.ts';
import { toText } from '../../dsl/expression/values.ts';
import type { Outcome, ToolEffect } from '../../protocol/effects.ts';
import {
  type Message,
  type ModelEffect,
  type Reply,
  type ToolCall,
  type ToolMessage,
  textOf,
  toolArguments,
  toolCallsOf,
} from '../../protocol/model.ts';
import type { Spend } from '../../protocol/result.ts';
import { withDeadline } from '../attempts.ts';
import { attemptEffect, errorOf, resultOf } from '../effect.ts';
import { isExhausted } from '../history.ts';
import type { Scope } from '../scope.ts';
import { Account } from './account.ts';

/** How often a reply that does not fit the schema is sent back. */
const MAX_REPAIRS = 2;
/** Failures of a tool that the model must not be left to work around. */
const FATAL: ErrorKind[] = ['in_doubt', 'limit', 'setup'];
const TOO_LONG = 'the conversation fills the history of one workflow. Split the task into several agent steps.';

type Terms =
  'grant' | 'model' | 'system' | 'schema' | 'maxTurns' | 'maxOutputTokens' | 'contextWindow' | 'temperature' | 'cwd';

/** What an agent is to do, and on what terms. */
export interface Task extends Pick<ModelEffect, Terms> {
  prompt: string[];
  /** For the whole conversation. */
  timeoutMs?: number;
}

interface Conclusion {
  /** The last reply: its JSON if there is a schema, else its text. */
  value: Json;
  spend: Spend;
  files: string[];
}

/** Lets a model work on a task until it answers, and adds what it spends to the run's usage. One spawn, once a scope. */
export function converse({ timeoutMs, ...task }: Task, scope: Scope): Promise<Conclusion> {
  const expired = () =>
    new QanatError('timeout', `The agent did not finish within ${(timeoutMs as number) / 1000} s. Raise its timeout.`);
  return withDeadline(timeoutMs, scope, (inner) => takeTurns(task, inner), expired);
}

async function takeTurns({ prompt, cwd, ...terms }: Task, scope: Scope): Promise<Conclusion> {
  const account = new Account(scope.path);
  const earlier: Message[] = [];
  let messages: Message[] = [{ role: 'user', text: prompt }];
  let after: string | undefined;
  for (let turn = 1, repairs = 0; ; turn++) {
    if (isExhausted()) throw new QanatError('limit', `After ${turn - 1} turns, ${TOO_LONG}`);
    const lastChance = repairs === MAX_REPAIRS || undefined;
    const outcome = await callModel({ type: 'model', ...terms, turn, after, messages, lastChance }, earlier, scope);
    account.add(outcome);
    const { message, digest, value, problems } = resultOf(outcome) as Reply;
    const calls = toolCallsOf(message);
    if (calls.length === 0 && !problems) return { value: value ?? textOf(message), ...account.total() };

    earlier.push(...messages, message);
    after = digest;
    messages = problems ? [repairRequest(problems)] : [];
    if (problems) repairs++;
    // One after another, since a call may depend on what the one before it wrote.
    for (const [index, call] of calls.entries())
      messages.push(await callTool(call, { grant: terms.grant, cwd }, account, scope, `${turn}.${index + 1}`));
  }
}

/** History stays linear because earlier turns travel only when the worker has lost them, or never had them. */
async function callModel(effect: ModelEffect, earlier: Message[], scope: Scope): Promise<Outcome> {
  const outcome = await attemptEffect(effect, scope, `${effect.turn}`);
  if (outcome.fault?.reason !== 'conversation_unknown') return outcome;
  return attemptEffect({ ...effect, earlier: [...earlier] }, scope, `${effect.turn}.whole`);
}

async function callTool(
  call: ToolCall,
  terms: Pick<ToolEffect, 'grant' | 'cwd'>,
  account: Account,
  scope: Scope,
  turn: string,
): Promise<ToolMessage> {
  const about = { role: 'tool', id: call.id, tool: call.tool } as const;
  const args = toolArguments(call);
  if (!args)
    return { ...about, failed: true, text: `Error: the arguments are not a JSON object: ${clip(call.args, 200)}` };

  const outcome = await attemptEffect({ type: 'tool', name: call.tool, args, ...terms, untrusted: true }, scope, turn);
  account.add(outcome);
  const { fault, result = null } = outcome;
  if (!fault) return { ...about, text: toText(result) };
  if (FATAL.includes(fault.kind)) throw errorOf(outcome);
  // A command that failed has its output beside the fault, and that is what the model needs to mend it.
  return { ...about, failed: true, text: `Error: ${fault.message}${result === null ? '' : `\n${toText(result)}`}` };
}

function repairRequest(problems: string[]): Message {
  const list = problems.map((problem) => `- ${problem}`).join('\n');
  return {
    role: 'user',
    text: [`That reply does not fit the schema:\n${list}\nSend the whole JSON object again, corrected.`],
  };
}
