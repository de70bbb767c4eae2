import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { evaluate } from '../../src/dsl/expression/compile.ts';

const cases: any[] = JSON.parse(readFileSync(new URL('../conformance/expressions.json', import.meta.url), 'utf8'));

test.each(cases.filter((each) => !each.error))('$name', ({ expr, context, value }) => {
  expect(JSON.stringify(evaluate(expr, context))).toBe(JSON.stringify(value));
});

test.each(cases.filter((each) => each.error))('$name is refused', ({ expr, context, error }) => {
  const kind = error === 'parse' ? 'invalid' : 'expression';
  expect(() => evaluate(expr, context)).toThrow(expect.objectContaining({ kind }));
});
