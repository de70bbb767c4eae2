import { beforeAll, expect, test } from '@jest/globals';
import type { Run } from '../../src/client/run.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({
    'pipelines/guarded.yaml': 'pipeline: guarded\nconcurrency: {key: own}\nsteps: [{transform: {value: 1}}]',
  });
});

/** A command that logs its start and its end, and runs until a file lets it go. */
const held = (log: string, name: string) =>
  `command: 'echo ${name} >> ${log}; until test -e ${log}.go; do sleep 0.05; done; echo /${name} >> ${log}'`;
const waitsOf = async (run: Run) => ((await run.status()).data as any).waits;
const waiting = (run: Run) => until(async () => (await waitsOf(run))?.find(({ holders }: any) => holders?.length > 0));
const terminate = async (id: string) => (await p.temporal()).workflow.getHandle(id).terminate();
const statusOf = async (run: Run) => (await run.result()).status;

test.concurrent('runs go one at a time in order of arrival, through undo and finally, and say who holds the lock', async () => {
  const start = (name: string) =>
    p.start(
      `pipeline: ordered
concurrency: {key: !expr "'deploy-' + ctx.target"}
timeout: 1h
steps:
  - shell: {${held('order', name)}, undo: {shell: {command: echo undo ${name} >> order}}}
  - fail: {message: stop}
finally: [{shell: {command: echo finally ${name} >> order}}]`,
      { target: 'prod' },
    );
  const runs = [await start('a')];
  await until(() => p.has('order'));
  for (const name of ['b', 'c', 'd']) runs.push(await start(name));
  for (const run of runs.slice(1))
    expect(await waiting(run)).toMatchObject({ lock: 'deploy-prod', holders: [runs[0]!.id] });
  const said = `waits for the lock deploy-prod, held by ${runs[0]!.id}`;
  await until(async () => (await p.cli(['status', runs[1]!.id])).stdout.includes(`The run ${said}`));
  const { stdout } = await p.cli(['runs', '--pipeline', 'ordered', '--since', '1h']);
  expect([stdout.trim().split('\n').length, stdout.split(said).length - 1]).toEqual([5, 3]);
  expect(await p.qanat.runs({ since: new Date(Date.now() + 60_000) })).toEqual([]);
  const { pendingActivities } = (await (await p.temporal()).workflow.getHandle(runs[1]!.id).describe()).raw;
  expect(pendingActivities).toEqual([]);

  await runs[2]!.cancel();
  expect(await statusOf(runs[2]!)).toBe('cancelled');
  p.write({ 'order.go': '' });
  await Promise.all(runs.map(statusOf));
  expect(p.lines('order')).toEqual(['a', 'b', 'd'].flatMap((n) => [n, `/${n}`, `undo ${n}`, `finally ${n}`]));
});

test.concurrent('a limit holds for the items of several runs, and waiting is no part of a timeout', async () => {
  const command = 'echo + >> two; sleep 0.2; echo - >> two';
  const definition = pipeline(`  - for_each:
      items: [1, 2, 3, 4]
      on_error: abort
      do: {shell: {command: '${command}', concurrency: {key: two, limit: 2}}}
      collect: {transform: {value: 1}}`);
  await Promise.all([p.output(definition), p.output(definition)]);
  let inside = 0;
  expect(Math.max(...p.lines('two').map((line) => (inside += line === '+' ? 1 : -1)))).toBeLessThanOrEqual(2);
  expect(p.lines('two')).toHaveLength(16);

  const first = await p.start(pipeline(`  - shell: {${held('patient', 'a')}, concurrency: {key: patient}}`));
  await until(() => p.has('patient'));
  const second = await p.start(pipeline('  - transform: {value: 1}', 'timeout: 1s\nconcurrency: {key: patient}'));
  await waiting(second);
  await p.output(pipeline('  - sleep: {for: 1.2}'));
  p.write({ 'patient.go': '' });
  expect(await Promise.all([first, second].map(statusOf))).toEqual(['ok', 'ok']);
});

