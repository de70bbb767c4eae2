/** The worker's copy of a conversation: one note a turn, each pointing at the one before. */
import { QanatError } from '../../common/errors.ts';
import type { ModelEffect } from '../../protocol/effects.ts';
import type { AssistantMessage, Message } from '../../protocol/model.ts';
import { sha256 } from '../../system/hash.ts';
import type { EffectContext } from '../effects/performer.ts';

type Notes = EffectContext['notes'];
type Note = { after: string | null; messages: Message[] };

const noteName = (digest: string) => `turn-${digest}`;

/** The whole conversation that the effect continues, its new messages included. */
export function loadConversation({ after, earlier, messages }: ModelEffect, notes: Notes): Message[] {
  if (earlier) return [...earlier, ...messages];
  const turns = [messages];
  for (let digest = after ?? null; digest !== null; ) {
    const note = notes.read(noteName(digest)) as Note | undefined;
    if (!note)
      throw new QanatError('agent', 'This worker does not have the earlier turns.', { reason: 'conversation_unknown' });
    turns.push(note.messages);
    digest = note.after;
  }
  return turns.reverse().flat();
}

/** Saves a turn, and returns the digest by which the next one finds it. */
export function saveTurn(effect: ModelEffect, reply: AssistantMessage, notes: Notes): string {
  const turn: Note = { after: effect.after ?? null, messages: [...effect.messages, reply] };
  const digest = sha256(JSON.stringify(turn)).slice(0, 32);
  notes.write(
    noteName(digest),
    effect.earlier ? { after: null, messages: [...effect.earlier, ...turn.messages] } : turn,
  );
  return digest;
}
