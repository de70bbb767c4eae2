import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { QanatError } from '../../src/common/errors.ts';
import { compile, evaluate } from '../../src/dsl/expression/compile.ts';
import { parseExpression } from '../../src/dsl/expression/parse.ts';
import { references } from '../../src/dsl/expression/syntax.ts';

test.each([
  ['1 + cuont(xs)', 4, /Unknown function 'cuont'. Did you mean 'count'\?/],
  ['len(xs)', 0, /Did you mean 'count'\?/],
  ['a && b', 2, /Write 'and'/],
  ['xs[0]', 2, /no indexing/],
  ["水 + 'open", 4, /never closed/],
  ['[1, 2', 5, /Expected ',' or '\]' but found the end/],
  ['1 < 2 < 3', 6, /two sides/],
  ['get(ctx, key)', 0, /path in quotes/],
  ['slice(xs)', 0, /slice\(string\|list, from\[, to\]\)/],
  ['map(x -> x, xs)', 0, /map\(list, x -> ...\)/],
])('the mistake in %s is at offset %d', (source, offset, message) => {
  expect(() => parseExpression(source)).toThrow(expect.objectContaining({ kind: 'invalid', offset }));
  expect(() => parseExpression(source)).toThrow(message);
});

test('any run of tokens gives a value or an error with a kind', () => {
  const tokens = "( ) [ ] { } , : . -> + - / == < and not 1 'a' x ctx pipe map( get( sort( slice( str( null".split(' ');
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...tokens), { maxLength: 8 }), (parts) => {
      try {
        return evaluate(parts.join(' '), { ctx: { x: [1] } }) !== undefined;
      } catch (error) {
        return error instanceof QanatError;
      }
    }),
    { seed: 7, numRuns: 5000 },
  );
});

test('references are the free names, with their fields and what get may find below them', () => {
  const found = references(parseExpression("map(ctx.rows, r -> r.n + rate) + get(ctx, 'a.b', r) + [ctx]"));
  const shown = found.map(({ name, offset, fields, optional }) => [
    [name, ...fields.map((field) => field.name), ...optional.map((field) => `${field.name}?`)].join('.'),
    offset,
  ]);
  expect(shown).toEqual([
    ['ctx.rows', 4],
    ['rate', 25],
    ['ctx.a?.b?', 37],
    ['r', 49],
    ['ctx', 55],
  ]);
});

test('a bare name is a loop variable, then a branch, then a store, then run', () => {
  const read = compile('[item, acc, left, run]');
  const env = { pipe: null, run: { id: 'r' }, meter: { work: 0 } };
  const stores = { item: 'store', acc: 'store', left: 'store' };
  expect(read({ ...env, ctx: stores })).toEqual(['store', 'store', 'store', { id: 'r' }]);
  const shadowed = { ...env, ctx: { ...stores, run: 'store' }, item: null, acc: 0, names: { item: 1, left: null } };
  expect(read(shadowed)).toEqual([null, 0, null, 'store']);
});

test('a bare ctx is not changed by a later write to the stores', () => {
  const ctx: Record<string, number> = { a: 1 };
  const result = evaluate('[ctx]', { ctx });
  ctx.b = 2;
  expect(result).toEqual([{ a: 1 }]);
});
