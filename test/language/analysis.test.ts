import { expect, test } from '@jest/globals';
import { calleesOf, isInstant, secretsNamed, spawnRange, storesRead } from '../../src/dsl/analysis/plan-facts.ts';
import { parse } from '../../src/dsl/index.ts';
import { pipeline } from './folder.ts';

const AGENT = '{agent: {prompt: Hi}}';
const COLLECT = 'collect: {transform: {value: pipe}}';
const stepOf = (step: string) => parse(pipeline('main', step)).steps[0]!;
const pipelines = {
  sum: parse(pipeline('sum', 'transform: {value: 1}')),
  two: parse(pipeline('two', AGENT, 'call: {pipeline: sum}', AGENT)),
  tidy: parse(`${pipeline('tidy', 'transform: {value: 1}')}finally: [{shell: {command: x, env: {A: !secret KEY}}}]`),
};

test.each([
  ['call: {pipeline: two}', 2, 2],
  ['call: {pipeline: two, if: ctx.go}', 0, 2],
  ['match: {on: pipe, cases: {a: {pipeline: two}}, default: {pipeline: sum}}', 0, 2],
  [`for_each: {items: [1, 2], on_error: retry(2), do: ${AGENT}, collect: ${AGENT}}`, 3, 7],
  [`for_each: {items: [1, 2], on_error: continue, do: {call: {pipeline: two}}, ${COLLECT}}`, 2, 4],
  [`for_each: {on_error: abort, do: ${AGENT}, ${COLLECT}}`, 0, Infinity],
  [`for_each: {on_error: abort, do: {call: {pipeline: sum}}, ${COLLECT}}`, 0, 0],
  [`fold: {items: [1, 2, 3], init: 0, until: acc, do: ${AGENT}, output: a}`, 1, 3],
  [`fold: {max_items: 5, init: 0, do: ${AGENT}, output: a}`, 0, 5],
])('%s starts from %d to %d agent steps', (step, min, max) => {
  expect(spawnRange(stepOf(step), pipelines)).toEqual({ min, max });
});

test('a call is pure only if all that it reaches is, clean-up included', () => {
  const purity = ['sum', 'two', 'tidy'].map((name) => isInstant(stepOf(`call: {pipeline: ${name}}`), pipelines));
  expect(purity).toEqual([true, false, false]);
});

test('the stores that a step reads are found in every place that can read one', () => {
  const step = stepOf(`steps:
    - shell: {command: !expr "'x ' + a", stdin: !expr ctx.b, cwd: !expr c.d, env: {E: !expr "get(ctx, 'e.x')"}, if: f}
    - agent: {prompt: "{ctx.g}"}
    - match: {on: "map(h, x -> x)", cases: {a: {pipeline: sum, pass: [i]}}, default: {pipeline: sum, pass: {z: j}}}`);
  expect([...storesRead(step)].sort().join('')).toBe('abcefghij');
  expect(storesRead(stepOf('transform: {value: keys(ctx)}'))).toBe('all');
});

test('callees and secrets are found at any depth', () => {
  expect(Object.keys(calleesOf([stepOf('steps: [{call: {pipeline: two}}]')], pipelines))).toEqual(['two', 'sum']);
  expect(secretsNamed({ entry: 'tidy', pipelines })).toEqual(['KEY']);
});
