import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { Journal } from '../../src/activities/journal/journal.ts';
import { httpServer } from '../support/http-server.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

/** Says that it has begun, and ends only when the test lets it. */
const HELD = 'echo began >> log; until [ -e go ]; do sleep 0.05; done; echo ended >> log; echo 42';
const held = (keys = '') => pipeline(`  - shell: {command: "${HELD}"${keys}}\n  - transform: {value: pipe + 1}`);
const journals = (p: TestProject) => readdirSync(p.path('.qanat/journal'));

/** As a reboot or a container's restart would. */
async function killEverything(p: TestProject) {
  await p.killWorker();
  const journal = Journal.of(p.path('.qanat'), journals(p)[0]!);
  const [[name, round]] = [...journal.effects()] as [[string, number]];
  const supervisor = journal.entry(name, round)!.runner!.pid;
  const family = (pid: number): number[] => {
    try {
      const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
      return [pid, ...children.map(Number).flatMap(family)];
    } catch {
      return [];
    }
  };
  for (const pid of family(supervisor)) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {}
  }
}

test('a command goes on without its worker, the next worker adopts it, and the journal is swept afterwards', async () => {
  const p = await project();
  const run = await p.start(held());
  await until(() => p.has('log'));
  await p.killWorker();
  p.write({ go: '' });
  await until(() => p.lines('log').length === 2);
  p.startWorker();
  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: 43 } });
  expect(p.lines('log')).toEqual(['began', 'ended']);
  await until(() => journals(p).length === 0 && readdirSync(p.path('.qanat/scratch')).length === 0);
});

test('a command that died with its supervisor is in doubt until a retry is told its result', async () => {
  const p = await project();
  const run = await p.start(held(', retry: {attempts: 3, delay: 0}'));
  await until(() => p.has('log'));
  await killEverything(p);
  p.startWorker();
  const { data } = (await run.result()) as any;
  expect(data.error).toMatchObject({ kind: 'in_doubt', step: 'steps[0]' });
  expect(data.error.message).toContain(`qanat retry ${run.id} --set 'steps[0]=RESULT'`);

  const refused = await (await p.qanat.retry(run.id)).result();
  expect(refused).toMatchObject({ data: { error: { kind: 'in_doubt', step: 'steps[0]' } } });
  const settled = await (await p.qanat.retry(run.id, { set: { 'steps[0]': 7 } })).result();
  expect(settled).toMatchObject({ status: 'ok', data: { output: 8 } });
  expect(p.lines('log')).toEqual(['began']);
});

test('a writing tool call whose worker was killed is in doubt, whatever `retry` and `continue` say', async () => {
  const site = await httpServer(() => {});
  try {
    const p = await project({ 'qanat.yaml': `web: {allow_private: ["${site.host}"]}` });
    const post = `{tool: {name: web_fetch, args: {url: "${site.url}", body: order}, retry: {attempts: 3, delay: 0}}}`;
    const run = await p.start(
      pipeline(`  - parallel: {on_error: continue, branches: {post: ${post}}, collect: {transform: {value: post}}}`),
    );
    await until(() => site.requests.length > 0);
    await p.killWorker();
    p.startWorker();
    const step = 'steps[0].branches.post';
    expect(await run.result()).toMatchObject({ data: { error: { kind: 'in_doubt', step } } });
    expect(await (await p.qanat.retry(run.id)).result()).toMatchObject({ data: { error: { kind: 'in_doubt', step } } });
    const settled = await (await p.qanat.retry(run.id, { set: { [step]: 'sent' } })).result();
    expect(settled).toMatchObject({ status: 'ok', data: { output: 'sent' } });
    expect(site.requests.map(({ body }) => body)).toEqual(['order']);
  } finally {
    await site.close();
  }
});

test('an idempotent command that died with its supervisor runs again, with the same idempotency key', async () => {
  const p = await project();
  const run = await p.start(held(', idempotent: true').replace('echo began', 'echo $QANAT_IDEMPOTENCY_KEY'));
  await until(() => p.has('log'));
  await killEverything(p);
  p.write({ go: '' });
  p.startWorker();
  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: 43 } });
  const [key] = p.lines('log');
  expect(key).toMatch(/^\w{32}$/);
  expect(p.lines('log')).toEqual([key, key, 'ended']);
});

