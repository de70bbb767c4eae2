/**
 * A coding agent keeps its own conversation, as a session. The `digest` of its reply says all that is needed to go on
 * with that session, so a retry that reuses the reply needs nothing else.
 */

import { formatConversation } from '../../client/inspect/conversation.ts';
import { own } from '../../common/json.ts';
import type { ModelEffect } from '../../protocol/effects.ts';
import { type Message, textOf } from '../../protocol/model.ts';
import { sha256 } from '../../system/hash.ts';
import type { EffectContext } from '../effects/performer.ts';
import { loadConversation } from '../model/conversation.ts';
import { schemaInstruction } from '../model/structured.ts';
import { type AgentUsage, NO_USAGE } from './define.ts';
import type { Coder } from './resolve.ts';

export interface Session {
  id?: string;
  /** Of all its runs so far. */
  usage: AgentUsage;
}

/** Who can go on with a session: the same agent, and for most agents only in the same folder. */
const ownerOf = ({ entry, agent }: Coder, cwd: string) =>
  `${entry.provider}:${agent.resumesAnywhere ? '' : sha256(cwd).slice(0, 8)}`;

/** The id of the effect makes it differ from the digest of every other reply. */
export const digestOf = (session: Session, coder: Coder, cwd: string, effectId: string): string =>
  `${ownerOf(coder, cwd)} ${JSON.stringify({ ...session, by: effectId.slice(0, 8) })}`;

/** It has no `id` if a new one must begin. */
export function sessionBefore({ after }: ModelEffect, coder: Coder, cwd: string): Session {
  const start = `${ownerOf(coder, cwd)} `;
  const session: Session | undefined = after?.startsWith(start) ? JSON.parse(after.slice(start.length)) : undefined;
  return session?.id === undefined ? { usage: NO_USAGE } : session;
}

function textIn(message: Message): string {
  if (message.role !== 'user') return message.role === 'tool' ? message.text : textOf(message);
  const files = message.files?.map(({ name }) => `\nAttached file: ${name}`) ?? [];
  return [...message.text, ...files].join('');
}

/** Not every agent takes a system text or a schema, so all goes into the prompt. A new session is told what came before. */
export function promptFor(effect: ModelEffect, session: Session, { run, settings, notes }: EffectContext): string {
  const { grant, system, examples = [], messages, schema, turn } = effect;
  const isNew = session.id === undefined;
  const { before = [], own: said = messages } = isNew ? loadConversation(effect, notes) : {};
  const earlier = [
    ...(isNew ? examples : []).flatMap(({ user, assistant }) => [
      { role: 'prompt', text: user } as const,
      { role: 'model', text: assistant } as const,
    ]),
    ...[...before, ...said.slice(0, -messages.length)].map((message) => ({
      role: ({ user: 'prompt', assistant: 'model', tool: 'result' } as const)[message.role],
      text: textIn(message),
    })),
  ];
  const instructions = [
    own(settings.config.identities, grant.identity ?? run.launcher)?.instructions,
    system?.join(''),
  ];
  return [
    ...(isNew || turn === 1 ? instructions : []),
    earlier.length > 0 && `The conversation so far:\n${formatConversation(earlier)}`,
    ...messages.map(textIn),
    schema && schemaInstruction(schema),
  ]
    .filter(Boolean)
    .join('\n\n');
}
