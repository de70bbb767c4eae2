import { expect, test } from '@jest/globals';
import { withoutAbsent } from '../../src/dsl/absence.ts';
import type { Field } from '../../src/dsl/plan.ts';
import { schemaProblems, toJsonSchema } from '../../src/dsl/schema.ts';

const review: Record<string, Field> = {
  passed: { type: 'bool', description: 'Whether it may ship' },
  level: { type: 'enum', values: ['low', 'high'] },
  notes: { type: 'list', of: { type: 'object', fields: { line: { type: 'number' } } }, required: false },
};

test('a value may have extra fields, and may lack optional ones', () => {
  expect(schemaProblems(review, { passed: false, level: 'low', extra: 1 })).toEqual([]);
});

test('each wrong field is named by its path', () => {
  expect(schemaProblems(review, { level: 'LOW', notes: [{ line: 1 }, { line: '2' }, null] })).toEqual([
    'passed: is missing (expected a boolean)',
    'level: expected one of ["low","high"], got a string ("LOW")',
    'notes[1].line: expected a number, got a string ("2")',
    'notes[2]: expected a map, got null',
  ]);
  expect(schemaProblems(review, [])).toEqual(['expected a map, got a list ([])']);
});

test('integer, any, nullable, min, max and pattern are checked, and are in the JSON Schema', () => {
  const fields: Record<string, Field> = {
    n: { type: 'integer', min: 1, max: 5 },
    code: { type: 'string', pattern: '^[A-Z]+$', max: 2, nullable: true },
    tags: { type: 'list', of: { type: 'any' }, min: 1 },
    rest: { type: 'any' },
  };
  expect(schemaProblems(fields, { n: 5, code: null, tags: [null], rest: null })).toEqual([]);
  expect(schemaProblems(fields, { n: 1.5, code: 'ab', tags: [] })).toEqual([
    'n: expected a whole number, got a number (1.5)',
    'code: expected a match of ^[A-Z]+$, got a string ("ab")',
    'tags: expected at least 1 item, got a list ([])',
    'rest: is missing (expected any value)',
  ]);
  expect(schemaProblems(fields, { n: 0, code: 'ABC', tags: null, rest: 1 })).toEqual([
    'n: expected at least 1, got a number (0)',
    'code: expected at most 2 characters, got a string ("ABC")',
    'tags: expected a list, got null',
  ]);
  expect(toJsonSchema(fields).properties).toEqual({
    n: { type: 'integer', minimum: 1, maximum: 5 },
    code: { type: ['string', 'null'], pattern: '^[A-Z]+$', maxLength: 2 },
    tags: { type: 'array', items: {}, minItems: 1 },
    rest: {},
  });
});

test('null in a field that is not required is absence, unless the field is nullable', () => {
  const fields: Record<string, Field> = {
    a: { type: 'string', required: false },
    b: { type: 'string', required: false, nullable: true },
    rows: { type: 'list', of: { type: 'object', fields: { c: { type: 'number', required: false } } } },
  };
  const value = { a: null, b: null, rows: [{ c: null }, { c: 1 }], extra: null };
  expect(schemaProblems(fields, value)).toEqual([]);
  expect(withoutAbsent(fields, value)).toEqual({ b: null, rows: [{}, { c: 1 }], extra: null });
  expect(value.rows[0]).toEqual({ c: null });
});

test('__proto__ and constructor are fields like any other', () => {
  const fields = JSON.parse('{"__proto__": {"type": "number"}, "constructor": {"type": "string", "required": false}}');
  expect(schemaProblems(fields, JSON.parse('{"__proto__": 1}'))).toEqual([]);
  expect(schemaProblems(fields, {})).toEqual(['__proto__: is missing (expected a number)']);
  expect(Object.keys(toJsonSchema(fields).properties as object)).toEqual(['__proto__', 'constructor']);
});

test('a long list of wrong elements gives a short report', () => {
  const problems = schemaProblems(review, { passed: true, level: 'low', notes: Array(200_000).fill(1) });
  expect(problems).toHaveLength(51);
  expect(problems.at(-1)).toBe('and more');
});

test('the JSON Schema has the descriptions and defaults', () => {
  expect(toJsonSchema({ ...review, tries: { type: 'number', default: 0 } })).toEqual({
    type: 'object',
    properties: {
      passed: { type: 'boolean', description: 'Whether it may ship' },
      level: { type: 'string', enum: ['low', 'high'] },
      notes: { type: 'array', items: { type: 'object', properties: { line: { type: 'number' } }, required: ['line'] } },
      tries: { type: 'number', default: 0 },
    },
    required: ['passed', 'level'],
  });
});
