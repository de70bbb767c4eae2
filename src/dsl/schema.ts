import * as z from 'zod';
import { isMap, type Json, type JsonMap, own } from '../common/json.ts';
import { plural, preview } from '../common/text.ts';
import { isRequired, withoutAbsent } from './absence.ts';
import { equals } from './expression/compare.ts';
import { compileRegex } from './expression/regex.ts';
import { describe } from './expression/values.ts';
import { metered } from './expression/work.ts';
import type { Field, FieldType, InputField } from './plan.ts';

const MAX_PROBLEMS = 50;
const validators = new WeakMap<object, z.ZodType>();

/** The keys of JSON Schema for `min` and `max`. */
const BOUNDS: Record<string, [string, string]> = {
  number: ['minimum', 'maximum'],
  integer: ['minimum', 'maximum'],
  string: ['minLength', 'maxLength'],
  list: ['minItems', 'maxItems'],
};

/**
 * What is wrong with a value: one line for each wrong field, starting with its path. Extra fields are no problem.
 *
 * @param keepsNulls as the runs of format 1 do, in which `null` is not absence.
 */
export function schemaProblems(fields: Record<string, Field>, value: Json, keepsNulls = false): string[] {
  const issues = mapValidator(fields).safeParse(keepsNulls ? value : withoutAbsent(fields, value)).error?.issues ?? [];
  const problems = issues.slice(0, MAX_PROBLEMS).map(({ path, message }) => {
    const where = path.map((part) => (typeof part === 'number' ? `[${part}]` : String(part))).join('');
    return where ? `${where.slice(1)}: ${message}` : message;
  });
  if (issues.length > MAX_PROBLEMS) problems.push('and more');
  return problems;
}

/** The same fields as a JSON Schema, for a model or an MCP client. A field with a default is not required. */
export function toJsonSchema(fields: Record<string, InputField>): JsonMap {
  const entries = Object.entries(fields);
  return {
    type: 'object',
    properties: Object.fromEntries(entries.map(([name, field]) => [name, fieldSchema(field)])),
    required: entries.filter(([, field]) => isRequired(field)).map(([name]) => name),
  };
}

function fieldSchema(field: InputField): JsonMap {
  const schema = typeSchema(field);
  const [least, most] = BOUNDS[field.type] ?? [];
  if (least && field.min !== undefined) schema[least] = field.min;
  if (most && field.max !== undefined) schema[most] = field.max;
  if (field.pattern !== undefined) schema.pattern = field.pattern;
  if (field.nullable && schema.type) schema.type = [schema.type, 'null'];
  if (field.nullable && field.type === 'enum') schema.enum = [...new Set([...field.values, null])];
  if (field.description) schema.description = field.description;
  if (field.default !== undefined) schema.default = field.default;
  return schema;
}

function typeSchema(field: FieldType): JsonMap {
  switch (field.type) {
    case 'enum': {
      // Some providers refuse an enum that has no type.
      const type = ['string', 'number', 'boolean'].find((name) => field.values.every((value) => typeof value === name));
      return type ? { type, enum: field.values } : { enum: field.values };
    }
    case 'list':
      return { type: 'array', items: fieldSchema(field.of) };
    case 'object':
      return toJsonSchema(field.fields);
    case 'any':
      return {};
    default:
      return { type: field.type === 'bool' ? 'boolean' : field.type };
  }
}

/** Zod sees each field as `.name`: it would skip one named `__proto__`, and find a `constructor` in every map. */
function mapValidator(fields: Record<string, Field>): z.ZodType {
  const known = validators.get(fields);
  if (known) return known;
  const entries = Object.entries(fields);
  const shape = entries.map(([name, field]) => {
    const validator = validatorOf(field);
    return [`.${name}`, field.required === false ? validator.optional() : validator];
  });
  const validator = z.preprocess(
    (value) => (isMap(value) ? Object.fromEntries(entries.map(([name]) => [`.${name}`, own(value, name)])) : value),
    z.object(Object.fromEntries(shape), expecting('a map')),
  );
  validators.set(fields, validator);
  return validator;
}

function validatorOf(field: FieldType): z.ZodType {
  let validator = typeValidator(field);
  if (field.min !== undefined || field.max !== undefined || field.pattern !== undefined)
    validator = validator.superRefine((value, context) => {
      const wanted = unmetConstraint(field, value as string | number | Json[]);
      if (wanted) context.addIssue({ code: 'custom', message: `expected ${wanted}, got ${describe(value as Json)}` });
    });
  return field.nullable ? validator.nullable() : validator;
}

function unmetConstraint({ min, max, pattern }: FieldType, value: string | number | Json[]): string | undefined {
  const size = typeof value === 'number' ? value : (typeof value === 'string' ? [...value] : value).length;
  const amount = (n: number) =>
    typeof value === 'number' ? n : plural(n, Array.isArray(value) ? 'item' : 'character');
  if (min !== undefined && size < min) return `at least ${amount(min)}`;
  if (max !== undefined && size > max) return `at most ${amount(max)}`;
  if (pattern !== undefined && !compileRegex(pattern).test(value as string)) return `a match of ${pattern}`;
  return undefined;
}

function typeValidator(field: FieldType): z.ZodType {
  switch (field.type) {
    case 'any':
      return z.custom((value) => value !== undefined, { ...expecting('any value'), abort: false });
    case 'integer':
      return z.int(expecting('a whole number'));
    case 'bool':
      return z.boolean(expecting('a boolean'));
    case 'string':
      return z.string(expecting('a string'));
    case 'number':
      return z.number(expecting('a number'));
    case 'enum':
      return z.custom((value) => value !== undefined && isAmong(value as Json, field.values), {
        ...expecting(`one of ${preview(field.values, 300)}`),
        abort: false,
      });
    case 'list':
      return listValidator(validatorOf(field.of));
    case 'object':
      return mapValidator(field.fields);
  }
}

/** Stops early: a report on each of a million wrong elements would take far more memory than the list. */
function listValidator(element: z.ZodType): z.ZodType {
  return z.array(z.unknown(), expecting('a list')).superRefine((list, context) => {
    for (let index = 0; index < list.length && context.issues.length <= MAX_PROBLEMS; index++) {
      for (const { message, path } of element.safeParse(list[index]).error?.issues ?? []) {
        context.addIssue({ code: 'custom', message, path: [index, ...path] });
      }
    }
  });
}

function isAmong(value: Json, values: Json[]): boolean {
  return metered(0, () => values.some((allowed) => equals(allowed, value)))({ meter: { work: 0 } });
}

function expecting(wanted: string): { error: (issue: { input?: unknown }) => string } {
  return {
    error: ({ input }) =>
      input === undefined ? `is missing (expected ${wanted})` : `expected ${wanted}, got ${describe(input as Json)}`,
  };
}
