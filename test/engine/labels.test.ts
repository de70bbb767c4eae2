import { beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { couldRender } from '../../src/dsl/template.ts';
import { pipeline, project, type TestProject } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project();
});

const loop = (body: string, onError = 'continue') =>
  pipeline(`  - for_each:
      items: [{name: ana}, {name: bo}, {id: 3}]
      max_parallel: 1
      on_error: ${onError}
      do: ${body}
      collect: {transform: {value: pipe}}`);
const labelsOf = async (id: string) =>
  (await (await p.qanat.handle(id)).steps())
    .filter(({ step }) => step.endsWith(']') && step.includes('.do'))
    .map(({ label }) => label);

test.each([
  ['with effects', "{shell: {command: 'false', label: 'Mail {item.name}'}}"],
  ['of a bare transform', "{transform: {value: '1 / 0', label: 'Mail {item.name}'}}"],
  ['without effects', "{fail: {message: No, label: 'Mail {item.name}'}}"],
])('a label names the items of a loop %s, and stays as written where it cannot be filled in', async (_, body) => {
  const { data } = await p.run(loop(body));
  const labels = ['Mail ana', 'Mail bo', 'Mail {item.name}'];
  expect(data.dropped.map(({ label }: any) => label)).toEqual(labels);
  expect(await labelsOf(data.run_id)).toEqual(labels);
});

test('an item without a label is named by the start of its value, also in the error of a step inside it', async () => {
  const { data } = await p.run(loop("{steps: [{shell: {command: 'false'}}]}", 'abort'));
  expect(data.error).toMatchObject({ step: 'steps[0].do[0].steps[0]', label: '{"name":"ana"}' });
});

test('a label that reads a store which nothing sets is refused', async () => {
  const { data } = await p.run(pipeline("  - transform: {value: '1', label: 'For {ctx.nobody}'}"));
  expect(data.error).toMatchObject({ kind: 'invalid', message: expect.stringContaining('nobody') });
});

test('--from and --set take a label as it was filled in', async () => {
  const { data } = await p.run(
    pipeline(`  - for_each:
      items: [a, b]
      on_error: abort
      do: {shell: {command: !expr "'echo ' + item + ' | tee -a sent'", parse: text, label: 'Send {item}'}}
      collect: {transform: {value: pipe}}`),
  );
  await (await p.qanat.retry(data.run_id, { from: 'Send b' })).result();
  expect(p.lines('sent').sort()).toEqual(['a', 'b', 'b']);
  const set = await p.qanat.retry(data.run_id, { set: { 'Send a': 'given' } });
  expect((await set.result()).data.output).toEqual(['given', 'b']);
});

test('a template could render exactly the texts that its pieces allow', () => {
  const piece = fc.stringMatching(/^[ab]{0,3}$/);
  fc.assert(
    fc.property(fc.array(piece, { minLength: 1, maxLength: 4 }), fc.stringMatching(/^[ab]{0,8}$/), (pieces, text) => {
      expect(couldRender(pieces.join('{item}'), text)).toBe(new RegExp(`^${pieces.join('.*')}$`).test(text));
    }),
    { seed: 3, numRuns: 1000 },
  );
});
