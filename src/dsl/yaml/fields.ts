import * as z from 'zod';
import type { Field, FieldType, InputField } from '../plan.ts';
import { schemaProblems } from '../schema.ts';
import { anyValue } from './arguments.ts';
import type { Values } from './forms.ts';
import { about, compact, type Form, listOf, literal, mapping, recordOf, refine, required } from './forms.ts';
import { descend, type YamlNode } from './node.ts';
import type { Reader } from './reader.ts';
import { flag, name, text } from './values.ts';

const nestedField: Form<Field> = {
  shape: () => z.unknown().meta({ $ref: '#/definitions/field' }),
  read: (...at) => field.read(...at),
};

export const fields = recordOf(nestedField, 1);

const keys = {
  type: required<FieldType['type'] | 'ref' | undefined>(
    literal(z.enum(['bool', 'string', 'number', 'enum', 'list', 'object', 'ref'])),
    undefined,
  ),
  values: about(listOf(anyValue, 1), 'For an enum'),
  of: about(nestedField, 'For a list: the type of its items'),
  fields: about(fields, 'For an object'),
  schema: about(name, 'For a ref: another schema of this file'),
  required: about(flag, 'true by default'),
  description: text,
};

/** The key that each type needs, and that no other type may have. */
const KEY_OF_TYPE = { enum: 'values', list: 'of', object: 'fields', ref: 'schema' };

function typeOf(body: Values<typeof keys>, node: YamlNode, reader: Reader): FieldType | undefined {
  const { type, values, of, fields, schema } = body;
  if (type === undefined) return undefined;
  for (const [owner, key] of Object.entries(KEY_OF_TYPE)) {
    const entry = node.entries?.get(key);
    if (owner === type && !entry) reader.error(node, `The type ${type} needs the key '${key}'.`);
    if (owner !== type && entry) reader.findings.error(entry.keyStart, `'${key}' goes only with 'type: ${owner}'.`);
  }
  switch (type) {
    case 'enum':
      return values && { type, values };
    case 'list':
      if (of?.type !== 'list') return of && { type, of };
      return reader.error(descend(node, ['of']).node, 'A list cannot hold lists. Put the inner one in an object.');
    case 'object':
      return fields && { type, fields };
    case 'ref': {
      const target = schema === undefined ? undefined : reader.schemas.use(schema, descend(node, ['schema']).node);
      return target && { type: 'object', fields: target.fields };
    }
    default:
      return { type };
  }
}

function fieldOf(body: Values<typeof keys>, node: YamlNode, reader: Reader): Field | undefined {
  const type = typeOf(body, node, reader);
  return (
    type && compact({ ...type, required: body.required ? undefined : body.required, description: body.description })
  );
}

export const field: Form<Field> = refine(mapping(keys), fieldOf);

export const inputField = refine(
  mapping({ ...keys, default: about(anyValue, 'Its value when the launch gives none') }),
  (body, node, reader): InputField | undefined => {
    const declared = fieldOf(body, node, reader);
    if (!declared || body.default === undefined) return declared;
    for (const problem of schemaProblems({ default: declared }, { default: body.default }))
      reader.error(descend(node, ['default']).node, `This does not fit the input's type. ${problem}`);
    return { ...declared, default: body.default };
  },
);
