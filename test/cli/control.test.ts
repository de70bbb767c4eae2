import { beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({
    'gated.yaml': pipeline(`  - shell:
      command: 'touch "$ID.began"; until test -e "$ID.go"; do sleep 0.05; done; touch "$ID.first"'
      env: {ID: !expr run.id}
  - shell: {command: !expr "'touch ' + run.id + '.second; echo done'", parse: text}`),
    'asks.yaml': `schema: Release\nfields: {version: {type: number}}\n---\n${pipeline(`  - ask: {prompt: "Ship?", choices: ["1", "2"], output: when}
  - ask: {prompt: "Which?", schema: Release}
  - transform: {value: "[ctx.when, pipe.version]"}`)}`,
  });
});

const json = async (...args: string[]) => {
  const { code, stdout } = await p.cli([...args, '--json']);
  return { code, ...JSON.parse(stdout) };
};
const inInbox = async (id: string) => (await p.qanat.inbox()).find(({ data }) => data.run_id === id);

async function attached(id: string) {
  const child = p.spawnCli(['run', 'gated.yaml', '--id', id, '--json']);
  await until(() => p.has(`${id}.began`) && child.output.stderr.includes('steps[0]'));
  return child;
}

test('Ctrl-C lets the running step finish, starts no other, and exits 130', async () => {
  const child = await attached('ctrl-c-once');
  child.kill('SIGINT');
  const { client } = await p.qanat.link.connected();
  await until(
    async () => (await client.workflow.getHandle('ctrl-c-once').describe()).raw.workflowExtendedInfo?.cancelRequested,
  );
  p.write({ 'ctrl-c-once.go': '' });
  const { code, stdout } = await child.finished;
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({
    code: 130,
    status: 'cancelled',
    data: { run_id: 'ctrl-c-once' },
  });
  expect([p.has('ctrl-c-once.first'), p.has('ctrl-c-once.second')]).toEqual([true, false]);
  expect(await inInbox('ctrl-c-once')).toBeUndefined();
});

test('a second Ctrl-C ends the running step', async () => {
  const child = await attached('ctrl-c-twice');
  child.kill('SIGINT');
  await until(() => child.output.stderr.includes('Ctrl-C again'));
  child.kill('SIGINT');
  expect((await child.finished).code).toBe(130);
  expect(p.has('ctrl-c-twice.first')).toBe(false);
});

test('an open run cannot be retried, and cancel --now stops it for whoever is attached', async () => {
  const child = await attached('cancel-now');
  expect(await json('retry', 'cancel-now')).toMatchObject({
    code: 2,
    data: { error: { message: expect.stringContaining('still open') } },
  });
  expect(await json('cancel', 'cancel-now', '--now')).toMatchObject({ code: 0 });
  expect((await child.finished).code).toBe(130);
});

test('SIGTERM cancels a run that the command launched, and does not wait for a long step', async () => {
  const child = await attached('ci-job');
  child.kill('SIGTERM');
  const { code, stdout } = await child.finished;
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 143, status: 'cancelled', data: { run_id: 'ci-job' } });
  p.write({ 'ci-job.go': '' });
  expect(await (await p.qanat.handle('ci-job')).result()).toMatchObject({ status: 'cancelled' });
  expect([p.has('ci-job.first'), p.has('ci-job.second')]).toEqual([true, false]);
});

test('SIGTERM to attach only ends the watching', async () => {
  const run = await p.qanat.start({ file: 'gated.yaml' }, { id: 'watched' });
  const child = p.spawnCli(['attach', 'watched']);
  await until(() => child.output.stderr.includes('steps[0]'));
  child.kill('SIGTERM');
  expect((await child.finished).code).toBe(143);
  p.write({ 'watched.go': '' });
  expect(await run.result()).toMatchObject({ status: 'ok' });
});

test.each(['SIGHUP', 'SIGKILL'] as const)('%s only detaches, and the result waits in the inbox', async (signal) => {
  const child = await attached(signal);
  child.kill(signal);
  await child.finished;
  expect(await inInbox(signal)).toBeUndefined();
  p.write({ [`${signal}.go`]: '' });
  expect(await until(() => inInbox(signal))).toMatchObject({ status: 'ok', data: { output: 'done' } });
});

