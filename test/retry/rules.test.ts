import { appendFileSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
let fake: FakeModel;
const config = (model = 'small', instructions = 'Be brief.', price = 1) => `
models: {default: {provider: openai-compatible, base_url: "${fake.url}", model: ${model}, price: {input: ${price}, output: 1}}}
identities: {default: {instructions: ${instructions}}}`;

beforeAll(async () => {
  fake = await startFakeModel();
  p = await project();
});
beforeEach(() => {
  fake.script();
  p.write({ 'qanat.yaml': config() });
  for (const name of ['log', 'ok', 'rows', 'report']) rmSync(p.path(name), { force: true });
});
afterAll(() => fake.close());

const write = (name: string, more = '') => `  - shell: {command: "echo ${name} >> log"${more}}`;
const GATE = '  - shell: {command: test -e ok}';
const save = (...steps: string[]) => p.write({ 'main.yaml': pipeline(steps.join('\n')) });
const fix = () => p.write({ ok: '' });
async function first(...steps: string[]): Promise<string> {
  save(...steps);
  return (await p.run({ file: 'main.yaml' })).data.run_id;
}
const retry = async (id: string, changes = {}): Promise<any> => (await p.qanat.retry(id, changes)).result();
const each = (over: string, command: string, onError = 'abort') => `  - for_each:
      over: ${over}
      max_parallel: 1
      on_error: ${onError}
      do: {shell: {command: !expr "${command}", parse: text}}
      collect: {transform: {value: pipe}}`;
/** A file's time must not fall within the effect that ended just before. */
const edit = (name: string, text: string) => sleep(30).then(() => appendFileSync(p.path(name), text));

describe('a chain', () => {
  test('has one run.id, run.dir, $TMPDIR and idempotency key', async () => {
    const id = await first(
      `  - shell: {command: !expr "'echo ' + run.id + ' > ' + run.dir + '/id; echo kept > $TMPDIR/file; echo paid >> log'"}`,
      '  - shell: {command: "echo $QANAT_IDEMPOTENCY_KEY >> rows; test -e ok"}',
      `  - shell: {command: !expr "'cat $TMPDIR/file ' + run.dir + '/id; echo ' + run.id", parse: lines}`,
    );
    await retry(id);
    await retry(id, { from: 'steps[1]' });
    fix();
    expect((await retry(id)).data).toMatchObject({ output: ['kept', id, id], reused: 1 });
    expect(p.lines('log')).toEqual(['paid']);
    const [a, b, c, d] = p.lines('rows');
    expect([a === b, b === c, c === d]).toEqual([true, false, true]);
  });

  test('goes on from its latest run, whichever id is given, and only one retry at a time', async () => {
    const id = await first(write('a'), GATE, '  - ask: {prompt: Go?}', write('b'));
    fix();
    const both = await Promise.all([p.qanat.retry(id), p.qanat.retry(id)].map((run) => run.catch(() => undefined)));
    await until(async () => (await (await p.qanat.latest(id)).status()).status === 'waiting');
    await expect(p.qanat.retry(id)).rejects.toThrow('still open');
    expect((await p.cli(['answer', id, 'yes'])).code).toBe(0);
    const results = await Promise.all(both.map((run) => run?.result()));
    expect(results.filter((result) => result?.status === 'ok')).toHaveLength(1);
    expect((await retry(id)).data.reused).toBe(4);
    expect(p.lines('log')).toEqual(['a', 'b']);
  });

  test('loses its files when it ends well, so a later --from that may need them is stale', async () => {
    const id = await first('  - shell: {command: "echo 1 > $TMPDIR/n"}', '  - shell: {command: "cat $TMPDIR/n"}');
    expect((await retry(id, { from: 'steps[1]' })).data.error).toMatchObject({ kind: 'stale', step: 'steps[0]' });
    expect((await retry(id, { from: 'steps[0]' })).data.output).toBe(1);
  });

  test('remembers a --from that it has not carried out yet', async () => {
    const id = await first(write('a'), '  - fail: {if: "false", message: no}', write('b'));
    save(write('a'), '  - fail: {message: no}', write('b'));
    await retry(id, { from: 'steps[1]' });
    save(write('a'), '  - fail: {if: "false", message: no}', write('b'));
    expect((await retry(id)).status).toBe('ok');
    expect(p.lines('log')).toEqual(['a', 'b', 'b']);
  });
});

describe('a finished write that is out of date', () => {
  test.each([
    ['was edited', [write('a'), write('B'), write('c'), GATE], 'steps[1]', ['B', 'c']],
    ['follows a new change', [write('a'), write('new'), write('b'), write('c'), GATE], 'steps[2]', ['new', 'b', 'c']],
  ])('because it %s stops the retry before anything runs', async (_, edited, step, again) => {
    const id = await first(write('a'), write('b'), write('c'), GATE);
    save(...edited);
    fix();
    const { stderr, code } = await p.cli(['retry', id]);
    expect([code, p.lines('log')]).toEqual([1, ['a', 'b', 'c']]);
    expect(stderr).toContain(`${step} failed (stale)`);
    const [, run, from] = /qanat retry (\S+) --from '(.*)'/.exec(stderr)!;
    expect((await p.cli(['retry', run, '--from', from])).code).toBe(0);
    expect(p.lines('log').slice(3)).toEqual(again);
  });

  test('is kept with --keep, and what follows it stays valid', async () => {
    const id = await first(write('a', ', output: a'), write('b'), GATE);
    save(write('A', ', output: a'), write('b'), GATE);
    expect((await retry(id, { keep: ['a'] })).data.error.step).toBe('steps[2]');
    fix();
    expect((await retry(id)).status).toBe('ok');
    expect(p.lines('log')).toEqual(['a', 'b']);
  });

  test('just runs again if it is idempotent, and then makes the next write stale', async () => {
    const id = await first(write('a', ', idempotent: true'), GATE);
    save(write('A', ', idempotent: true'), GATE, write('b'), '  - fail: {message: later}');
    fix();
    await retry(id);
    save(write('a', ', idempotent: true'), GATE, write('b'));
    expect((await retry(id)).data.error.kind).toBe('stale');
    expect((await retry(id, { keep: ['all'] })).status).toBe('ok');
    expect(p.lines('log')).toEqual(['a', 'A', 'b', 'a']);
  });

  test('--dry-run shows it, and runs nothing', async () => {
    const id = await first(write('a'), write('b'), GATE);
    save(write('a'), write('B'), GATE);
    const { data } = JSON.parse((await p.cli(['retry', id, '--dry-run', '--json'])).stdout);
    expect(data.steps.map(({ action }: any) => action)).toEqual(['reuse', 'stale', 'run']);
    expect([data.refusal.kind, p.lines('log')]).toEqual(['stale', ['a', 'b']]);
  });
});

describe('finally', () => {
  const cleanUp = (more = '') => `finally:\n${write('rollback', more)}`;

  test('makes the work stale if it made a change after the failure, and does not run for the refusal', async () => {
    const id = await first(write('mkdir', ', idempotent: true'), write('deploy'), GATE, cleanUp());
    fix();
    const { error } = (await retry(id)).data;
    expect(error).toMatchObject({ kind: 'stale', step: 'steps[1]', stale: { from: 'steps[0]' } });
    expect((await retry(id, { from: error.stale.from })).status).toBe('ok');
    expect(p.lines('log')).toEqual(['mkdir', 'deploy', 'rollback', 'mkdir', 'deploy', 'rollback']);
  });

  test('does not if its step says undoes: false, even if that was added later', async () => {
    const id = await first(write('deploy'), GATE, cleanUp());
    save(write('deploy'), GATE, cleanUp(', undoes: false'));
    fix();
    expect((await retry(id)).status).toBe('ok');
    expect(p.lines('log')).toEqual(['deploy', 'rollback', 'rollback']);
  });

  test("of a callee that succeeded runs again, and leaves the caller's later steps valid", async () => {
    p.write({ 'callee.yaml': `pipeline: callee\nsteps:\n${write('inner')}\n${cleanUp()}` });
    const id = await first('  - call: {pipeline: callee}', write('after'), GATE);
    fix();
    expect((await retry(id)).status).toBe('ok');
    expect(p.lines('log')).toEqual(['inner', 'rollback', 'after', 'rollback']);
  });
});

test('after a no, what the person saw is stale, and an agent before it keeps its edits', async () => {
  fake.script({ calls: [{ name: 'file__write', args: { path: 'rows', content: 'agent\n' } }] }, 'Done.');
  save(
    '  - agent: {prompt: Edit, capabilities: {tools: [file__write]}}',
    '  - shell: {command: cat rows, parse: text, untrusted: true}',
    '  - ask: {prompt: "{pipe}"}',
  );
  const run = await p.start({ file: 'main.yaml' });
  await until(async () => (await run.questions()).length);
  await run.answer('no');
  await run.result();
  await edit('rows', 'person\n');
  const { error } = (await retry(run.id)).data;
  expect(error.kind).toBe('stale');
  expect(error.stale.from).toBe('steps[1]');
  const again = await p.qanat.retry(run.id, { from: error.stale.from });
  expect((await until(async () => (await again.questions())[0])).prompt).toBe('agent\nperson');
  expect(fake.requests).toHaveLength(2);
  await again.cancel();
});

test.each([
  ['its model', () => config('large'), 2],
  ['its instructions', () => config('small', 'Be kind.'), 2],
  ['only its price', () => config('small', 'Be brief.', 9), 1],
])('a model is called again if %s changed, and never for a change before it', async (_, changed, calls) => {
  const id = await first('  - agent: {prompt: Hello}', GATE);
  save(write('new'), '  - agent: {prompt: Hello}', GATE);
  p.write({ 'qanat.yaml': changed(), ok: '' });
  expect((await retry(id)).status).toBe('ok');
  expect(fake.requests).toHaveLength(calls);
});

describe('files', () => {
  const READ = [
    '  - tool: {name: file__read, args: {path: rows}}',
    `  - transform: {value: "split(trim(pipe.content), ' ')"}`,
  ];
  const SEND = each('pipe', "'echo ' + item + ' | tee -a log'");

  test('rows that were added to a file are the only ones that are done', async () => {
    p.write({ rows: 'a b' });
    await sleep(30);
    const id = await first(...READ, SEND);
    await edit('rows', ' c');
    expect((await retry(id)).data.output).toEqual(['a', 'b', 'c']);
    expect(p.lines('log')).toEqual(['a', 'b', 'c']);
  });

  test('a file that the run changed is not read again, and is stale if someone else changed it too', async () => {
    p.write({ rows: 'a' });
    const id = await first(...READ, SEND, '  - shell: {command: "printf done > rows"}', GATE);
    expect((await retry(id)).data).toMatchObject({ error: { step: 'steps[4]' }, reused: 3 });
    await edit('rows', ' b');
    expect((await retry(id)).data.error).toMatchObject({ kind: 'stale', step: 'steps[0]' });
    expect(p.lines('log')).toEqual(['a']);
  });

  test('a pipeline that empties its inbox does not find it empty', async () => {
    p.write({ 'inbox/a': '', 'inbox/b': '' });
    const glob = '  - tool: {name: file__glob, args: {pattern: "inbox/*"}}';
    const id = await first(glob, each('pipe.matches', "'rm -v ' + item + ' | wc -l'"), GATE);
    fix();
    expect((await retry(id)).data.reused).toBe(3);
  });
});

describe('dropped items', () => {
  const SOME = each(
    '"[1, 2, 3]"',
    "'test -e ok -o ' + str(item) + ' = 1 && echo ' + str(item) + ' | tee -a log'",
    'continue',
  );

  test('are tried again after a run that ended ok, and then the report', async () => {
    const id = await first(
      SOME,
      `  - tool: {name: file__write, args: {path: report, content: !expr "join(pipe, ' ')"}}`,
    );
    fix();
    expect((await retry(id)).data.dropped).toEqual([]);
    expect([p.lines('log'), p.read('report')]).toEqual([['1', '2', '3'], '1 2 3']);
  });

  test('make a later write stale, and the advice runs every item of a later loop', async () => {
    const id = await first(SOME, each('"[7, 8]"', "'echo ' + str(item) + ' >> log'"));
    fix();
    const { run_id, error } = (await retry(id)).data;
    expect(error).toMatchObject({ kind: 'stale', stale: { from: 'steps[1].do[*]' } });
    expect((await retry(run_id, { from: error.stale.from })).status).toBe('ok');
    expect(p.lines('log')).toEqual(['1', '7', '8', '2', '3', '7', '8']);
  });
});

test('a failure that a graph went on from stays as it was', async () => {
  const id = await first(
    `  - graph:
      nodes:
        try: {do: {shell: {command: "echo try >> log; test -e ok"}}, continue_on_fail: true}
        next: {needs: [try], do: {shell: {command: echo next >> log}}}`,
    GATE,
  );
  fix();
  expect((await retry(id)).status).toBe('ok');
  expect(p.lines('log')).toEqual(['try', 'next']);
});
