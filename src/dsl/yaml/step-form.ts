import * as z from 'zod';
import { LIMITS } from '../../common/limits.ts';
import type { Concurrency, Step, StepBase } from '../plan.ts';
import { about, compact, type Form, listOf, literal, mapping, refine, required, type Values } from './forms.ts';
import type { YamlNode } from './node.ts';
import type { Reader } from './reader.ts';
import { computedOf, expression, filledText, flag, integer, keyArgument } from './values.ts';

/** A step without its position, which is that of the key that names its kind. */
type StepBody =
  Exclude<Step, { kind: 'dot' | 'node' }> extends infer S ? (S extends Step ? Omit<S, 'at'> : never) : never;
export type StepForm = Form<StepBody>;

/** The placeholder for a step that could not be read. */
export const NO_STEP: Step = { kind: 'transform', value: 'null', at: { line: 1, column: 1 } };

export const step = required<Step>(
  { shape: () => z.unknown().meta({ $ref: '#/definitions/step' }), read: (node, reader) => reader.step(node) },
  NO_STEP,
);

export const stepList = about(required(listOf(step, 1), []), 'Steps that run in order');

export const output = about(
  literal(z.string().regex(/^[^\s.{}]+$/, 'must be a name such as result, with no dot, brace or space')),
  'The store that takes the result',
);

const condition = about(expression, 'Skips the step unless this expression is true');

const label = about(filledText, 'Its name in progress, errors, logs and pictures. {item} and {ctx.a} are filled in');

const undoes = about(flag, 'In finally: false says that it undoes nothing, so a retry may reuse the finished steps');

export const concurrency = about(
  refine(
    mapping({
      key: about(required(keyArgument, { value: '' }), "Names the lock, for all of the project's runs"),
      limit: about(integer(1, LIMITS.lockHolders), 'How many may hold it at a time: 1 by default'),
    }),
    ({ key, limit = 1 }): Concurrency => ({ key, limit }),
  ),
  'Waits for a lock, and holds it to the end',
);

export const optionalStep: Form<Step> = { shape: step.shape, read: step.read };

const undo = about(optionalStep, "Runs if the pipeline fails or is cancelled later. Its pipe is this step's result");

/** Declares a kind of step by its own keys, to which those that every step has are added. */
export function stepForm<K extends Record<string, Form<unknown>>>(
  description: string,
  keys: K,
  build: (body: Values<K>, node: YamlNode, reader: Reader) => StepBody,
): StepForm {
  const form = mapping({ ...keys, output: keys.output ?? output, if: condition, label, undoes, concurrency, undo });
  const built = refine(form, (body, node, reader) => {
    const common = body as Omit<StepBase, 'at'>;
    return compact({
      computed: computedOf(keys, node, reader),
      ...build(body as Values<K>, node, reader),
      output: common.output,
      if: common.if,
      label: common.label,
      concurrency: common.concurrency,
      undo: common.undo,
      undoes: common.undoes ? undefined : common.undoes,
    });
  });
  return about(built, description);
}
