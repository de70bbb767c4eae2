import * as z from 'zod';
import type { EffectStepBase, Retry } from '../plan.ts';
import { about, literal, mapping, refine, required, type Values } from './forms.ts';
import { delay, duration, flag, integer, name } from './values.ts';

const DEFAULT_DELAY_MS = 1000;

export const schemaName = about(
  refine(name, (schema, node, reader) => reader.schemas.use(schema, node)),
  'A schema of this file that the result must fit',
);

export const idempotent = about(flag, 'May run again when its outcome is unknown');

const retry = refine(
  mapping({
    attempts: about(required(integer(1), 1), 'Counts the first'),
    delay: about(delay, 'The first wait: 1s by default'),
    backoff: about(literal(z.enum(['linear', 'exponential'])), 'exponential by default'),
  }),
  ({ attempts, delay = DEFAULT_DELAY_MS, backoff = 'exponential' }): Retry => ({ attempts, delayMs: delay, backoff }),
);

/** The keys that tool, shell and agent steps share. */
export const effectKeys = {
  schema: schemaName,
  retry: about(retry, 'Tries again after a failure'),
  timeout: about(duration, 'Seconds, or a duration such as 90s, 15m or 2h'),
  reuse: about(flag, 'When false, it runs again in a qanat retry'),
};

export function effectOf({ schema, retry, timeout, reuse }: Values<typeof effectKeys>): Omit<EffectStepBase, 'at'> {
  return { schema, retry, timeoutMs: timeout, reuse: reuse ? undefined : reuse };
}
