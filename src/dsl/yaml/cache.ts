/** The key `cache` of shell, tool and agent steps. */
import * as z from 'zod';
import type { Argument, CacheOptions } from '../plan.ts';
import { about, compact, type Form, listOf, mapping, refine } from './forms.ts';
import { duration, expression, filledText, flag, orExpression } from './values.ts';

const path = orExpression(filledText);
const [onePath, manyPaths] = [refine(path, (only) => [only]), listOf(path, 1)];

const paths: Form<Argument[]> = {
  shape: () => z.union([path.shape(), manyPaths.shape()]),
  read: (node, ...rest) => (node.items && node.tag !== '!expr' ? manyPaths : onePath).read(node, ...rest),
};

const options = refine(
  mapping({
    key: about(expression, 'An expression whose value is part of the key'),
    sources: about(paths, 'The files whose content is part of the key: a path, a pattern or a list'),
    creates: about(paths, 'The files that must still be as the step left them: a path, a pattern or a list'),
    ttl: about(duration, 'How long an entry counts, such as 12h'),
  }),
  ({ ttl, ...rest }): CacheOptions => compact({ ...rest, ttlMs: ttl }),
);
const onOrOff = refine(flag, (isOn): CacheOptions | undefined => (isOn ? {} : undefined));

export const cache = about<Form<CacheOptions>>(
  {
    shape: () => z.union([flag.shape(), options.shape()]),
    read: (node, ...rest) => (typeof node.value === 'boolean' ? onOrOff : options).read(node, ...rest),
  },
  'Keeps its successes across runs: true, or {key, sources, creates, ttl}',
);
