/** What an agent step has besides its prompt: attachments, and the conversation that it goes on with. */
import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { preview } from '../../common/text.ts';
import type { AgentStep } from '../../dsl/plan.ts';
import type { ConversationEffect, ModelEffect } from '../../protocol/effects.ts';
import type { Attachment, Conversation, Message } from '../../protocol/model.ts';
import { aside } from '../engine/branch.ts';
import type { Scope } from '../engine/engine.ts';
import { resultOf } from '../engine/errors.ts';
import { evaluate, render } from '../engine/scope.ts';

const MAX_ATTACHMENTS = 100;

/** What has been said in one step, and the digest of the conversation up to there. The agent loop adds to it. */
export interface Transcript {
  messages: Message[];
  digest?: string;
}

type Opening = Pick<ModelEffect, 'system' | 'examples' | 'continues'>;

export function attachedPaths(attach: NonNullable<AgentStep['attach']>, scope: Scope): string[] {
  const paths = attach.flatMap((part) => ('expr' in part ? evaluate(part.expr, scope) : render(part.template, scope)));
  const wrong = paths.find((path) => typeof path !== 'string' || !/^[^\0]+$/.test(path));
  if (wrong !== undefined)
    throw new QanatError('expression', `\`attach\` must give a path or a list of paths, not ${preview(wrong, 100)}.`);
  if (paths.length > MAX_ATTACHMENTS)
    throw new QanatError('agent', `\`attach\` gives ${paths.length} files, and a step takes ${MAX_ATTACHMENTS}.`);
  return paths as string[];
}

export async function readAttachments(paths: string[], cwd: string | undefined, scope: Scope): Promise<Attachment[]> {
  const files: Attachment[] = [];
  for (const [index, path] of paths.entries()) {
    const effect = { type: 'attachment', path, cwd, untrusted: scope.untrusted } as const;
    files.push(resultOf(await scope.engine.effect(effect, scope, `attach ${index + 1}`)) as Attachment);
  }
  return files;
}

/**
 * Runs `body` as the next step of a conversation. The steps of one workflow take turns, in the order in which they came.
 * The worker refuses those of different workflows that overlap. A step that fails adds nothing.
 */
export async function inConversation(
  name: string,
  own: Opening,
  scope: Scope,
  body: (opening: Opening, transcript: Transcript) => Promise<Json>,
): Promise<Json> {
  if (name.trim() === '') throw new QanatError('expression', 'The name of the conversation is empty.');
  const { engine, stop, untrusted } = scope;
  const queue = engine.conversations.get(name) ?? [];
  engine.conversations.set(name, queue);
  queue.push(scope);
  // A retry has a journal of its own, so it reuses neither of these effects.
  const exchange = async (add: ConversationEffect['add'], turn: string) =>
    resultOf(
      await engine.effect(
        { type: 'conversation', name, add, untrusted },
        { ...scope, branch: aside(scope.branch) },
        turn,
      ),
    );
  try {
    if (queue[0] !== scope) await engine.until(() => queue[0] === scope || stop.requested);
    const before = (await exchange(undefined, 'open')) as Conversation;
    const { system = before.system, examples = before.examples } = own;
    const transcript: Transcript = { messages: [], digest: before.digest };
    const result = await body({ system, examples, continues: before.digest ?? null }, transcript);
    const to = { steps: before.steps + 1, digest: transcript.digest, system, examples };
    await exchange({ to, said: transcript.messages }, 'close');
    return result;
  } finally {
    queue.splice(queue.indexOf(scope), 1);
    if (queue.length === 0) engine.conversations.delete(name);
  }
}
