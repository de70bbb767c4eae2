import * as z from 'zod';
import { messageOf } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { isNullable } from '../absence.ts';
import { compileRegex } from '../expression/regex.ts';
import type { Constraints, Field, FieldType, InputField, Schema } from '../plan.ts';
import { schemaProblems } from '../schema.ts';
import {
  about,
  compact,
  type Form,
  listOf,
  literal,
  mapping,
  recordOf,
  refine,
  required,
  type Values,
} from './forms.ts';
import { descend, type YamlNode } from './node.ts';
import type { Reader } from './reader.ts';
import { anyValue, flag, name, text } from './values.ts';

const nestedField: Form<Field> = {
  shape: () => z.unknown().meta({ $ref: '#/definitions/field' }),
  read: (...at) => field.read(...at),
};

export const fields = recordOf(nestedField, 1);

const regex = refine(text, (source, node, reader) => {
  try {
    compileRegex(source);
    return source;
  } catch (error) {
    return reader.error(node, messageOf(error));
  }
});

const keys = {
  type: required<FieldType['type'] | 'ref' | undefined>(
    literal(z.enum(['bool', 'string', 'number', 'integer', 'enum', 'list', 'object', 'ref', 'any'])),
    undefined,
  ),
  values: about(listOf(anyValue, 1), 'For an enum'),
  of: about(nestedField, 'For a list: the type of its items'),
  fields: about(fields, 'For an object'),
  schema: about(name, 'For a ref: another schema of this file'),
  required: about(flag, 'true by default'),
  nullable: about(flag, 'null is one of its values'),
  min: about(literal(z.number()), 'The least number, or the least length of a string or a list'),
  max: about(literal(z.number()), 'The greatest number, or the greatest length of a string or a list'),
  pattern: about(regex, 'For a string: a regular expression that is found in it'),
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
    if (owner !== type && entry)
      reader.findings.error(entry.keyStart, `'${key}' can be used only with 'type: ${owner}'.`);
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

const BOUNDED = ['number', 'integer', 'string', 'list'];
const TYPES_OF_CONSTRAINT = { min: BOUNDED, max: BOUNDED, pattern: ['string'] };

function constraintsOf(body: Values<typeof keys>, node: YamlNode, reader: Reader): Constraints {
  const { type, nullable, min, max, pattern } = body;
  for (const [key, types] of Object.entries(TYPES_OF_CONSTRAINT)) {
    const entry = node.entries?.get(key);
    if (entry && type && !types.includes(type))
      reader.findings.error(entry.keyStart, `'${key}' can be used only with these types: ${types.join(', ')}.`);
  }
  if (min !== undefined && max !== undefined && min > max)
    reader.error(descend(node, ['max']).node, "'max' must not be less than 'min'.");
  return { nullable: nullable || undefined, min, max, pattern };
}

function fieldOf(body: Values<typeof keys>, node: YamlNode, reader: Reader): Field | undefined {
  const type = typeOf(body, node, reader);
  const constraints = constraintsOf(body, node, reader);
  const { description } = body;
  return type && compact({ ...type, ...constraints, required: body.required ? undefined : body.required, description });
}

export const field: Form<Field> = refine(mapping(keys), fieldOf);

export const inputField = refine(
  mapping({ ...keys, default: about(anyValue, 'Its value when the launch gives none') }),
  (body, node, reader): InputField | undefined => {
    const declared = fieldOf(body, node, reader);
    if (!declared || body.default === undefined) return declared;
    for (const problem of schemaProblems({ default: declared }, { default: body.default }))
      reader.error(descend(node, ['default']).node, `This does not fit the input's type. ${problem}`);
    // A default of null that is not one of the input's values is absence, like any other such null.
    return body.default === null && !isNullable(declared) && declared.type !== 'any'
      ? declared
      : { ...declared, default: body.default };
  },
);

/** A plan holds a schema in full wherever it is used. This bounds all those copies in one file. */
const MAX_COPIED_BYTES = 16 * LIMITS.definitionBytes;

export const schemaDocument = mapping({
  schema: about(required(name, ''), 'The name by which steps and other schemas refer to it'),
  fields: required(fields, {}),
  description: text,
});

interface Declared {
  node: YamlNode;
  /** Once it is read, with its refs filled in. */
  schema?: Schema;
  bytes: number;
  depth: number;
}

/** The schemas of one file. Each is read when it is first named, so their order does not matter. */
export class Schemas {
  private readonly declared = new Map<string, Declared>();
  /** Those being read, each waiting for a ref to the next. */
  private readonly open = new Map<string, Declared>();
  private copiedBytes = 0;

  constructor(private readonly reader: Reader) {}

  declare(documents: YamlNode[]): void {
    for (const node of documents) {
      const nameNode = descend(node, ['schema']).node;
      const name = nameNode.text ?? '';
      if (this.declared.has(name)) this.reader.error(nameNode, `The schema '${name}' is declared twice.`);
      else this.declared.set(name, { node, bytes: JSON.stringify(node.value).length, depth: node.depth });
    }
    for (const [name, declared] of this.declared) this.read(name, declared);
  }

  /** The schema that is named at `node`. */
  use(name: string, node: YamlNode): Schema | undefined {
    const { reader } = this;
    const target = this.declared.get(name);
    if (!target) return reader.error(node, `There is no schema '${name}' in this file.`, [name, this.declared.keys()]);
    const [names, waiting] = [[...this.open.keys()], [...this.open.values()]];
    if (this.open.has(name)) {
      const cycle = [...names.slice(names.indexOf(name)), name].join(' -> ');
      return reader.error(node, `Schemas may not refer to themselves, and this is a cycle: ${cycle}.`);
    }
    const depth = waiting.reduce((sum, { node }) => sum + node.depth, target.depth);
    if (depth > LIMITS.valueDepth)
      return reader.error(node, `Schemas are nested deeper than the limit of ${LIMITS.valueDepth} levels.`);

    const schema = this.read(name, target);
    this.copiedBytes += target.bytes;
    if (this.copiedBytes > MAX_COPIED_BYTES) {
      const limit = formatBytes(MAX_COPIED_BYTES);
      return reader.error(node, `Written out at each use, this file's schemas are over the size limit of ${limit}.`);
    }
    const user = waiting.at(-1);
    if (user) {
      user.bytes += target.bytes;
      user.depth = Math.max(user.depth, user.node.depth + target.depth);
    }
    return schema;
  }

  private read(name: string, declared: Declared): Schema {
    if (declared.schema) return declared.schema;
    this.open.set(name, declared);
    declared.schema = { name, fields: schemaDocument.read(declared.node, this.reader, 'a schema')?.fields ?? {} };
    this.open.delete(name);
    return declared.schema;
  }
}
