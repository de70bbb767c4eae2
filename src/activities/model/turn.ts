import { own } from '../../common/json.ts';
import type { ModelEffect } from '../../protocol/effects.ts';
import type { Message } from '../../protocol/model.ts';
import type { EffectContext } from '../effects/performer.ts';
import { toolsForAgent } from '../tools/grants.ts';
import { loadAttachment } from './attachments.ts';
import { loadConversation } from './conversation.ts';
import type { Media } from './media.ts';
import { schemaInstruction } from './structured.ts';
import type { OfferedTool } from './wire.ts';

/** One turn, resolved. It is the same for each model of the chain. */
export interface Turn {
  effect: ModelEffect;
  system: string;
  messages: Message[];
  /** So many of the first messages are examples. */
  exampleCount: number;
  /** The index of this step's prompt. What is before it are examples and earlier steps. */
  stepStart: number;
  /** The attachments of each message. */
  attachments: Media[][];
  tools: OfferedTool[];
}

export async function resolveTurn(effect: ModelEffect, identity: string, context: EffectContext): Promise<Turn> {
  const { before, own: said } = loadConversation(effect, context.notes);
  const examples = (effect.examples ?? []).flatMap(({ user, assistant }): Message[] => [
    { role: 'user', text: [user] },
    { role: 'assistant', model: '', parts: [{ type: 'text', text: assistant }] },
  ]);
  const messages = [...examples, ...before, ...said];
  const filesOf = (message: Message) => (message.role === 'user' && message.files) || [];
  const load = (message: Message) => Promise.all(filesOf(message).map((file) => loadAttachment(file, context)));
  const system = [
    own(context.settings.config.identities, identity)?.instructions,
    effect.system?.join(''),
    effect.schema && schemaInstruction(effect.schema),
  ];
  return {
    effect,
    system: system.filter(Boolean).join('\n\n'),
    messages,
    exampleCount: examples.length,
    stepStart: examples.length + before.length,
    attachments: await Promise.all(messages.map(load)),
    tools: (await toolsForAgent(effect.grant, context)).map(({ aliases: _aliases, ...tool }) => tool),
  };
}
