/**
 * The worker's copy of a conversation: one note a turn, each pointing at the one before. A conversation with a name
 * also has one note for each of its steps. All the workflows of a run share the journal, and so these notes.
 */
import { QanatError } from '../../common/errors.ts';
import { mapText } from '../../common/json.ts';
import { explainUnreadable, withoutTags } from '../../common/masks.ts';
import type { ConversationEffect, ModelEffect } from '../../protocol/effects.ts';
import type { AssistantMessage, Conversation, Message } from '../../protocol/model.ts';
import { sha256 } from '../../system/hash.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';

type Notes = EffectContext['notes'];
type Note = { after: string | null; messages: Message[] };

const noteName = (digest: string) => `turn-${digest}`;
/** A definition sent over MCP has names of its own, so it can neither read nor add to a registered callee's conversation. */
const stepNoteName = ({ name, untrusted }: ConversationEffect, steps: number) =>
  `${untrusted ? 'untrusted ' : ''}conversation ${steps} ${name}`;

/** The messages up to and including a reply, but none up to `since`. */
function messagesUpTo(last: string | null | undefined, notes: Notes, since?: string | null): Message[] {
  const turns = [];
  for (let digest = last ?? null; digest !== null && digest !== since; ) {
    const note = notes.read(noteName(digest)) as Note | undefined;
    if (!note)
      throw new QanatError('agent', 'This worker does not have the earlier turns.', { reason: 'conversation_unknown' });
    turns.push(note.messages);
    digest = note.after;
  }
  return turns.reverse().flat();
}

/** The conversation that the effect continues: what earlier steps said, and this step's messages with the new ones. */
export function loadConversation(effect: ModelEffect, notes: Notes): { before: Message[]; own: Message[] } {
  const { after, continues, earlier, messages } = effect;
  const own = [...(earlier ?? messagesUpTo(after, notes, continues)), ...messages];
  return { before: messagesUpTo(continues, notes), own };
}

/** Saves a turn, and returns the digest by which the next one finds it. */
export function saveTurn(effect: ModelEffect, reply: AssistantMessage, notes: Notes): string {
  const { after = null, continues = null, earlier, messages } = effect;
  const turn: Note = { after, messages: [...messages, reply] };
  const digest = sha256(JSON.stringify(turn)).slice(0, 32);
  notes.write(noteName(digest), earlier ? { after: continues, messages: [...earlier, ...turn.messages] } : turn);
  return digest;
}

function latest(effect: ConversationEffect, notes: Notes): Conversation {
  const has = (steps: number) => notes.read(stepNoteName(effect, steps)) !== undefined;
  // It takes long strides first, since a loop may add thousands of steps.
  let steps = 0;
  for (let stride = 1024; stride >= 1; stride /= 2) while (has(steps + stride)) steps += stride;
  return (notes.read(stepNoteName(effect, steps)) as Conversation | undefined) ?? { steps: 0 };
}

function extend(
  effect: ConversationEffect,
  { to, said }: NonNullable<ConversationEffect['add']>,
  context: EffectContext,
): null {
  const { notes, effectId } = context;
  const before = notes.read(stepNoteName(effect, to.steps - 1)) as Conversation | undefined;
  // A reply that was reused or cached has left no note.
  const messages = mapText(said, (text) => explainUnreadable(withoutTags(text)));
  notes.write(noteName(to.digest as string), { after: before?.digest ?? null, messages });
  notes.write(stepNoteName(effect, to.steps), { ...to, by: effectId });
  if ((notes.read(stepNoteName(effect, to.steps)) as { by?: string }).by === effectId) return null;
  throw new QanatError(
    'invalid',
    `Another step went on with the conversation "${effect.name}" at the same time. Run them one after another, or give each ` +
      'its own name, such as "review-{item.id}".',
  );
}

export const conversationPerformer: Performer<ConversationEffect> = {
  input: ({ name, add }) => [name, add?.to.digest ?? null],
  describe: ({ name }) => name,
  prepare: (effect, context) => ({
    repeat: 'free',
    run: async () => ({ result: effect.add ? extend(effect, effect.add, context) : latest(effect, context.notes) }),
  }),
  checkResult() {},
};