test('a step whose workspace is gone is in doubt, and is not run in another', async () => {
  const p = await project({ 'qanat.yaml': 'fleet: {workspace_timeout: 2}' });
  const run = await p.start(held());
  await until(() => p.has('log'));
  await killEverything(p);
  rmSync(p.path('.qanat'), { recursive: true, maxRetries: 10 });
  p.startWorker();
  const { data } = (await run.result()) as any;
  expect(data.error).toMatchObject({
    kind: 'in_doubt',
    step: 'steps[0]',
    message: expect.stringContaining('workspace'),
  });
  expect(p.lines('log')).toEqual(['began']);
});

test('SIGTERM lets the step in flight end before the worker leaves', async () => {
  const p = await project();
  const run = await p.start(held());
  await until(() => p.has('log'));
  p.worker.kill('SIGTERM');
  p.write({ go: '' });
  expect((await p.worker.finished).code).toBe(0);
  expect(p.lines('log')).toEqual(['began', 'ended']);
  p.startWorker();
  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: 43 } });
});

test('a retry of a terminated run does not repeat what the history never heard of', async () => {
  const p = await project();
  const run = await p.start(held());
  await until(() => p.has('log'));
  await (await p.temporal()).workflow.getHandle(run.id).terminate();
  p.write({ go: '' });
  await until(() => p.has('.qanat/unrecorded') && readdirSync(p.path('.qanat/unrecorded')).length > 0);
  expect(await (await p.qanat.retry(run.id)).result()).toMatchObject({ status: 'ok', data: { output: 43 } });
  expect(p.lines('log')).toEqual(['began', 'ended']);
});

test('a run whose first workflow task is lost keeps its workspace and the definition that it began with', async () => {
  const steps = (last: string) =>
    pipeline(`  - shell: {command: "echo a >> log; kill -9 $WORKER"}\n  - shell: {command: echo ${last} >> log}`);
  const config = { 'qanat.yaml': 'shell: {sandbox: "off"}' };
  const p = await project(config);
  // Warm, so that the command runs inside the first task.
  await p.output(pipeline('  - shell: {command: "true"}'));
  const first = steps('old').replace('$WORKER', String(p.worker.pid));
  p.write({ 'pipelines/main.yaml': first });
  const run = await p.start({ pipeline: 'main' });
  await p.worker.finished;

  p.write({ 'pipelines/main.yaml': steps('new') });
  const other = await project({ ...config, 'pipelines/main.yaml': steps('other') }, { taskQueue: p.taskQueue });
  const handle = (await p.temporal()).workflow.getHandle(run.id);
  await until(async () => (await handle.describe()).raw.pendingActivities?.length);
  p.startWorker();
  expect((await run.result()).status).toBe('ok');
  expect([p.lines('log'), other.lines('log')]).toEqual([['a', 'old'], []]);
});

test.each([
  ['the run', { pipeline: 'main' }],
  ['a called pipeline', { definition: 'pipeline: caller\nsteps: [{call: {pipeline: main}}]' }],
])('after a crash and a cancel, the finally of %s waits for a command that the history lacks', async (_of, request) => {
  const p = await project({ 'qanat.yaml': 'shell: {sandbox: "off"}' });
  const crash = `kill -9 ${p.worker.pid}; ${HELD}`;
  const steps = `  - shell: {command: "${crash}"}\n  - transform: {value: pipe + 1}`;
  p.write({
    'pipelines/main.yaml': pipeline(steps, 'finally: [{shell: {command: echo finally >> log, undoes: false}}]'),
  });
  const run = await p.start(request);
  await p.worker.finished;
  const handle = (await p.temporal()).workflow.getHandle(run.id);
  await handle.cancel();
  p.startWorker();
  await until(async () => (await handle.describe()).raw.pendingActivities?.length);
  p.write({ go: '' });
  expect((await run.result()).status).toBe('cancelled');
  expect(await (await p.qanat.retry(run.id)).result()).toMatchObject({ status: 'ok', data: { output: 43 } });
  expect(p.lines('log')).toEqual(['began', 'ended', 'finally', 'finally']);
});
