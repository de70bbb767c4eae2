import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseDuration } from '../../src/common/duration.ts';
import type { Json } from '../../src/common/json.ts';
import { parseJson } from '../../src/common/parse-json.ts';
import { clip, didYouMean, nearest, preview } from '../../src/common/text.ts';
import { decodeOutput } from '../../src/dsl/command/output.ts';
import { compile, evaluate } from '../../src/dsl/expression/compile.ts';
import type { ParseMode } from '../../src/dsl/plan.ts';
import { readData } from '../../src/dsl/yaml/documents.ts';

describe('JSON', () => {
  test('an integer too long for a double becomes its digits, whatever strings stand around it', () => {
    const text = fc.string({ unit: fc.constantFrom('"', '\\', ' ', ':', '12345678901234567890') });
    fc.assert(
      fc.property(text, fc.bigInt({ min: -(2n ** 56n), max: 2n ** 56n }), (s, n) => {
        const json = `{${JSON.stringify(s)}: [${n}, ${JSON.stringify(s)}, 99999999999999999999]}`;
        const kept = Number.isSafeInteger(Number(n)) ? Number(n) : String(n);
        expect(parseJson(json)).toEqual({ [s]: [kept, s, '99999999999999999999'] });
      }),
      { seed: 7, numRuns: 300 },
    );
  });

  test('a double stays a number, however a program writes it', () => {
    fc.assert(
      fc.property(fc.double({ noNaN: true, noDefaultInfinity: true }), (n) => {
        fc.pre(n !== 0);
        expect(parseJson(`[${n.toExponential()}, ${n.toExponential(16)}]`)).toEqual([n, n]);
      }),
      { seed: 7, numRuns: 300 },
    );
    expect(parseJson('[10000000000000000000.0, 1e21, 0.000000000000000000, 2.50]')).toEqual([1e19, 1e21, 0, 2.5]);
  });

  test.each(['1204.123456789012345678', '-0.100000000000000005', '9007199254740993.0', '1e-400'])(
    'the decimal %s keeps its digits, in JSON, YAML and parse_json',
    (digits) => {
      expect(parseJson(`{"a": ${digits}}`)).toEqual({ a: digits });
      expect(readData(`a: ${digits}`, 'input')).toEqual({ a: digits });
      expect(evaluate('parse_json(pipe)', { pipe: `[${digits}]` })).toEqual([digits]);
    },
  );

  test('a run of format 1 decodes numbers as it did', () => {
    const env = { ctx: {}, pipe: '[0.12345678901234567890]', meter: { work: 0 }, config: { context: {} } };
    expect(compile('parse_json(pipe)')(env)).toEqual([0.12345678901234568]);
    expect(decodeOutput({ code: 0, stdout: '2.10\n', stderr: '' }, 'auto', { roundsNumbers: true })).toBe(2.1);
  });

  test('__proto__ is an ordinary key', () => {
    expect(Object.keys(parseJson('{"__proto__": {"a": 1}}') as object)).toEqual(['__proto__']);
  });

  test.each(['[1e999]', 'NaN', '{12345678901234567890: 1}', ''])('%j is refused', (text) => {
    expect(() => parseJson(text)).toThrow(expect.objectContaining({ kind: 'invalid' }));
  });

  test('too deep a value is refused by name', () => {
    expect(() => parseJson('['.repeat(100_000) + ']'.repeat(100_000))).toThrow(/deeper than the limit of 500/);
  });
});

describe("a command's output", () => {
  test.each<[ParseMode, string, Json]>([
    ['auto', '\ufeff{"a": 1}\r\n', { a: 1 }],
    ['auto', '  42\n', 42],
    ['auto', '1e999\n', '1e999\n'],
    ['auto', '007\n', '007\n'],
    ['auto', '2.10\n', '2.10\n'],
    ['auto', '4821e07\n', '4821e07\n'],
    ['auto', '-0', '-0'],
    ['auto', '-2.5\n', -2.5],
    ['auto', '[2.10]', [2.1]],
    ['json', '2.10\n', 2.1],
    ['auto', '', ''],
    ['text', '42\n\n', '42\n'],
    ['text', 'a\r\n', 'a'],
    ['lines', '\ufeffa\r\n\r\nb\r\n', ['a', '', 'b']],
    ['lines', '', []],
    ['json', 'null', null],
    ['full', '1\n', { code: 3, stdout: '1\n', stderr: 'oh' }],
  ])('under parse: %s, %j is %j', (mode, stdout, result) => {
    expect(decodeOutput({ code: 3, stdout, stderr: 'oh' }, mode)).toEqual(result);
  });

  test('parse: json fails the command that wrote something else', () => {
    const failure = { kind: 'shell', message: expect.stringContaining('the command wrote "done\\n"') };
    expect(() => decodeOutput({ code: 0, stdout: 'done\n', stderr: '' }, 'json')).toThrow(
      expect.objectContaining(failure),
    );
  });
});

test('a duration is seconds, or a number with a unit', () => {
  const good = [1.5, '30', '300ms', '90s', '15m', '2h', '1d', 0];
  expect(good.map(parseDuration)).toEqual([1500, 30_000, 300, 90_000, 900_000, 7_200_000, 86_400_000, 0]);
  expect([-1, '', 'soon', '5w', true, null, [1], Number.NaN].flatMap((bad) => parseDuration(bad) ?? [])).toEqual([]);
});

test('only a near name is suggested', () => {
  expect(nearest('tiemout', ['timeout', 'output'])).toEqual(['timeout']);
  expect(nearest('x', ['y', 'X'])).toEqual(['X']);
  expect(didYouMean('colour', ['command', 'collect'])).toBe('');
});

test('a preview is the start of the JSON, even of a value too large to write', () => {
  fc.assert(
    fc.property(fc.jsonValue(), fc.integer({ min: 1, max: 60 }), (value, max) => {
      expect(preview(value as Json, max)).toBe(clip(JSON.stringify(value), max));
    }),
    { seed: 7 },
  );
  const bomb = Array.from({ length: 60 }).reduce<Json>((inner) => [inner, inner], 1);
  expect(preview(bomb, 70)).toHaveLength(70);
  expect(clip('a🌊b', 3)).toBe('a…');
});
