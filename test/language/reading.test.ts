import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { evaluate, parse } from '../../src/dsl/index.ts';
import { readData } from '../../src/dsl/yaml/documents.ts';
import { mistakesIn, pipeline, pointedAt } from './folder.ts';

const stepOf = (step: string): any => parse(pipeline('main', step)).steps[0];
const messagesOf = (text: string) => mistakesIn(text).map(({ message }) => message);
const SEEDED = { seed: 7, numRuns: 200 };

describe('the plan', () => {
  test('has its defaults filled in, and is plain JSON', () => {
    const plan = parse(pipeline('main', 'shell: {command: ls, retry: {attempts: 3}}', 'ask: {prompt: Go?}'));
    expect(plan).toStrictEqual({
      name: 'main',
      description: '',
      file: '<definition>',
      steps: [
        {
          kind: 'shell',
          at: { line: 3, column: 5 },
          command: { value: 'ls' },
          parse: 'auto',
          timeoutMs: 60_000,
          retry: { attempts: 3, delayMs: 1000, backoff: 'exponential' },
        },
        { kind: 'ask', at: { line: 4, column: 5 }, prompt: 'Go?', timeoutMs: 86_400_000 },
      ],
    });
  });

  test("gives a pipeline's strict to each command that does not opt out, the tool named shell included", () => {
    const steps = ['shell: {command: a}', 'shell: {command: b, strict: false}'];
    const text = pipeline('main', ...steps, 'tool: {name: shell, args: {command: !expr ctx.c, timeout: 2m}}');
    const [plain, lax, tool]: any[] = parse(`strict: true\n${text}`).steps;
    expect([plain.strict, lax.strict]).toEqual([true, undefined]);
    expect(tool).toMatchObject({ kind: 'shell', command: { expr: 'ctx.c' }, timeoutMs: 120_000, strict: true });
  });

  test('keeps text as it was written', () => {
    expect(stepOf('shell: {command: true, env: {V: 1.10, N: 007, T: !secret TOKEN}}')).toMatchObject({
      command: { value: 'true' },
      env: { V: { value: '1.10' }, N: { value: '007' }, T: { secret: 'TOKEN' } },
    });
    expect(stepOf('ask: {prompt: Which?, choices: [1.10, no, True], timeout: never}')).toEqual(
      expect.objectContaining({ choices: ['1.10', 'no', 'True'] }),
    );
  });

  test.each([
    ['0x10', 16],
    ['-1.5e30', -1.5e30],
    ['True', true],
    ['~', null],
    ['12345678901234567890', '12345678901234567890'],
  ])('takes the YAML scalar %s for itself where an expression is expected', (scalar, value) => {
    expect(evaluate(stepOf(`transform: {value: ${scalar}}`).value)).toBe(value);
  });

  test('takes if and output from beside a sequence', () => {
    expect(stepOf('{steps: [{transform: {value: 1}}], if: ctx.go, output: a}')).toMatchObject({
      kind: 'steps',
      if: 'ctx.go',
      output: 'a',
    });
  });

  test('lets a written key beat a merged one, and an earlier merge a later one', () => {
    const text = 'a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b], __proto__: 3}';
    expect(JSON.stringify((readData(text, 'in.yaml') as any).c)).toBe('{"x":0,"y":1,"z":2,"__proto__":3}');
  });
});

