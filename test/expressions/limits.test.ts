import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import type { Json } from '../../src/common/json.ts';
import { sizeOf } from '../../src/common/size.ts';
import { compile, evaluate } from '../../src/dsl/expression/compile.ts';

const range = (length: number) => Array.from({ length }, (_, index) => (index * 7919) % length);
const nest = (times: number, wrap: (inner: Json) => Json) => range(times).reduce<Json>(wrap, 1);
const bomb = () => nest(60, (inner) => [inner, inner]);

test.each(['(', '[', '{a:', 'not ', '-', 'str(', 'map(x, x -> '])('%s repeated is refused by its depth', (opening) => {
  expect(() => evaluate(`${opening.repeat(50_000)}1`)).toThrow(/nested deeper than the limit of 100/);
});

test('100 levels of brackets, and a chain of any length, are fine', () => {
  expect(evaluate(`${'('.repeat(100)}1${')'.repeat(100)}`)).toBe(1);
  expect(evaluate(`0${' + 1'.repeat(50_000)}`)).toBe(50_000);
  expect(evaluate(`0${' or 0'.repeat(50_000)} or 7`)).toBe(7);
});

test('a million items can be mapped, filtered and sorted in one expression', () => {
  const source = 'slice(sort(filter(map(pipe, x -> x * 2), x -> x > 0)), 0, 2)';
  expect(evaluate(source, { pipe: range(1_000_000) })).toEqual([2, 4]);
});

test.each([
  ['map(xs, a -> map(xs, b -> map(xs, c -> a + b + c)))', /work limit/],
  ['left == right', /work limit/],
  ['contains([left], right)', /work limit/],
  ["all(xs, x -> not contains(text, 'y'))", /work limit/],
  ["map(xs, x -> text + 'y')", /work limit/],
  ['str(left)', /limit of 64 MiB/],
  ['left', /limit of 64 MiB/],
  ["join(map(xs, x -> text), '')", /limit of 64 MiB/],
  ['text + text + text + text + text + text + text', /limit of 64 MiB/],
  ['count(flatten(map(xs, x -> many)))', /limit of 64 MiB/],
  ['str(deep)', /deeper than the limit of 500/],
])('%s is refused by the name of its limit', (source, message) => {
  const deep = nest(50_000, (inner) => [inner]);
  const ctx = { xs: range(1000), many: range(50_000), text: 'x'.repeat(10_000_000), left: bomb(), right: bomb(), deep };
  const refusal = { kind: 'limit', message: expect.stringMatching(message) };
  expect(() => evaluate(source, { ctx })).toThrow(expect.objectContaining(refusal));
});

test('each evaluation adds the same work to the meter, so a replay yields at the same places', () => {
  const env = { ctx: {}, pipe: range(1000), meter: { work: 0 } };
  const run = compile('str(map(pipe, x -> x + 1))');
  run(env);
  const once = env.meter.work;
  run(env);
  expect(once).toBeGreaterThan(1000);
  expect(env.meter.work).toBe(2 * once);
});

test('the size of a value is that of its JSON in UTF-8', () => {
  const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: 'grapheme' }), (value) => sizeOf(value as Json) === bytesOf(value)),
    { seed: 7 },
  );
  for (const text of ['水', 'y\n', 'plain words, 水路 🌊 '].map((unit) => unit.repeat(100_000))) {
    expect(Math.abs(sizeOf(text) / bytesOf(text) - 1)).toBeLessThan(0.1);
  }
});

test('depth is counted through a part that was measured before', () => {
  const half = nest(300, (inner) => [inner]);
  expect(sizeOf(half)).toBe(601);
  expect(() => sizeOf(range(300).reduce<Json>((inner) => [inner], half))).toThrow(/deeper than the limit/);
});
