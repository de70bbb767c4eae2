/** The steps that run the user's own Temporal code: `workflow` and `activity`. */
import * as z from 'zod';
import type { Argument } from '../plan.ts';
import { about, type Form, listOf, required, type Values } from '../yaml/forms.ts';
import { describe } from '../yaml/shape.ts';
import { effectOf, idempotent, uncachedEffectKeys } from '../yaml/shared-keys.ts';
import { stepForm } from '../yaml/step-form.ts';
import { anyValue, filledText, name, orExpression } from '../yaml/values.ts';

const DEFAULT_ACTIVITY_TIMEOUT_MS = 60_000;

export const queue = about(orExpression(filledText), 'The Temporal task queue whose workers run it');

const argument = orExpression(anyValue);
const list = listOf(argument);

const args: Form<Argument | Argument[]> = {
  shape: () => z.union([list.shape(), z.string()]),
  read(node, reader, label) {
    if (node.tag === '!expr') return argument.read(node, reader, label);
    if (node.items) return list.read(node, reader, label);
    return reader.error(node, `${label} must be a list, or an !expr that gives one, not ${describe(node.value)}.`);
  },
};

const keys = {
  queue: required(queue, { value: '' }),
  args: about(args, 'A list of literals and !expr, or an !expr that gives the list'),
  idempotent,
  ...uncachedEffectKeys,
};

const shared = (body: Values<typeof keys>) => ({
  ...effectOf(body),
  queue: body.queue,
  args: body.args ?? [],
  idempotent: body.idempotent || undefined,
});

export const workflow = stepForm(
  'Runs one of your own Temporal workflows, as a child',
  { type: about(required(name, ''), 'The workflow type'), ...keys },
  (body) => ({ kind: 'workflow', name: body.type, ...shared(body) }),
);

export const activity = stepForm(
  'Runs one of your own Temporal activities',
  { name: about(required(name, ''), 'The activity type'), ...keys },
  (body) => ({
    kind: 'activity',
    name: body.name,
    ...shared(body),
    timeoutMs: body.timeout ?? DEFAULT_ACTIVITY_TIMEOUT_MS,
  }),
);
