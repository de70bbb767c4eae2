/** The places where a value is a literal unless a tag says otherwise. */
import * as z from 'zod';
import type { Json } from '../../common/json.ts';
import type { Expression, Secret } from '../plan.ts';
import { about, type Form, recordOf, refine, required } from './forms.ts';
import { descend } from './node.ts';
import { expression, filledText, text } from './values.ts';

const VARIABLE = /^[A-Za-z_]\w*$/;
const notVariable = (name: string) => `'${name}' is not the name of a variable, such as API_TOKEN.`;

export const anyValue: Form<Json> = {
  shape: () => z.unknown(),
  read: (node, reader, label) => (reader.isUntagged(node, label) ? node.value : undefined),
};

function orExpression<T>(form: Form<T>): Form<{ value: T } | { expr: Expression }> {
  const [literal, computed] = [refine(form, (value) => ({ value })), refine(expression, (expr) => ({ expr }))];
  return {
    shape: form.shape,
    read: (node, ...rest) => (node.tag === '!expr' ? computed : literal).read(node, ...rest),
  };
}

function orSecret<T>(form: Form<T>): Form<T | Secret> {
  return {
    shape: form.shape,
    read(node, reader, label) {
      if (node.tag !== '!secret') return form.read(node, reader, label);
      const secret = node.text ?? '';
      // What was written may be the secret itself, so the message does not repeat it.
      if (VARIABLE.test(secret)) return { secret };
      return reader.error(node, '!secret takes the name of a variable, such as API_TOKEN.');
    },
  };
}

export const textArgument = orExpression(text);
export const argumentOrSecret = orSecret(orExpression(anyValue));

export const command = about(
  required(orExpression(filledText), { value: '' }),
  'A literal command, or an !expr in which data stays text',
);

export const cwd = about(orExpression(filledText), 'The working folder, in the project or in run.dir');

export const environment = about(
  refine(recordOf(orSecret(textArgument)), (variables, node, reader) => {
    for (const name of Object.keys(variables))
      if (!VARIABLE.test(name)) reader.findings.error(descend(node, [name]).keyStart, notVariable(name));
    return variables;
  }),
  'Variables of the command: each a literal, an !expr or a !secret',
);
