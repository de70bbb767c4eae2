import { rmSync } from 'node:fs';
import { beforeAll, beforeEach, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project();
});
beforeEach(() => {
  for (const name of ['log', 'ok', 'go']) rmSync(p.path(name), { force: true });
});

const note = (name: string, then = `echo ${name}`) => `  - shell: {command: "echo ${name} >> log; ${then}"}`;
const GATE = note('gate', 'test -e ok');

async function fails(definition: string, input?: object): Promise<string> {
  p.write({ 'main.yaml': definition });
  const { status, data } = await p.run({ file: 'main.yaml' }, input);
  expect(status).toBe('error');
  return data.run_id;
}
const retry = async (id: string, changes = {}): Promise<any> => (await p.qanat.retry(id, changes)).result();

test('a retry reuses what had finished, and runs the failed step and what follows', async () => {
  const id = await fails(pipeline([note('a'), note('a'), GATE, note('b')].join('\n')));
  p.write({ ok: '' });
  expect((await retry(id)).data.output).toBe('b\n');
  expect(p.lines('log')).toEqual(['a', 'a', 'gate', 'gate', 'b']);
});

test('effects are found again after the file was fixed and their paths have shifted', async () => {
  const count = note('n', 'wc -l < log');
  const id = await fails(pipeline([count, count, '  - transform: {value: pipe.missing}'].join('\n')));
  p.write({
    'main.yaml': pipeline(
      ['  - transform: {value: "null"}', count, count, '  - transform: {value: pipe * 10}'].join('\n'),
    ),
  });
  expect((await retry(id)).data.output).toBe(20);
  expect(p.lines('log')).toEqual(['n', 'n']);
});

test('a command that ran is reused when only the way of reading it was wrong', async () => {
  const step = (keys: string) => pipeline(`  - shell: {command: "echo x >> log; echo a; echo b; exit 1"${keys}}`);
  const id = await fails(step(''));
  p.write({ 'main.yaml': step(', ok_exit: [0, 1], parse: lines') });
  expect((await retry(id)).data.output).toEqual(['a', 'b']);
  expect(p.lines('log')).toEqual(['x']);
});

const each = (onError: string, items: string) => `  - for_each:
      items: [${items}]
      max_parallel: 1
      on_error: ${onError}
      do: {shell: {command: !expr "'echo ' + item + ' >> log; test ' + item + ' != bad || test -e ok; echo ' + item + '; test ' + item + ' != bad -o -e ok'", parse: text}}
      collect: {transform: {value: pipe}}`;

test('the finished items of a fan-out are reused, also when the list has changed', async () => {
  const id = await fails(pipeline(each('abort', 'a, b, bad, c')));
  p.write({ 'main.yaml': pipeline(each('abort', 'new, b, a, c')) });
  expect((await retry(id)).data.output).toEqual(['new', 'b', 'a', 'c']);
  expect(p.lines('log')).toEqual(['a', 'b', 'bad', 'new', 'c']);
});

test('a retry of a retry still has what the first run finished', async () => {
  const first = await fails(pipeline([note('a'), note('b'), GATE].join('\n')));
  p.write({ 'main.yaml': pipeline([note('a'), '  - fail: {message: oops}'].join('\n')) });
  const second = (await retry(first)).data.run_id;
  p.write({ 'main.yaml': pipeline([note('a'), note('b'), GATE].join('\n')), ok: '' });
  expect((await retry(second)).status).toBe('ok');
  expect(p.lines('log')).toEqual(['a', 'b', 'gate', 'gate']);
});

test('--from forks a run at a step, and `reuse: false` always runs again', async () => {
  const { data } = await p.run(pipeline([note('a'), note('b'), note('c')].join('\n')));
  await retry(data.run_id, { from: 'steps[1]' });
  expect(p.lines('log')).toEqual(['a', 'b', 'c', 'b', 'c']);

  const id = await fails(pipeline([note('x'), note('y').replace('"}', '", reuse: false}'), GATE].join('\n')));
  await retry(id);
  expect(p.lines('log').slice(5)).toEqual(['x', 'y', 'gate', 'y', 'gate']);
});

test('a --from or --set that names no step is refused', async () => {
  const id = await fails(pipeline(GATE));
  for (const changes of [{ from: 'steps[1]' }, { set: { 'steps[0].do[1]': 1 } }, { from: 'nothing' }]) {
    expect((await retry(id, changes)).data.error).toMatchObject({
      kind: 'invalid',
      message: expect.stringContaining('no step'),
    });
  }
  expect(p.lines('log')).toEqual(['gate']);
});

test('only the last of the attempts that a step made is reused', async () => {
  const flaky =
    '  - shell: {command: "echo t >> log; wc -l < log; test $(wc -l < log) -ge 2", retry: {attempts: 3, delay: 0}, output: n}';
  const id = await fails(pipeline([flaky, GATE].join('\n')));
  p.write({ ok: '' });
  expect((await retry(id)).data.named_stores.n).toBe(2);
  expect(p.lines('log')).toEqual(['t', 't', 'gate', 'gate']);
});

test('a cancelled run goes on where it stopped', async () => {
  const run = await p.start(pipeline([note('a', 'until [ -e go ]; do sleep 0.05; done'), note('b')].join('\n')));
  await until(() => p.has('log'));
  await run.cancel();
  p.write({ go: '' });
  expect((await run.result()).status).toBe('cancelled');
  expect((await retry(run.id)).status).toBe('ok');
  expect(p.lines('log')).toEqual(['a', 'b']);
});

test('a retry refuses to guess once a history has expired, until it is told where to start again', async () => {
  const order = { definition: pipeline(note('a')), reuse: { run: 'long-gone' } };
  const { data } = await p.run(order);
  expect(data.error).toMatchObject({ kind: 'in_doubt', message: expect.stringContaining('long-gone has expired') });
  expect(p.has('log')).toBe(false);
  expect(await p.output({ ...order, reuse: { run: 'long-gone', from: 'steps[0]' } })).toBe('a\n');
});
