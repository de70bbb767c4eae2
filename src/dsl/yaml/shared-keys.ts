/** The keys that several kinds of step share: first those of effects, then those of loops. */
import * as z from 'zod';
import type { Argument, EffectStepBase, OnError, Retry } from '../plan.ts';
import { cache } from './cache.ts';
import { about, type Form, listOf, literal, mapping, refine, required, type Values } from './forms.ts';
import { descend, type YamlNode } from './node.ts';
import type { Reader } from './reader.ts';
import { anyValue, computable, delay, duration, expression, flag, integer, name } from './values.ts';

const DEFAULT_DELAY_MS = 1000;

export const schemaName = about(
  refine(name, (schema, node, reader) => reader.schemas.use(schema, node)),
  'A schema of this file that the result must fit',
);

export const idempotent = about(flag, 'May run again when its outcome is unknown');

const retry = refine(
  mapping({
    attempts: about(required(integer(1), 1), 'The number of attempts, including the first'),
    delay: about(delay, 'The first wait: 1s by default'),
    backoff: about(literal(z.enum(['linear', 'exponential'])), 'exponential by default'),
  }),
  ({ attempts, delay = DEFAULT_DELAY_MS, backoff = 'exponential' }): Retry => ({ attempts, delayMs: delay, backoff }),
);

/** The keys of every step that has an effect. */
export const uncachedEffectKeys = {
  schema: schemaName,
  retry: about(retry, 'Tries again after a failure'),
  timeout: about(computable(duration), 'Seconds, or a duration such as 90s, 15m or 2h'),
  reuse: about(flag, 'When false, it runs again in a qanat retry'),
};

/** The keys that tool, shell and agent steps share. */
export const effectKeys = { ...uncachedEffectKeys, cache };

export function effectOf(body: Partial<Values<typeof effectKeys>>): Omit<EffectStepBase, 'at'> {
  const { schema, retry, timeout, reuse, cache } = body;
  return { schema, retry, timeoutMs: timeout, reuse: reuse ? undefined : reuse, cache };
}

export const DEFAULT_PATIENCE_MS = 24 * 60 * 60 * 1000;

/** The `timeout` of a step that waits for someone else. */
export function patience(time: Form<number>): Form<number | 'never'> {
  const form: Form<number | 'never'> = {
    shape: () => z.union([time.shape(), z.literal('never')]),
    read: (node, ...rest) => (node.value === 'never' && !node.tag ? 'never' : time.read(node, ...rest)),
  };
  return about(computable(form), 'How long to wait: 24h by default, or never');
}

export const ABORT: OnError = { retries: 0 };
export const DEFAULT_MAX_PARALLEL = 8;

export const maxParallel = about(computable(integer(1)), `How many run at a time: ${DEFAULT_MAX_PARALLEL} by default`);

export const onError = about(
  refine(
    literal(z.string().regex(/^(continue|abort|retry\( *\d{1,9} *\))$/, 'must be continue, abort or retry(N)')),
    (policy): OnError => (policy === 'continue' ? policy : { retries: Number(policy.replace(/\D/g, '')) }),
  ),
  'continue, abort, or retry(N) for N more attempts',
);

export const listKeys = {
  over: about(expression, 'An expression for the list. With neither over nor items, the list is pipe'),
  items: about(listOf(anyValue), 'A literal list'),
};

export function listSource({ over, items }: Values<typeof listKeys>, node: YamlNode, reader: Reader): Argument {
  if (over !== undefined && items)
    reader.findings.error(descend(node, ['items']).keyStart, "A loop takes 'over' or 'items', not both.");
  return items ? { value: items } : { expr: over ?? 'pipe' };
}

export const untrusted = about(
  flag,
  "true runs it as untrusted code: sandboxed, with no network. false keeps it trusted after a model's write",
);

export const isolate = about(
  refine(flag, (isOn) => isOn || undefined),
  'Runs it in a git worktree of its own. Its result is {result, diff, files}',
);
