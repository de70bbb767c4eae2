import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { compile, evaluate } from '../../src/dsl/expression/compile.ts';
import { parseExpression } from '../../src/dsl/expression/parse.ts';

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
  ["[lower('ÄB'), upper('straße'), replace('a.b.c', '.', '$&')]", ['äb', 'STRASSE', 'a$&b$&c']],
  [
    "[starts_with('abc', 'ab'), starts_with('a', 'ab'), ends_with('abc', 'bc'), ends_with('abc', '')]",
    [true, false, true, true],
  ],
  ["[matches('a12', '\\d+'), matches('a12', '^\\d+$'), matches('Ä', '(?i)ä')]", [true, false, true]],
  [
    "[extract('v1.22', '\\.(\\d+)'), extract('v1', '\\d'), extract('v', '(\\d)'), extract('b', '(a)?b')]",
    ['22', '1', null, null],
  ],
  ['[range(3), range(-1, 2), range(2, 1)]', [[0, 1, 2], [-1, 0, 1], []]],
  ['[at([1, null], 0), at([1, null], -1)]', [1, null]],
  ["[min([3, -1, 2]), max([3, 10]), max(['a', 'b'])]", [-1, 10, 'b']],
  [
    '[round(2.5), round(-2.5), round(1.005, 2), round(1250, -2), round(-0.1), round(0.1, 999)]',
    [3, -3, 1.01, 1300, 0, 0.1],
  ],
  ['[mod(7, 3), mod(-1, 7), mod(7, -3), mod(-6, 3), mod(5.5, 2)]', [1, 6, -2, 0, 1.5]],
  ["[number(' 007 '), number('-1.50'), number('1e3'), number('.5'), number(4)]", [7, -1.5, 1000, 0.5, 4]],
  ["unique([1, '1', 1, {a: 1, b: 2}, {b: 2, a: 1}, null, 'null'])", [1, '1', { a: 1, b: 2 }, null, 'null']],
  ['group_by([1, 2, 3], n -> mod(n, 2) == 1)', { true: [1, 3], false: [2] }],
  [
    "values(group_by(['constructor', '__proto__', '__proto__'], s -> s))",
    [['constructor'], ['__proto__', '__proto__']],
  ],
  ["url_encode('a+b@c.d/é (1)&#')", 'a%2Bb%40c.d%2F%C3%A9%20%281%29%26%23'],
  ["hash('abc')", 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'],
  ["[hash({a: 1, b: [2]}) == hash({b: [2], a: 1}), hash(1) == hash('1')]", [true, false]],
  [
    "[date_add('2028-02-28', '1d'), date_add('2028-01-31', '1mo'), date_add('2028-01-01', '-1h30m')]",
    ['2028-02-29', '2028-02-29', '2027-12-31T22:30:00'],
  ],
  [
    "[date_add('2030-01-31T23:30+02:00', 3600), date_add('2030-01-01T00:00:00.000Z', '-2w')]",
    ['2030-02-01T00:30:00+02:00', '2029-12-18T00:00:00.000Z'],
  ],
  [
    "date_format('2030-01-31T23:05:09-05:00', 'ddd D MMM YYYY [at] h:mm A, YYYY-MM-DDTHH:mm:ssZ')",
    'Thu 31 Jan 2030 at 11:05 PM, 2030-01-31T23:05:09-05:00',
  ],
  ["12345678901234567890 == parse_json('12345678901234567890')", true],
])('%s gives %j', (source, value) => {
  expect(evaluate(source)).toEqual(value);
});

test.each([
  ["'n' + 1", /Use str\(\)/],
  ["'2' * 2", /Use number\(\)/],
  ["parse_json('{')", /parse_json\(\) needs JSON, but got "\{"/],
  ["parse_json('1e999')", /finite/],
  ["parse_json('1e308') * 10", /finite/],
  ["contains('a1', 1)", /needs a string, but got a number \(1\)/],
  ["sort([1, 'a'])", /all numbers or all strings/],
  ['sort([{a: 1}])', /sort\(list, x -> key\)/],
  ['slice([1], 0.5)', /whole number/],
  ['chunk([1], 0)', /at least 1/],
  ['merge({}, [])', /needs a map/],
  ['at([1], 1)', /index 1 of a list of 1 element/],
  ['min([])', /at least one element/],
  ["max([1, 'a'])", /all numbers or all strings/],
  ['range(1, null)', /whole number/],
  ['mod(1, 0)', /Division by zero/],
  ["round('1.5')", /Use number\(\)/],
  ["number('1,234')", /decimal point and no other marks/],
  ["number('')", /needs a number such as/],
  ["number('0x10')", /needs a number such as/],
  ["number('12345678901234567890')", /Keep it as text/],
  ["replace('a', '', 'b')", /some text to replace/],
  ["matches('a', '(' + '')", /not valid: missing closing/],
  ["url_encode('\\ud800')", /whole characters/],
  ['group_by([[1]], x -> x)', /as its key/],
  ["date_add('01/02/2030', '1d')", /ISO 8601/],
  ["date_add('2030-02-30', '1d')", /ISO 8601/],
  ["date_add('2030-02-01', 'soon')", /a duration such as/],
  ["date_add('2030-02-01', '999999y')", /outside the years/],
  ["date_format('2030-02-01', 'Z')", /a time with a zone/],
  ['map([{name: 1}], r -> r.nmae)', /r has no 'nmae'. Did you mean 'name'\?/],
  ['pipe.a.b', /Cannot read pipe.a.b: pipe is null, not a map/],
])('%s is an error that says why', (source, message) => {
  expect(() => evaluate(source)).toThrow(expect.objectContaining({ kind: 'expression' }));
  expect(() => evaluate(source)).toThrow(message);
});

test.each([
  ["matches(s, '(?=a)')", /Lookarounds and backreferences are not supported/],
  ["date_format(t, 'yyyy-MM-dd')", /'yyyy' has no meaning/],
  ["date_format(t, '%Y')", /'%' has no meaning/],
  ['group_by(xs)', /write group_by\(list, x -> \.\.\.\)/],
])('%s is refused before it runs', (source, message) => {
  expect(() => parseExpression(source)).toThrow(message);
});

test('a regex does not backtrack, and its work is the same whether or not it is cached', () => {
  const work = () => {
    const env = { ctx: {}, pipe: `${'a'.repeat(50_000)}!`, meter: { work: 0 } };
    expect(compile("matches(pipe, '^(a+)+$')")(env)).toBe(false);
    return env.meter.work;
  };
  expect(work()).toBe(work());
  for (const source of ["matches(pipe, '(a|b){1000}c')", 'range(100000000)', "replace(pipe, 'a', pipe)"])
    expect(() => evaluate(source, { pipe: 'a'.repeat(1e6) })).toThrow(expect.objectContaining({ kind: 'limit' }));
});

test('a function gives what the whole text would give, or fails if that depends on a secret', () => {
  const pipe = 'key=⟦***TOKEN~w0~0123abcd⟧;';
  expect(evaluate("[starts_with(pipe, 'key'), starts_with(pipe, 'other'), ends_with(pipe, ';')]", { pipe })).toEqual([
    true,
    false,
    true,
  ]);
  expect(evaluate("replace(pipe, '=', ': ')", { pipe })).toBe(pipe.replace('=', ': '));
  const calls =
    "lower(pipe)|starts_with(pipe, 'key=a')|replace(pipe, 'a', 'b')|matches(pipe, 'x')|hash([pipe])|url_encode(pipe)|unique([pipe])";
  for (const source of calls.split('|')) expect(() => evaluate(source, { pipe })).toThrow(/the secret TOKEN/);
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
