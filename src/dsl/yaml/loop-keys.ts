import * as z from 'zod';
import type { Argument, OnError } from '../plan.ts';
import { anyValue } from './arguments.ts';
import { about, listOf, literal, refine, type Values } from './forms.ts';
import { descend, type YamlNode } from './node.ts';
import type { Reader } from './reader.ts';
import { expression, integer } from './values.ts';

export const ABORT: OnError = { retries: 0 };
export const DEFAULT_MAX_PARALLEL = 8;

export const maxParallel = about(integer(1), `How many run at a time: ${DEFAULT_MAX_PARALLEL} by default`);

export const onError = about(
  refine(
    literal(z.string().regex(/^(continue|abort|retry\( *\d{1,9} *\))$/, 'must be continue, abort or retry(N)')),
    (policy): OnError => (policy === 'continue' ? policy : { retries: Number(policy.replace(/\D/g, '')) }),
  ),
  'continue, abort, or retry(N) for N further attempts',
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
