import { readdirSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { pipeline, project, until } from '../support/project.ts';

const range = (length: number) => Array.from({ length }, (_, index) => index);
const fanOut = (command: string, header = '', keys = '') =>
  pipeline(
    `  - for_each:
      over: ctx.items
      on_error: abort
      do: {shell: {command: !expr "'echo ' + str(item) + ' >> log; ${command}echo ' + str(item)"${keys}}}
      collect: {transform: {value: pipe}}`,
    header,
  );
const numbers = (lines: string[]) => lines.map(Number).sort((a, b) => a - b);

async function twoFolders() {
  const first = await project();
  const second = await project({}, { taskQueue: first.taskQueue });
  await until(async () => (await first.pollers()) === 2);
  return [first, second] as const;
}

test('a worker that is paused, and wakes after another has finished the run, repeats nothing', async () => {
  // A paused worker's open polls still get tasks, and only their heartbeat timeout brings those back.
  const p = await project({ 'qanat.yaml': 'fleet: {workspace_timeout: 9}' });
  const paused = p.worker;
  const items = range(400);
  const run = await p.start(fanOut(''), { items });
  await until(() => p.lines('log').length > 40);
  paused.kill('SIGSTOP');
  const second = p.startWorker();
  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: items } });
  await until(() => readdirSync(p.path('.qanat/journal')).length === 0);

  paused.kill('SIGCONT');
  await p.killWorker(second);
  expect(await p.output(pipeline('  - shell: {command: "sleep 1; echo awake", parse: text}'))).toBe('awake');
  expect(numbers(p.lines('log'))).toEqual(items);
});

test('two workers on one folder share a fan-out, and the run survives the loss of one', async () => {
  const p = await project({ 'qanat.yaml': 'shell: {sandbox: "off"}' });
  const first = p.worker;
  p.startWorker();
  await until(async () => (await p.pollers()) === 2);
  const items = range(40);
  // Commands of under a second stay with one worker. The parent of a command's supervisor is its worker.
  const run = await p.start(fanOut('grep PPid /proc/$PPID/status >> who; sleep 1.2; '), { items });
  await until(() => new Set(p.lines('who')).size === 2);
  await p.killWorker(first);
  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: items } });
  expect(numbers(p.lines('log'))).toEqual(items);
});

test("with two folders, a run's files never split between them", async () => {
  const folders = await twoFolders();
  const runs = await Promise.all(
    range(4).map((run) => folders[0].start(fanOut(''), { items: range(12).map((item) => run * 100 + item) })),
  );
  for (const run of runs) expect((await run.result()).status).toBe('ok');
  for (const run of range(4)) {
    const counts = folders.map(
      (folder) => folder.lines('log').filter((line) => Math.floor(Number(line) / 100) === run).length,
    );
    expect(counts.sort((a, b) => a - b)).toEqual([0, 12]);
  }
});

test('a portable fan-out uses both folders, and outlives one', async () => {
  const [first, second] = await twoFolders();
  for (const folder of [first, second]) folder.write({ 'qanat.yaml': 'fleet: {workspace_timeout: 3}' });
  const items = range(80);
  const run = await first.start(fanOut('sleep 0.2; ', 'portable: true', ', idempotent: true'), { items });
  await until(() => first.has('log') && second.has('log'));
  await second.killWorker();
  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: items } });
  expect([...new Set(numbers([...first.lines('log'), ...second.lines('log')]))]).toEqual(items);
});

test('with two folders and no storage in common, an oversize value is refused by name', async () => {
  const [first] = await twoFolders();
  const big = pipeline(`  - shell: {command: "head -c 3000000 /dev/zero | tr '\\\\0' a"}\n  - transform: {value: "1"}`);
  // Each worker learns of the other within seconds.
  const { data } = await until(async () => {
    const result = await first.run(big);
    return result.status === 'error' && result;
  });
  expect(data.error).toMatchObject({ kind: 'limit', step: 'steps[0]', message: expect.stringContaining('storage') });
});

test('with no storage in common, a wide fan-out of large values fits into its histories', async () => {
  const [first] = await twoFolders();
  const write = (bytes: number) => `{shell: {command: "sleep 0.2; head -c ${bytes} /dev/zero | tr '\\\\0' a"}}`;
  await until(async () => (await first.run(pipeline(`  - ${write(1_100_000)}`))).status === 'error');
  const wide = pipeline(`  - for_each:
      over: ctx.items
      max_parallel: 32
      on_error: abort
      do: {steps: [${write(900_000)}, {shell: {command: "sleep 0.2; wc -c"}}]}
      collect: {transform: {value: count(pipe)}}`);
  expect(await first.output(wide, { items: range(32) })).toBe(32);
});
