/** The link with which one question of one run can be answered. */
import type { Client } from '@temporalio/client';
import { QUESTION_QUERY, type Question } from '../protocol/messages.ts';
import { WORKFLOW_TYPE } from '../protocol/request.ts';
import { sha256 } from '../system/hash.ts';
import { unlessGone } from './inspect/runs.ts';

/** A run's id may be any text, and a link has to survive a shell, a chat and a proxy. */
export const answerPath = (runId: string, secret: string): string =>
  `/answer/${Buffer.from(runId).toString('base64url')}/${secret}`;

export const runIdIn = (segment: string): string => Buffer.from(segment, 'base64url').toString();

/** Undefined unless the link is that of an open question. It does not say why, because anyone may be asking. */
export async function questionOfLink(client: Client, runId: string, secret: string): Promise<Question | undefined> {
  const handle = client.workflow.getHandle(runId);
  const run = await unlessGone(handle.describe());
  if (run?.type !== WORKFLOW_TYPE || run.closeTime) return undefined;
  return (await handle.query<Question | null, [string]>(QUESTION_QUERY, sha256(secret))) ?? undefined;
}