test.concurrent.each([
  ['the run', '', false],
  ['its child', '/1', false],
  ['a child inside it', '/1', true],
])('a holder that is terminated (%s) frees the lock once its command has exited', async (_what, child, isOuter) => {
  const log = `ended${child.length}${isOuter}`;
  const lock = `concurrency: {key: ${log}}`;
  const start = (name: string) =>
    p.start(
      pipeline(
        `  - parallel:
      branches: {one: {shell: {${held(log, name)}, ${isOuter ? '' : lock}}}}
      collect: {transform: {value: 1}}`,
        isOuter ? lock : '',
      ),
    );
  const first = await start('a');
  await until(() => p.has(log));
  const [second, third] = [await start('b'), await start('c')];
  await Promise.all([waiting(second), waiting(third)]);
  const listed = await until(
    async () => (await p.qanat.runs({ limit: 500 })).find((run) => run.run_id === third.id)?.waits,
  );
  expect(listed).toMatchObject([{ step: isOuter ? '' : 'steps[0].branches.one', holders: [first.id] }]);
  await terminate(second.id);
  await terminate(first.id + child);
  await p.output(pipeline('  - sleep: {for: 2.5}'));
  p.write({ [`${log}.go`]: '' });
  expect(await statusOf(third)).toBe('ok');
  expect(p.lines(log)).toEqual(['a', '/a', 'c', '/c']);
});

test.concurrent('asking for a lock that is held around the step is an error, also in a callee and in an item', async () => {
  const steps = `  - for_each: {items: [1], on_error: continue, do: {call: {pipeline: guarded}}, collect: {transform: {value: 1}}}`;
  const { data } = await p.run(pipeline(steps, 'concurrency: {key: own, limit: 5}'));
  expect(data.error).toMatchObject({
    kind: 'deadlock',
    step: 'steps[0].do[0]',
    message: expect.stringContaining('"own"'),
  });
  expect(await p.output({ pipeline: 'guarded' })).toBe(1);
});

test.concurrent('of two runs that close a circle, one fails and the other goes on', async () => {
  const start = (outer: string, inner: string) =>
    p.start(
      pipeline(
        `  - shell: {${held('circle', outer)}}\n  - transform: {value: 1, concurrency: {key: ${inner}}}`,
        `concurrency: {key: ${outer}}`,
      ),
    );
  const runs = [await start('left', 'right'), await start('right', 'left')];
  await until(() => p.lines('circle').length === 2);
  p.write({ 'circle.go': '' });
  const results: any[] = await Promise.all(runs.map((run) => run.result()));
  const [good, bad] = results.sort((a, b) => b.status.localeCompare(a.status));
  expect([good.status, bad.data.error.kind]).toEqual(['ok', 'deadlock']);
  expect(bad.data.error.message).toContain(good.data.run_id);
});

test('a retry reuses what it did under a lock, until another run has held that', async () => {
  const steps = '  - shell: {command: echo x >> turns}\n  - shell: {command: test -e turns.fixed}';
  const { data } = await p.run(pipeline(steps, 'concurrency: {key: turns}'));
  const retry = async (options = {}): Promise<any> => (await p.qanat.retry(data.run_id, options)).result();
  expect((await retry()).data.error).toMatchObject({ kind: 'shell', step: 'steps[1]' });
  await p.output(pipeline('  - transform: {value: 1, concurrency: {key: turns}}'));
  const stale = { kind: 'stale', step: 'steps[0]', message: expect.stringContaining('another run has held its lock') };
  expect((await retry()).data.error).toMatchObject(stale);
  expect((await retry()).data.error).toMatchObject(stale);
  expect((await retry({ keep: ['all'] })).data.error.kind).toBe('shell');
  p.write({ 'turns.fixed': '' });
  expect((await retry()).status).toBe('ok');
  expect(p.lines('turns')).toHaveLength(1);
});

test.concurrent("neither a definition sent over MCP nor a test takes the operator's lock", async () => {
  const run = await p.start(pipeline('  - sleep: {for: 1h}', 'concurrency: {key: mine}'));
  await until(async () => (await waitsOf(run))?.[0].until);
  const definition = pipeline('  - transform: {value: 1}', 'concurrency: {key: mine}');
  expect([await p.output({ definition, origin: 'mcp' }), await p.output({ definition, real: [] })]).toEqual([1, 1]);
  await run.cancel();
});

test.concurrent.each([
  ['{limit: 1}', 'invalid', "'key' is missing"],
  ["{key: ''}", 'invalid', '1 to 200 characters'],
  ['{key: a, limit: 0}', 'invalid', "'limit'"],
  ['{key: !expr ctx.absent}', 'invalid', "sets 'absent'"],
  ['{key: !expr "[1]"}', 'expression', 'The key of `concurrency` must be'],
])('concurrency: %s is an error before anything runs', async (body, kind, message) => {
  const { data } = await p.run(pipeline('  - shell: {command: touch ran}', `concurrency: ${body}`));
  expect(data.error).toMatchObject({ kind, message: expect.stringContaining(message) });
  expect(p.has('ran')).toBe(false);
});
