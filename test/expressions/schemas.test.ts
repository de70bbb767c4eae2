import { expect, test } from '@jest/globals';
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
