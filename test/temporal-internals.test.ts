/** Each test checks something that Qanat relies on and Temporal's SDK does not promise. An upgrade may break them. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Client, Connection, type WorkflowHandle } from '@temporalio/client';
import { defaultPayloadConverter, RawValue } from '@temporalio/common';
import * as sdk from '@temporalio/common/lib/internal-non-workflow/extstore-helpers';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import * as internals from '../dist/client/temporal-internals.js';
import { InterpreterWorker } from '../dist/worker/temporal-internals.js';
import { payloadConverter } from '../src/protocol/payload-converter.ts';
import { QUEUE_WORKFLOW_TYPE } from '../src/protocol/triggers.ts';
import { pipeline, project, REPO, until } from './support/project.ts';

const taskFailureOf = (handle: WorkflowHandle) =>
  until(async () => {
    const { events } = await handle.fetchHistory();
    return events!.find((event) => event.workflowTaskFailedEventAttributes)?.workflowTaskFailedEventAttributes?.failure;
  });

describe('the client', () => {
  test("reads a local activity's type and result from its marker, also from external storage", async () => {
    const p = await project();
    const text = 'x'.repeat(100_000);
    const definition = pipeline('- transform: {value: "1"}', 'inputs: {text: {type: string}}');
    const { status, data } = await p.run(definition, { text });
    expect(status).toBe('ok');
    const client = await p.temporal();
    const { events } = await client.workflow.getHandle(data.run_id).fetchHistory();
    const marker = events!.find((event) => event.markerRecordedEventAttributes)!;
    const { type, result } = internals.localActivityOf(marker)!;
    expect(type).toBe('admitQuickly');
    expect(internals.activityResultOf(marker)).toBe(result);
    expect(sdk.isReferencePayload(result!)).toBe(true);
    const admission = await internals.retrieveAndDecode(client.options.loadedDataConverter, result!);
    expect(admission).toMatchObject({ input: { text } });
  });

  test("knows the SDK's marker and format of a storage reference", () => {
    const marked = { metadata: { __temporal_external_storage_reference: Buffer.from('true') } };
    expect([marked, {}].map(sdk.hasReferenceMarker)).toEqual([true, false]);
    expect([marked, {}].map(internals.hasReferenceMarker)).toEqual([true, false]);
    const reference = internals.emptyReference('qanat');
    expect(sdk.isReferencePayload(reference)).toBe(true);
    expect(sdk.decodeReferencePayload(reference)).toMatchObject({ driverName: 'qanat' });
  });

  test('a retry on a connection that was closed meanwhile fails as cancelled, and throws nowhere else', async () => {
    const server = createServer((socket) => socket.destroy());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const connection = Connection.lazy({
      address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
      interceptors: [internals.retryUntilClosed],
      channelArgs: { 'grpc.enable_http_proxy': 0 },
    });
    const failure = connection.workflowService.getSystemInfo({}).catch((error) => error);
    await once(server, 'connection');
    await connection.close();
    server.close();
    expect(await failure).toMatchObject({ code: 1 });
  });

  test("the payload converter passes the SDK's RawValue through", () => {
    const value = new RawValue({ a: 1 });
    expect(payloadConverter.toPayload(value)).toEqual(defaultPayloadConverter.toPayload({ a: 1 }));
  });

  test('the bundled CLI holds the SDK, and does not load a second copy of it', () => {
    const folder = join(REPO, 'dist/bundle');
    const code = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'utf8'));
    expect(code.some((text) => text.includes('function externalStorageRetrieveVisitOptions'))).toBe(true);
    expect(code.flatMap((text) => text.match(/require\d*\("@temporalio\/(client|common)[^"]*"\)/g) ?? [])).toEqual([]);
  });
});

describe('the worker', () => {
  const queues = { interpreter: randomUUID(), other: randomUUID() };
  let client: Client;
  let stop: () => Promise<void>;
  const start = (type: string, taskQueue: string, ...args: unknown[]) =>
    client.workflow.start(type, { workflowId: randomUUID(), taskQueue, args, workflowTaskTimeout: '1m' });

  beforeAll(async () => {
    const logger = new DefaultLogger('ERROR', () => {});
    Runtime.install({ logger, telemetryOptions: { logging: { filter: 'ERROR', forward: {} } } });
    const workflowsPath = join(REPO, 'test/support/probe-workflows.js');
    const workflowBundle = await bundleWorkflowCode({ workflowsPath, logger });
    const connection = await NativeConnection.connect({ address: process.env.QANAT_TEST_ADDRESS });
    client = new Client({ connection });
    const workers = [
      await InterpreterWorker.create({ connection, workflowBundle, taskQueue: queues.interpreter }),
      await Worker.create({ connection, workflowBundle, taskQueue: queues.other }),
    ];
    const running = Promise.all(workers.map((worker) => worker.run()));
    stop = async () => {
      for (const worker of workers) worker.shutdown();
      await running;
      await connection.close();
    };
  });
  afterAll(() => stop());

  test('the first workflow task of a new run sees a history of three events', async () => {
    expect(await (await start('firstHistoryLength', queues.interpreter)).result()).toBe(3);
  });

  test("work that takes longer than the SDK's five seconds is not taken for a deadlock", async () => {
    const handle = await start('spin', queues.interpreter, 5500);
    expect(await handle.result()).toBe(3);
  });

  test('promises capture no stack, while those of another worker in the process still do', async () => {
    const [ours, other] = [await start('wait', queues.interpreter), await start('wait', queues.other)];
    await expect(ours.query('__stack_trace')).rejects.toThrow('stack traces are not enabled');
    expect(await other.query('__stack_trace')).toContain('probe-workflows.js');
    await Promise.all([ours.terminate(), other.terminate()]);
  });

  test('an unhandled rejection still fails only the task of its own workflow', async () => {
    const handle = await start('forgetRejection', queues.interpreter);
    expect((await taskFailureOf(handle)).message).toContain('nobody waits for this');
    await handle.terminate();
    expect(await (await start('firstHistoryLength', queues.interpreter)).result()).toBe(3);
  });

  test("a bug in the interpreter gives its source file and line, in the failed task and the worker's log", async () => {
    const p = await project();
    // No release of Qanat writes such a state, so the queue's code does not expect it.
    const options = { workflowId: randomUUID(), taskQueue: p.taskQueue, args: [{ waiting: 7 }] };
    const handle = await (await p.temporal()).workflow.start(QUEUE_WORKFLOW_TYPE, options);
    const frame = /TypeError.*at .*src\/workflows\/triggers\/queue\.ts:\d+/s;
    expect((await taskFailureOf(handle)).stackTrace).toMatch(frame);
    await until(() => frame.test(p.worker.output.stderr));
    await handle.terminate();
  });
});
