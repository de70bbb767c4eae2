import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { NativeConnection } from '@temporalio/worker';
import { connect, createWorker } from '../../dist/index.js';
import { openClient } from '../../src/client/connection/open.ts';
import { resolveEndpoint } from '../../src/embedded/endpoint.ts';
import { findTemporal } from '../../src/system/programs/find.ts';
import { pipeline, until } from '../support/project.ts';
import { EmbeddedProject, shell } from './embedded-project.ts';

const it = new EmbeddedProject({
  'pipelines/double.yaml': 'pipeline: double\nsteps:\n  - transform: {value: "ctx.n * 2"}',
  'pipelines/ask.yaml': 'pipeline: ask\nsteps:\n  - ask: {prompt: "Go on?"}',
  'own.yaml': pipeline('  - shell: {command: "echo ran >> effects"}'),
  'large.yaml': pipeline(`
  - shell: {command: "seq 100000", output: numbers}
  - for_each:
      items: [1, 2, 3]
      on_error: abort
      do: {shell: {command: "wc -l", stdin: !expr ctx.numbers}}
      collect: {transform: {value: pipe}}`),
  ...shell('greet', 'echo hello'),
});

/** A local client without the project's key. */
let stranger: Client;
beforeAll(async () => {
  await it.cli(['up']);
  stranger = new Client({ connection: await Connection.connect({ address: it.status.server!.address }) });
});
afterAll(() => stranger.connection.close());

const execute = (request: object, taskQueue = 'qanat') =>
  stranger.workflow.execute('runPipeline', { workflowId: randomUUID(), taskQueue, args: [request] });
const kindOf = (result: Promise<unknown>) =>
  result.then(
    () => 'ok',
    (error) => error.cause.type,
  );

test("Temporal's own CLI starts a registered pipeline and reads its result", async () => {
  const args = [
    'workflow',
    'execute',
    '--address',
    it.status.server!.address,
    '--type',
    'runPipeline',
    '--task-queue',
    'qanat',
  ];
  const input = ['--input', '{"pipeline": "double", "input": {"n": 21}}', '--output', 'json'];
  const printed = execFileSync(await findTemporal(process.env), [...args, ...input], { encoding: 'utf8' });
  expect(JSON.parse(printed).result.output).toBe(42);
});

test('a client without the key cannot send a definition, or more than a name and an input', async () => {
  expect(await kindOf(execute({ definition: it.read('own.yaml') }))).toBe('denied');
  expect(await kindOf(execute({ pipeline: 'greet', on_settle: 'greet' }))).toBe('denied');
  expect(it.has('effects')).toBe(false);
});

test("the owner's request, copied from a history, starts no other run", async () => {
  await it.cli(['run', 'own.yaml', '--id', 'original']);
  const { events } = await stranger.workflow.getHandle('original').fetchHistory();
  const { input } = events![0]!.workflowExecutionStartedEventAttributes!;
  const request = {
    namespace: 'default',
    workflowType: { name: 'runPipeline' },
    taskQueue: { name: 'qanat' },
    workflowId: 'copy',
    requestId: randomUUID(),
    input,
  };
  await stranger.workflowService.startWorkflowExecution(request);
  expect(await kindOf(stranger.workflow.getHandle('copy').result())).toBe('denied');
  expect(it.lines('effects')).toEqual(['ran']);
});

test("malformed signals and a stranger's answer leave a run waiting for its owner", async () => {
  await it.cli(['run', 'ask', '--id', 'asking', '--detach']);
  await until(async () => (await it.cli(['status', 'asking', '--json'])).stdout.includes('"waiting"'));

  const payload = (data: string, metadata: Record<string, string>): Payload => ({
    metadata: Object.fromEntries(Object.entries(metadata).map(([key, value]) => [key, Buffer.from(value)])),
    data: Buffer.from(data),
  });
  const reference = { encoding: 'json/protobuf', messageType: 'temporal.api.sdk.v1.ExternalStorageReference' };
  const claimData = { day: '2020-01-01', sha256: '0'.repeat(64), seal: 'a.b' };
  for (const each of [
    payload('{"now": true}', { encoding: 'json/plain' }),
    payload('{"now', { encoding: 'json/plain' }),
    payload('?', { encoding: 'unheard-of' }),
    payload('?', { __temporal_external_storage_reference: 'true' }),
    payload('{"driverName": "elsewhere"}', reference),
    payload(JSON.stringify({ driverName: 'qanat', claimData }), reference),
  ]) {
    const workflowExecution = { workflowId: 'asking' };
    await stranger.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution,
      signalName: 'stop',
      input: { payloads: [each] },
    });
  }
  await expect(
    stranger.workflow.getHandle('asking').executeUpdate('answer', { args: [{ answer: 'no' }] }),
  ).rejects.toThrow();

  expect(await it.cli(['answer', 'asking', 'yes'])).toMatchObject({ code: 0 });
  expect(await it.cli(['attach', 'asking'])).toMatchObject({ code: 0 });
});

test("large values keep their signatures between steps, children and the owner's client", async () => {
  const { code, stdout } = await it.cli(['run', 'large.yaml', '--id', 'large']);
  expect([code, JSON.parse(stdout).length]).toEqual([0, 3]);
  expect((await it.cli(['status', 'large'])).code).toBe(0);
});

test("the owner's schedule starts runs that are the owner's", async () => {
  const client = await openClient(await resolveEndpoint(it.project, { env: it.env }), it.project);
  const definition = pipeline('  - transform: {value: "1 + 1"}');
  const schedule = await client.schedule.create({
    scheduleId: 'nightly',
    spec: {},
    state: { triggerImmediately: true },
    action: { type: 'startWorkflow', workflowType: 'runPipeline', taskQueue: 'qanat', args: [{ definition }] },
  });
  const started = await until(async () => (await schedule.describe()).info.recentActions[0]);
  const result = await client.workflow.getHandle(started.action.workflow.workflowId).result();
  await client.connection.close();
  expect(result.output).toBe(2);
});

test('a worker made with its own connection uses the same key', async () => {
  const { address } = it.status.server!;
  const connection = await NativeConnection.connect({ address });
  const worker = await createWorker({ connection, root: it.root, taskQueue: 'mine' });
  const qanat = await connect({ root: it.root, address, taskQueue: 'mine' });
  const definition = pipeline('  - transform: {value: "1 + 1"}');
  const results = await worker.runUntil(() =>
    Promise.all([qanat.run({ definition }), kindOf(execute({ definition }, 'mine'))]),
  );
  await Promise.all([qanat.close(), connection.close()]);
  expect(results).toMatchObject([{ status: 'ok', data: { output: 2 } }, 'denied']);
});
