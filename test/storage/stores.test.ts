import { randomBytes, randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { cacheStore, cleanCache } from '../../src/client/storage/cache.ts';
import { configuredStore } from '../../src/client/storage/location.ts';
import { freePort } from '../../src/embedded/server.ts';
import { findProject } from '../../src/project/project.ts';
import { scratchFolder } from '../support/folders.ts';
import { CREDENTIALS, startS3 } from './seaweed.ts';

let s3: Awaited<ReturnType<typeof startS3>>;
beforeAll(async () => {
  s3 = await startS3();
}, 300_000);
afterAll(() => s3?.stop());

async function open(storage: object, env: Record<string, string> = CREDENTIALS) {
  const root = scratchFolder({ 'qanat.yaml': JSON.stringify({ storage }) });
  return (await configuredStore(findProject(root, { env })))!;
}

const bucket = (more = {}) => ({ s3: { bucket: 'values', endpoint: s3.endpoint, prefix: randomUUID(), ...more } });
const bytes = (text: string) => Buffer.from(text);

describe.each([
  ['a folder', () => open({ folder: 'shared/values' })],
  ['an S3 bucket', () => open(bucket())],
])('%s', (_name, fresh) => {
  test('gives back the bytes that it was given', async () => {
    const [store, data] = [await fresh(), randomBytes(3_000_000)];
    await store.put('area/day/key', data);
    expect(data.equals((await store.get('area/day/key'))!)).toBe(true);
  });

  test('has nothing under a key or a path that was never written', async () => {
    const store = await fresh();
    expect(await store.get('area/day/key')).toBeUndefined();
    expect(await store.list('area')).toEqual([]);
  });

  test('keeps one copy of a value that is stored again', async () => {
    const store = await fresh();
    await store.put('area/day/key', bytes('same'));
    await store.put('area/day/key', bytes('same'));
    expect(await store.list('area/day')).toEqual(['key']);
    expect(Buffer.from((await store.get('area/day/key'))!).toString()).toBe('same');
  });

  test('lists one level, and removes one path and not its neighbours', async () => {
    const store = await fresh();
    for (const key of ['area/1/a', 'area/1/b', 'area/10/a', 'area2/1/a']) await store.put(key, bytes(key));
    expect((await store.list('area')).sort()).toEqual(['1', '10']);
    await store.remove('area/1');
    expect(await store.list('area/1')).toEqual([]);
    expect(await store.list('area/10')).toEqual(['a']);
    expect(await store.list('area2/1')).toEqual(['a']);
  });
});

test.each([
  ['a folder', () => ({ folder: scratchFolder({}) })],
  ['an S3 bucket', () => bucket()],
])('the cache in %s replaces, lists and deletes entries, and lets one caller create one', async (_name, storage) => {
  const root = scratchFolder({ 'qanat.yaml': JSON.stringify({ storage: storage() }) });
  const project = findProject(root, { env: CREDENTIALS });
  const endpoint = { address: '', namespace: 'default', taskQueue: 'one' };
  const store = await cacheStore(project, endpoint, await project.settings());
  expect(await store.get('key')).toBeUndefined();
  await store.put('key', 'old');
  await store.put('key', 'né');
  expect(await store.get('key')).toBe('né');
  expect((await Promise.all([1, 2, 3].map(() => store.create('lease', 'x')))).sort()).toEqual([false, false, true]);
  await store.delete('lease');
  const listed = [];
  for await (const entry of store.list()) listed.push(entry);
  expect(listed).toEqual([{ name: 'key', bytes: 3, usedAt: expect.closeTo(Date.now(), -6) }]);
  expect(await cleanCache(project, { ...endpoint, taskQueue: 'another' }, Infinity)).toBe(0);
  expect([await cleanCache(project, endpoint, Infinity), await store.get('key')]).toEqual([1, undefined]);
});

describe('S3 that cannot be used says why', () => {
  test('credentials that are missing', async () => {
    await expect(open(bucket({ access_key_env: 'MY_KEY' }))).rejects.toThrow(/storage.s3 needs MY_KEY/);
  });

  test('credentials that are wrong, without showing them', async () => {
    const store = await open(bucket(), { ...CREDENTIALS, AWS_SECRET_ACCESS_KEY: 'mistyped' });
    const error = await store.put('area/day/key', bytes('x')).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: 'setup', message: expect.stringContaining('SignatureDoesNotMatch') });
    expect(error.message).not.toContain('mistyped');
  });

  test('a server that is not there', async () => {
    const store = await open(bucket({ endpoint: `http://127.0.0.1:${await freePort()}` }));
    await expect(store.get('area/day/key')).rejects.toThrow(/does not answer/);
  });
});
