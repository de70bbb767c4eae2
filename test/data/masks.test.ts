import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { Masks } from '../../src/activities/masks.ts';
import type { Json } from '../../src/common/json.ts';
import { withoutTags } from '../../src/common/masks.ts';
import { decodeOutput } from '../../src/dsl/command/output.ts';
import { evaluate } from '../../src/dsl/expression/compile.ts';
import { configSchema } from '../../src/project/config/schema.ts';
import type { RunContext } from '../../src/protocol/effects.ts';

const config = configSchema.parse({});
const masksOf = (PW: string, run = {}) =>
  new Masks({ run: { journal: 'first', secrets: ['PW'], ...run } as RunContext, settings: { config, env: { PW } } });
const trusted = { untrusted: false };

test.each(['postgres', 'p"a\\ss', 'pä/ss <&>', 'one\ntwo'])(
  '%j comes back whole, through JSON and out of it',
  (secret) => {
    const masks = masksOf(secret);
    const json = JSON.stringify({ [secret]: [`<${secret}>`, JSON.stringify(secret)] });
    const escaped = json.replace(/ä/g, '\\u00e4');
    for (const text of [`a${secret}b ${encodeURIComponent(secret)}`, json, escaped]) {
      const masked = masks.apply(text, 'step');
      expect(masked).not.toContain(secret.slice(0, 2));
      expect(masks.restore(masked, trusted)).toBe(text);
      expect(masks.restore(JSON.stringify(masked), trusted)).toBe(JSON.stringify(text));
      if (text.startsWith('{')) expect(masks.restore(JSON.parse(masked), trusted)).toEqual(JSON.parse(text));
    }
  },
);

test('an expression gives what it would give for the whole value, or fails naming the secret', () => {
  const secrets = ['abab', 'a b,a', '1212'];
  const sources = [
    'a == b',
    '[a] != [b]',
    'a < b',
    'sort([a, b])',
    'contains(a, b)',
    'contains([a], b)',
    'contains(map, b)',
    "get(map, 'abab', 0)",
    'split(a, b)',
    "split(a, ',')",
    'slice(a, n)',
    'slice(a, 0, n)',
    'trim(a) + b',
    'parse_json(str([a]))',
  ];
  let computed = 0;
  fc.assert(
    fc.property(fc.constantFrom(...secrets), fc.constantFrom(...sources), fc.gen(), (secret, source, pick) => {
      const masks = masksOf(secret);
      const text = () => fc.string({ unit: fc.constantFrom(secret, 'x', 'ab', ' ', ',', '*'), maxLength: 3 });
      const [a, b, n] = [pick(text), pick(text), pick(fc.integer, { min: -6, max: 6 })];
      // `b` is a literal or an input, which are never masked, or else another result.
      const ctx = {
        ...masks.apply({ a, map: { [a]: 1 } }, 'step'),
        b: pick(fc.boolean) ? b : masks.apply(b, 'step'),
        n,
      };
      let value: Json;
      try {
        value = evaluate(source, { ctx });
      } catch (error) {
        return void expect(error).toMatchObject({ message: expect.stringContaining('secret PW') });
      }
      computed++;
      expect(masks.restore(value, trusted)).toEqual(evaluate(source, { ctx: { a, b, n, map: { [a]: 1 } } }));
    }),
    { seed: 5, numRuns: 3000 },
  );
  expect(computed).toBeGreaterThan(2000);
});

test('a secret goes only to trusted steps of its own chain, or back where it came from', () => {
  const masks = masksOf('postgres');
  const masked = masks.apply('postgres', 'step');
  const retry = masksOf('postgres', { journal: 'second', chain: { journal: 'first' } });
  expect(retry.restore(masked, trusted)).toBe('postgres');
  expect(() => masks.restore(masked, { untrusted: true })).toThrow('untrusted code never gets');
  expect(() => masksOf('postgres', { journal: 'other' }).restore(masked, trusted)).toThrow('another run');
  expect(() => masksOf('changed').restore(masked, trusted)).toThrow('before it changed');
  for (const repeated of [withoutTags(masked), masks.apply(masked, 'step'), masks.apply(masked, 'model')]) {
    expect(() => masks.restore(repeated, trusted)).toThrow('a model');
    expect(() => masks.restore(repeated, { untrusted: true, file: 'other' })).toThrow('a model');
    expect(masks.restore(repeated, { untrusted: true, file: 'postgres:16' })).toBe('postgres');
  }
  expect(masks.restore(masks.apply('postgres', 'model'), { untrusted: true })).toBe('postgres');
});

test("a secret that is a number, or spans lines, is no reason to change a value's form", () => {
  const use = (secret: string, stdout: string, parse: 'auto' | 'json' | 'lines') => () =>
    evaluate('pipe', {
      pipe: decodeOutput({ code: 0, stdout: masksOf(secret).apply(stdout, 'step'), stderr: '' }, parse),
    });
  expect(use('4711', '{"pin": 4711}', 'auto')).toThrow('secret PW');
  expect(use('4711', '4711', 'json')).toThrow('secret PW');
  expect(use('true', '[true]', 'auto')).toThrow('secret PW');
  expect(use('one\ntwo', 'one\ntwo', 'lines')).toThrow('secret PW');
  expect(use('4711', '{"pin": "4711"}', 'json')()).toHaveProperty('pin');
  const pipe = masksOf('4711').apply({ pin: 4711, size: 47110 }, 'step');
  expect([JSON.stringify(pipe).includes(':4711,'), pipe.size]).toEqual([false, 47110]);
  expect(() => evaluate('pipe.pin', { pipe })).toThrow('secret PW');
});

test('a cut never leaves a part of a secret', () => {
  expect([3, 9, 10].map((length) => masksOf('postgres').cut('a postgres b', length))).toEqual([
    'a ',
    'a ',
    'a postgres',
  ]);
});
