import { randomBytes } from 'node:crypto';
import { QanatError } from '../dsl/errors.ts';
import { PIPELINE_EXTENSION } from '../project/extension.ts';
import { sha256 } from '../project/sha256.ts';
import type { Order } from '../protocol/order.ts';

/** Children, the ledger and the inbox item add to a run's id, and Temporal's SQL stores allow 255 characters. */
const MAX_ID_BYTES = 160;

/** An id that people can tell from others, and that is one word to a shell. */
export function newRunId(order: Order, suffix = randomBytes(6).toString('hex')): string {
  const name = (order.pipeline ?? order.file ?? '').replace(/^.*\//, '').replace(PIPELINE_EXTENSION, '');
  const word = name.match(/[\p{L}\p{N}_]+/gu)?.join('-') ?? 'run';
  return `${[...word].slice(0, 32).join('')}-${suffix}`;
}

export function checkRunId(id: string): string {
  if (id.trim() === '' || /\p{Cc}/u.test(id) || Buffer.byteLength(id) > MAX_ID_BYTES)
    throw new QanatError('invalid', `A run id is 1 to ${MAX_ID_BYTES} bytes of text without control characters.`);
  return id;
}

/** A short name for some values, as part of an id. */
export function digest(...parts: unknown[]): string {
  return sha256(JSON.stringify(parts)).slice(0, 20);
}
