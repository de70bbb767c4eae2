import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { evaluate } from '../../src/dsl/expression/compile.ts';

test.each<[string, unknown]>([
  ["[str('a'), str(1.5), str(null), str(true), str({a: [1]})]", ['a', '1.5', 'null', 'true', '{"a":[1]}']],
  [`parse_json('{"id": 12345678901234567890, "n": [1]}')`, { id: '12345678901234567890', n: [1] }],
  ["[contains('abc', 'bc'), contains([[1], 2], [1]), contains({a: null}, 'a')]", [true, true, true]],
  ["[contains('abc', 'x'), contains([1], true), contains({}, 'constructor')]", [false, false, false]],
  ["[split('a,,b', ','), split('', ','), split('水🌊', '')]", [['a', '', 'b'], [''], ['水', '🌊']]],
  ["trim(' \\t a b\\r\\n')", 'a b'],
  ['keys({b: 1, __proto__: 2})', ['b', '__proto__']],
  ['flatten([[1, [2]], 3, []])', [1, [2], 3]],
  ["[sort([10, 9, -1]), sort(['🌊', '～', 'b', 'B']), sort([])]", [[-1, 9, 10], ['B', 'b', '～', '🌊'], []]],
  ["sort(['bb', 'c', 'aa', 'a'], s -> -count(split(s, '')))", ['bb', 'aa', 'c', 'a']],
  ['[slice([1, 2, 3], 1), slice([1, 2, 3], 0, -1), slice([1], 5, 9)]', [[2, 3], [1, 2], []]],
  ['[chunk([1, 2, 3], 2), chunk([], 2)]', [[[1, 2], [3]], []]],
  ['merge({a: 1, b: {c: 1}}, {b: {d: 2}})', { a: 1, b: { d: 2 } }],
  ['keys(merge({}, {__proto__: {a: 1}}))', ['__proto__']],
  ["get({a: null}, 'a', 1 / 0)", null],
  ["'\\u6c34\\d\\n'", '水\\d\n'],
  ['map([{größe: 2}], 箱 -> 箱.größe)', [2]],
  ['[-0, 0 * -1]', [0, 0]],
  ["12345678901234567890 == parse_json('12345678901234567890')", true],
])('%s gives %j', (source, value) => {
  expect(evaluate(source)).toEqual(value);
});

test.each([
  ["'n' + 1", /Use str\(\)/],
  ["'2' * 2", /Use parse_json\(\)/],
  ["parse_json('{')", /parse_json\(\) needs JSON, but got "\{"/],
  ["parse_json('1e999')", /finite/],
  ["parse_json('1e308') * 10", /finite/],
  ["contains('a1', 1)", /needs a string, but got a number \(1\)/],
  ["sort([1, 'a'])", /all numbers or all strings/],
  ['sort([{a: 1}])', /sort\(list, x -> key\)/],
  ['slice([1], 0.5)', /whole number/],
  ['chunk([1], 0)', /at least 1/],
  ['merge({}, [])', /needs a map/],
  ['map([{name: 1}], r -> r.nmae)', /r has no 'nmae'. Did you mean 'name'\?/],
  ['pipe.a.b', /Cannot read pipe.a.b: pipe is null, not a map/],
])('%s is an error that says why', (source, message) => {
  expect(() => evaluate(source)).toThrow(expect.objectContaining({ kind: 'expression' }));
  expect(() => evaluate(source)).toThrow(message);
});

test('slice and sort count and order by code point', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'é', '～', '🌊', '𐐀') });
  const position = fc.integer({ min: -12, max: 12 });
  fc.assert(
    fc.property(text, position, position, fc.array(text), (s, from, to, list) => {
      const sorted = list.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
      const result = evaluate('[slice(s, from, to), sort(list)]', { ctx: { s, from, to, list } });
      expect(result).toEqual([[...s].slice(from, to).join(''), sorted]);
    }),
    { seed: 7, numRuns: 300 },
  );
});