test('the inbox keeps a result until it is acknowledged', async () => {
  p.write({ 'kept.go': '' });
  expect(await json('run', 'gated.yaml', '--detach', '--id', 'kept')).toMatchObject({ code: 0, status: 'started' });
  await until(() => inInbox('kept'));
  expect((await p.cli(['inbox'])).stdout).toMatch(/^kept +ok +"done"$/m);
  expect(await json('inbox', '--ack', 'kept')).toMatchObject({ code: 0 });
  expect(await inInbox('kept')).toBeUndefined();
  expect(await json('inbox', '--ack', 'unknown')).toMatchObject({ code: 2 });
  await p.cli(['inbox', '--ack-all']);
  expect(await p.qanat.inbox()).toEqual([]);
});

test('a run that dropped items says so in every list, and deliver_failure delivers it', async () => {
  const definition = pipeline(`  - for_each:
      over: ctx.items
      on_error: continue
      do: {transform: {value: "1 / item"}}
      collect: {transform: {value: pipe}}`);
  const run = (id: string, items: number[]) =>
    p.qanat.run({ definition, input: { items }, on_settle: 'deliver_failure' }, { id });
  await run('whole', [1, 2]);
  await run('partial', [0, 1, 0]);

  expect(await until(() => inInbox('partial'))).toMatchObject({ status: 'ok' });
  expect(await inInbox('whole')).toBeUndefined();
  await until(async () => (await p.qanat.runs({ status: 'ok' })).some(({ run_id }) => run_id === 'partial'));
  const counts = (await json('runs')).data.runs.map(({ run_id, dropped }: any) => [run_id, dropped]);
  expect(Object.fromEntries(counts)).toMatchObject({ partial: 2, whole: undefined });
  for (const args of [['runs'], ['inbox', '--ack-all'], ['status', 'partial']])
    expect((await p.cli(args)).stdout).toMatch(/^partial +ok, 2 dropped /m);
});

test('status and runs show a question, a wrong answer is refused, and each answer has the type it needs', async () => {
  const run = await p.qanat.start({ file: 'asks.yaml' }, { id: 'asks' });
  await until(async () => (await p.qanat.runs({ status: 'waiting' })).length > 0);
  expect((await p.cli(['runs', '--status', 'waiting'])).stdout).toMatch(/\nasks +waiting +main .* Ship\?\n$/);
  expect(await json('status', 'asks')).toMatchObject({ status: 'waiting', data: { questions: [{ prompt: 'Ship?' }] } });
  expect(await json('answer', 'asks', '3')).toMatchObject({ code: 2 });
  expect(await json('answer', 'asks', '2')).toMatchObject({ code: 0 });
  await until(async () => (await run.progress())?.questions[0]?.prompt === 'Which?');
  expect(await json('answer', 'asks', '{"version": 7}', '--step', 'steps[1]')).toMatchObject({ code: 0 });
  expect(await run.result()).toMatchObject({ data: { output: ['2', 7] } });
  expect(await json('answer', 'asks', '2')).toMatchObject({ code: 2 });
});

test('SIGTERM drains a worker, which logs JSON lines; then a detached launch warns and status still answers', async () => {
  p.worker.kill('SIGTERM');
  const { code, stderr } = await p.worker.finished;
  expect(code).toBe(0);
  expect(JSON.parse(stderr.trimEnd().split('\n').at(-1)!)).toMatchObject({ msg: 'The worker has stopped' });

  const env = { QANAT_TASK_QUEUE: `${p.taskQueue} that nobody's serving` };
  const started = await p.cli(['run', 'gated.yaml', '--detach', '--id', 'alone'], { env });
  expect(started).toMatchObject({ code: 0, stdout: 'alone\n', stderr: expect.stringContaining('No worker') });
  const [status, runs] = await Promise.all([p.cli(['status', 'alone'], { env }), p.cli(['runs'], { env })]);
  expect(status.stdout).toMatch(/^alone +running/);
  expect(runs.stdout.trimEnd().split('\n')).toEqual([expect.stringMatching(/^RUN/), expect.stringMatching(/^alone/)]);
});
