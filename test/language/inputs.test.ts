import { expect, test } from '@jest/globals';
import { planRequest } from '../../src/project/pipelines/plan-request.ts';
import type { RunRequest } from '../../src/protocol/request.ts';
import { folderWith, mistakesIn, pipeline, refusal } from './folder.ts';

const STEP = 'transform: {value: ctx}';
const { project } = folderWith({
  'pipelines/free.yaml': pipeline('free', STEP),
  'pipelines/typed.yaml': `inputs:
  name: {type: string}
  count: {type: number, default: 2}
  dry: {type: bool, required: false}
  level: {type: enum, values: [1, high], required: false}
  tags: {type: list, of: {type: string}, required: false}
${pipeline('typed', STEP)}`,
});

const inputOf = async (order: RunRequest) => (await planRequest(project, { pipeline: 'typed', ...order })).input;

test('typed text takes the declared type, and wins over the input', async () => {
  const input_text = { name: '007', count: '3\n', dry: 'false', level: '1', tags: '[a, "b c"]' };
  expect(await inputOf({ input: { count: 9 }, input_text })).toEqual({
    name: '007',
    count: 3,
    dry: false,
    level: 1,
    tags: ['a', 'b c'],
  });
});

test('without inputs, typed text stays text', async () => {
  expect(await inputOf({ pipeline: 'free', input_text: { n: '3' } })).toEqual({ n: '3' });
});

test('defaults are filled in, and what a payload has beyond the declared inputs is kept', async () => {
  expect(await inputOf({ input: { name: 'a', sender: 1 } })).toEqual({ name: 'a', count: 2, sender: 1 });
});

test('a missing, a wrong and a mistyped input are refused together', async () => {
  const { kind, message } = await refusal(inputOf({ input_text: { nmae: 'a', count: '1,5' } }));
  expect(kind).toBe('invalid');
  expect(message.split('\n')).toEqual([
    "pipelines/typed.yaml:1:1: There is no input 'nmae'. Did you mean 'name'?",
    expect.stringMatching(/^pipelines\/typed.yaml:2:3: The input 'name' is missing/),
    expect.stringMatching(/^pipelines\/typed.yaml:3:3: .*count: expected a number.*1,5/),
  ]);
});

test('a default must fit its type', () => {
  expect(mistakesIn(`inputs: {n: {type: number, default: many}}\n${pipeline('main', STEP)}`)).toMatchObject([
    { line: 1, column: 37 },
  ]);
});
