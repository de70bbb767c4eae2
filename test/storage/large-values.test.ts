import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { Client, type Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { openConnection } from '../../src/client/connection/open.ts';
import { type ConverterOptions, dataConverter } from '../../src/client/payloads/converter.ts';
import { collectValues } from '../../src/client/storage/collect.ts';
import { areaOf } from '../../src/client/storage/location.ts';
import { findProject } from '../../src/project/project.ts';
import { scratchFolder } from '../support/folders.ts';

const DAY_MS = 86_400_000;
const base = { address: process.env.QANAT_TEST_ADDRESS!, namespace: 'default', taskQueue: 'nobody' };
const WORKER = { offload: () => true };

let connection: Connection;
beforeAll(async () => {
  connection = await openConnection(base);
});
afterAll(() => connection.close());
afterEach(() => void jest.restoreAllMocks());

function setUp(options?: ConverterOptions, config = '', namespace = 'default') {
  const project = findProject(scratchFolder({ 'qanat.yaml': config }));
  const endpoint = { ...base, namespace };
  const client = new Client({ connection, namespace, dataConverter: dataConverter(endpoint, project, options) });
  const area = join(project.stateDir, 'values', areaOf(endpoint));
  return {
    client,
    area,
    collect: () => collectValues(client, endpoint, project),
    files: () =>
      readdirSync(area, { recursive: true, encoding: 'utf8' })
        .filter((name) => /[\da-f]{64}$/.test(name))
        .map((name) => join(area, name)),
    /** Sends a value through the server, as the memo of a workflow that no worker takes. */
    async send(value: unknown, type = 'idle') {
      const workflowId = randomUUID();
      const handle = await client.workflow.start(type, { workflowId, taskQueue: 'nobody', memo: { value } });
      await handle.terminate();
      const raw = await connection.workflowService.describeWorkflowExecution({ namespace, execution: { workflowId } });
      const inline = raw.workflowExecutionInfo!.memo!.fields!.value!.data!.length > 1000;
      return {
        workflowId,
        inline,
        read: async (by = client) => (await by.workflow.getHandle(workflowId).describe()).memo!.value,
      };
    },
  };
}

describe('what leaves history', () => {
  const text = (length: number) => 'x'.repeat(length);
  const SHARED = 'storage: {folder: shared}';

  test.each([
    ['a worker keeps 10 kB', WORKER, text(10_000), true],
    ['a worker stores 20 kB', WORKER, text(20_000), false],
    ["a worker keeps a run's result of 1.4 MB", WORKER, { run_id: 'r', output: text(1_400_000) }, true],
    ["a worker stores a run's result of 1.6 MB", WORKER, { run_id: 'r', output: text(1_600_000) }, false],
    ['a worker without shared storage keeps 1.8 MB', { offload: () => false }, text(1_800_000), true],
    [
      'a worker without shared storage stores what Temporal would refuse',
      { offload: () => false },
      text(2_200_000),
      false,
    ],
    ['a client keeps 1.4 MB', undefined, text(1_400_000), true],
    ['a client stores 5 MB', undefined, text(5_000_000), false],
  ])('%s', async (_title, options, value, inline) => {
    const sent = await setUp(options, SHARED).send(value);
    expect(sent.inline).toBe(inline);
    expect(JSON.stringify(await sent.read()) === JSON.stringify(value)).toBe(true);
  });

  test('a client refuses a value that it can put nowhere a worker looks', async () => {
    const error = await setUp()
      .send(text(3_000_000))
      .catch((thrown) => thrown);
    expect(rootCause(error)).toMatchObject({ kind: 'limit', message: expect.stringContaining('Set `storage`') });
  });
});

describe('a stored value', () => {
  const value = 'é'.repeat(50_000);

  test('is kept once for all the workflows that name it', async () => {
    const { send, files } = setUp(WORKER);
    await Promise.all([send(value), send(value), send(value)]);
    expect(files()).toHaveLength(1);
  });

  test('is refused if its file has changed', async () => {
    const { send, files } = setUp(WORKER);
    const sent = await send(value);
    writeFileSync(files()[0]!, '"other"');
    expect(rootCause(await sent.read().catch((error) => error)).message).toMatch(/is damaged/);
  });

  test('cannot be read from another folder, and the error says what to set', async () => {
    const sent = await setUp(WORKER).send(value);
    const error = rootCause(await sent.read(setUp().client).catch((thrown) => thrown));
    expect(error).toMatchObject({ kind: 'setup', message: expect.stringContaining('the same `storage`') });
  });

  test('can be read from another folder that shares the storage', async () => {
    const config = `storage: {folder: ${scratchFolder()}}`;
    const sent = await setUp(WORKER, config).send(value);
    expect(await sent.read(setUp(undefined, config).client)).toBe(value);
  });
});

describe('collecting', () => {
  async function inOwnNamespace() {
    const namespace = randomUUID();
    await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: msToTs('1d') });
    const made = setUp(WORKER, '', namespace);
    const count = () =>
      made.client.workflow.count().then(
        ({ count }) => count,
        () => -1,
      );
    const untilCount = async (wanted: number) => {
      while ((await count()) !== wanted) await sleep(50);
    };
    await untilCount(0);
    const storeOn = (day: string) => {
      mkdirSync(join(made.area, day), { recursive: true });
      writeFileSync(join(made.area, day, '0'.repeat(64)), '1');
    };
    const later = (days: number) => jest.spyOn(Date, 'now').mockReturnValue(Date.now() + days * DAY_MS);
    return { ...made, untilCount, storeOn, later };
  }
  const dayIn = (days: number) => new Date(Date.now() + days * DAY_MS).toISOString().slice(0, 10);

  test('removes what is older than every history, and keeps the rest however old it gets', async () => {
    const { send, collect, untilCount, storeOn, later } = await inOwnNamespace();
    const sent = await send('x'.repeat(50_000));
    await untilCount(1);
    storeOn('2020-01-01');
    storeOn(dayIn(30));
    later(400);
    expect(await collect()).toEqual(['2020-01-01']);
    expect(await sent.read()).toHaveLength(50_000);
  });

  test('lets an inbox item hold only the values of its own days', async () => {
    const { send, collect, untilCount, storeOn, later, files } = await inOwnNamespace();
    await send('x'.repeat(50_000), 'inboxItem');
    await untilCount(1);
    const day = dayIn(30);
    storeOn(day);
    later(400);
    expect(await collect()).toEqual([day]);
    expect(files()).toHaveLength(1);
  });

  test('leaves alone what may be on its way into a history, and what another server uses too', async () => {
    const { collect, storeOn, area } = await inOwnNamespace();
    storeOn(dayIn(0));
    expect(await collect()).toEqual([]);

    storeOn('2020-01-01');
    writeFileSync(join(area, 'namespaces', 'of-another-server'), '');
    expect(await collect()).toEqual([]);
    rmSync(join(area, 'namespaces', 'of-another-server'));
    expect(await collect()).toEqual(['2020-01-01']);
  });
});

function rootCause(error: any): any {
  return error.cause ? rootCause(error.cause) : error;
}
