/** What an agent said and did, from the recorded outcomes of its step. */
import { clip, preview } from '../../common/text.ts';
import { keyParts, type Outcome } from '../../protocol/effects.ts';
import { type Reply, textOf, toolCallsOf } from '../../protocol/model.ts';

const TOOL_CHARS = 500;

export interface ConversationEntry {
  /** `prompt` is what the step said to the model, and `error` why a turn failed. */
  role: 'prompt' | 'model' | 'call' | 'result' | 'warning' | 'error';
  /** The name of the model or of the tool. */
  name?: string;
  text: string;
}

/** An effect's key ends in its turn: `3` for a call of the model, `3.1` for the first tool that it asked for. */
const turnOf = (outcome: Outcome) => keyParts(outcome).part.split('.');

/**
 * The conversations of one step, one after another if it was tried more than once. Replies are whole; prompts and
 * tools' results are clipped. It is empty for a step that is no agent.
 *
 * @param outcomes those of the step, without bookkeeping, in the order in which they were recorded.
 */
export function conversationOf(outcomes: Outcome[]): ConversationEntry[] {
  const entries: ConversationEntry[] = [];
  let reply: Reply | undefined;
  for (const outcome of outcomes) {
    const { type, input, result, fault } = outcome;
    if (type === 'tool' && reply) {
      const call = toolCallsOf(reply.message)[Number(turnOf(outcome)[1]) - 1];
      entries.push({ role: 'call', name: call?.tool, text: clip(call?.args ?? input, TOOL_CHARS) });
      const text = fault?.message ?? preview(result ?? null, TOOL_CHARS);
      entries.push({ role: fault ? 'error' : 'result', name: call?.tool, text });
    }
    if (type !== 'model') continue;
    if (turnOf(outcome)[0] === '1' || reply?.problems) entries.push({ role: 'prompt', text: input });
    reply = result as Reply | undefined;
    for (const text of reply?.warnings ?? []) entries.push({ role: 'warning', name: reply?.message.model, text });
    entries.push(...(reply?.activity ?? []));
    const text = reply && textOf(reply.message);
    if (text) entries.push({ role: 'model', name: reply?.message.model, text });
    if (fault) entries.push({ role: 'error', text: fault.message });
  }
  return entries;
}

/** For people. The text is the model's and the tools' own, so the caller escapes it for its medium. */
export function formatConversation(entries: ConversationEntry[]): string {
  return entries
    .map(({ role, name, text }) => `${role}${name ? ` ${name}` : ''}: ${text.trimEnd().replaceAll('\n', '\n    ')}`)
    .join('\n');
}
