import * as z from 'zod';
import type { Expression } from '../plan.ts';
import { about, type Form, listOf, recordOf, refine, required } from '../yaml/forms.ts';
import { descend } from '../yaml/node.ts';
import { describe } from '../yaml/shape.ts';
import { isolate } from '../yaml/shared-keys.ts';
import { stepForm } from '../yaml/step-form.ts';
import { cwd, expression, name } from '../yaml/values.ts';
import { queue } from './external.ts';

const IDENTIFIER = /^[\p{ID_Start}_]\p{ID_Continue}*$/u;
/** Bare, these would not read the store of that name. */
const RESERVED = ['ctx', 'pipe', 'true', 'false', 'null', 'and', 'or', 'not'];

const passedNames = listOf(
  refine(name, (store, node, reader): [string, Expression] | undefined => {
    if (IDENTIFIER.test(store)) return [store, RESERVED.includes(store) ? `ctx.${store}` : store];
    return reader.error(node, `'${store}' is not a plain name. To pass a path, write pass: {name: EXPRESSION}.`);
  }),
);
const passedValues = recordOf(required(expression, 'null'));

const pass: Form<Record<string, Expression>> = {
  shape: () => z.union([passedNames.shape(), passedValues.shape()]),
  read(node, reader, label) {
    if (node.entries) return passedValues.read(node, reader, label);
    if (node.items) return Object.fromEntries(passedNames.read(node, reader, label) ?? []);
    return reader.error(node, `${label} must be a list of names or a mapping, not ${describe(node.value)}.`);
  },
};

export const targetKeys = {
  pipeline: about(required(name, ''), 'The declared name of the pipeline to run'),
  pass: about(pass, 'All that it sees: a list of names, or a mapping of name to expression'),
};

export const call = stepForm('Runs another pipeline', { ...targetKeys, cwd, isolate, queue }, (body, node, reader) => {
  const { pipeline, pass = {}, cwd, isolate, queue } = body;
  if (queue === undefined) return { kind: 'call', pipeline, pass, cwd, isolate };
  for (const key of ['cwd', 'isolate'] as const)
    if (body[key])
      reader.error(descend(node, [key]).node, `With 'queue', the callee runs in its own project. Remove '${key}'.`);
  return { kind: 'remote_call', pipeline, pass, queue };
});