describe('limits', () => {
  const nested = (depth: number) => `${'{steps: ['.repeat(depth)}{transform: {value: 1}}${']}'.repeat(depth)}`;

  test('thousands of honest aliases and keys work', () => {
    expect(parse(pipeline('main', '&a {transform: {value: 1}}', ...Array(3000).fill('*a'))).steps).toHaveLength(3001);
    const keys = Array.from({ length: 20_000 }, (_, index) => `k${index}: ${index}`);
    expect(Object.keys(readData(keys.join('\n'), 'in.yaml') as object)).toHaveLength(20_000);
  });

  test('aliases that multiply are refused by the size limit', () => {
    const levels = Array.from({ length: 40 }, (_, n) => `l${n + 1}: &l${n + 1} [*l${n}, *l${n}]`);
    const bomb = `l0: &l0 [a]\n${levels.join('\n')}`;
    expect(messagesOf(bomb)).toEqual([expect.stringMatching(/aliases expanded.*limit of 1 MiB/)]);
    expect(() => readData(bomb, 'in.yaml')).toThrow(/limit of 64 MiB/);
  });

  test('schemas that multiply are refused by a size limit', () => {
    const ref = (n: number) => `{type: ref, schema: S${n}}`;
    const levels = Array.from({ length: 40 }, (_, n) => `schema: S${n + 1}\nfields: {a: ${ref(n)}, b: ${ref(n)}}`);
    const text = ['schema: S0\nfields: {a: {type: bool}}', ...levels, pipeline('main', nested(0))].join('\n---\n');
    expect(messagesOf(text)[0]).toMatch(/size limit/);
  });

  test('steps nest 100 deep and no deeper', () => {
    expect(messagesOf(pipeline('main', nested(100)))).toEqual([]);
    expect(messagesOf(pipeline('main', nested(101)))).toEqual(['Steps are over the nesting limit of 100.']);
  });

  test.each(['[', '{a: ', '- ', '? '])('endless nesting with %j is refused by name', (opener) => {
    expect(messagesOf(opener.repeat(100_000))).toEqual([expect.stringContaining('nesting limit')]);
  });

  test('an alias inside its own anchor is refused', () => {
    expect(messagesOf(pipeline('main', '&a {steps: [*a]}'))).toEqual([expect.stringContaining('No anchor &a')]);
  });

  test('a file is measured in bytes', () => {
    expect(messagesOf(`# ${'水'.repeat(400_000)}`)).toEqual(['The file is over the size limit of 1 MiB.']);
  });
});

describe('properties', () => {
  const SAMPLE = `schema: S
fields: {a: {type: list, of: {type: enum, values: [x]}}}
---
pipeline: main
inputs: {n: {type: number, default: 1}}
steps:
  - shell: &s {command: !expr "'echo ' + str(n)", schema: S, output: r}
  - for_each:
      over: r.a
      on_error: retry(2)
      do: {agent: {prompt: "See {item}"}}
      collect: {shell: {<<: *s, retry: {attempts: 2}}}
  - match: {on: n, cases: {1: {pipeline: other, pass: [r]}}}
`;

  test('data written as YAML reads back the same', () => {
    const isExact = (_: string, value: unknown) =>
      typeof value === 'number' && Math.abs(value) > 2 ** 53 ? 0 : value === '<<' ? '' : value;
    fc.assert(
      fc.property(fc.jsonValue(), (any) => {
        const value = JSON.parse(JSON.stringify(any, isExact));
        expect(readData(stringify(value), 'in.yaml')).toEqual(value);
      }),
      SEEDED,
    );
  });

  test('a damaged file gives a plan or positioned mistakes, the same with a byte order mark and CRLF', () => {
    const junk = fc.string({ unit: fc.constantFrom(...' \n\t:-{}[]!&*"\'#,|>?%a1\\'), maxLength: 3 });
    fc.assert(
      fc.property(fc.nat(SAMPLE.length), fc.nat(12), junk, (at, cut, inserted) => {
        const text = SAMPLE.slice(0, at) + inserted + SAMPLE.slice(at + cut);
        const found = mistakesIn(text);
        for (const { line, source } of found) expect(source).toBe(text.split('\n')[line - 1]);
        expect(mistakesIn(`\uFEFF${text.replaceAll('\n', '\r\n')}`)).toEqual(found);
      }),
      { ...SEEDED, numRuns: 500 },
    );
  });

  test('the caret is on the wrong name in a prompt, however the prompt is quoted and folded', () => {
    const words = fc.string({ unit: fc.constantFrom(...'ab  \n\t"\'#:é水😀\u0007'), maxLength: 60 });
    const style = fc.constantFrom('PLAIN', 'QUOTE_SINGLE', 'QUOTE_DOUBLE', 'BLOCK_LITERAL', 'BLOCK_FOLDED' as const);
    fc.assert(
      fc.property(words, words, style, (before, after, defaultStringType) => {
        const document = { pipeline: 'main', steps: [{ agent: { prompt: `x${before} {item} ${after}x` } }] };
        const text = stringify(document, { defaultStringType, defaultKeyType: 'PLAIN', lineWidth: 30 });
        expect(mistakesIn(text).map(pointedAt)).toEqual([expect.stringMatching(/^item/)]);
      }),
      SEEDED,
    );
  });
});
