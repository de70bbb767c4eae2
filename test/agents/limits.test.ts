/** The queue of a model against servers with different kinds of quota. The clock is simulated. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import type { Failure } from '../../src/activities/model/failure.ts';
import { Limiter } from '../../src/activities/model/limiter.ts';
import { type Limits, SharedLimits } from '../../src/activities/model/shared-limits.ts';
import { QanatError } from '../../src/common/errors.ts';

const { signal } = new AbortController();
const wait = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

let folder: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'qanat-test-'));
  jest.useFakeTimers({ now: 0 });
});
afterEach(() => {
  jest.useRealTimers();
  rmSync(folder, { recursive: true });
});

const worker = (id: string, isAlive = () => true) =>
  new Limiter('m', new SharedLimits(join(folder, 'm'), { id, isAlive }));

/** Tells whether a request is allowed, given the times of those that were. */
type Quota = (accepted: number[], now: number) => boolean;
const sliding =
  (count: number, ms: number): Quota =>
  (accepted, now) =>
    now - (accepted.at(-count) ?? -ms) >= ms;
const fixed =
  (count: number, ms: number): Quota =>
  (accepted, now) =>
    (accepted.at(-count) ?? -1) < now - (now % ms);
const bucket = (perSecond: number, size: number): Quota => {
  let full = 0;
  return (_, now) => {
    if (full - now > ((size - 1) * 1000) / perSecond) return false;
    full = Math.max(full, now) + 1000 / perSecond;
    return true;
  };
};

interface Load {
  items: number;
  width?: number;
  limits?: Limits;
  tokens?: number;
  retryAfterMs?: number;
  workers?: Limiter[];
}

async function run(
  quota: Quota,
  { items, width = 8, limits, tokens = 10, retryAfterMs, workers = [worker('a')] }: Load,
) {
  const seen = { accepted: [] as number[], refused: [] as number[], failures: [] as Failure[], running: 0, most: 0 };
  const call = async (limiter: Limiter): Promise<unknown> => {
    const permit = await limiter.acquire({ limits, promptTokens: tokens, replyTokens: 0, hasFallback: false, signal });
    if ('error' in permit) return seen.failures.push(permit);
    const isAllowed = quota(seen.accepted, Date.now());
    (isAllowed ? seen.accepted : seen.refused).push(Date.now());
    seen.most = Math.max(seen.most, ++seen.running);
    await wait(isAllowed ? 200 : 10);
    seen.running--;
    if (isAllowed) return permit.answered(tokens);
    const failure = permit.failed({ cause: 'rate', waitMs: retryAfterMs, error: new QanatError('agent', '429.') });
    return failure.cause === 'rate' ? call(limiter) : seen.failures.push(failure);
  };
  let left = items;
  const lanes = Array.from({ length: width }, async (_, lane) => {
    while (left-- > 0) await call(workers[lane % workers.length]);
  });
  await Promise.all([...lanes, jest.runAllTimersAsync()]);
  return { ...seen, seconds: (seen.accepted.at(-1) ?? 0) / 1000 };
}

const QUOTAS: [string, () => Quota][] = [
  ['a fixed minute', () => fixed(600, 60_000)],
  ['a sliding minute', () => sliding(600, 60_000)],
  ['a fixed second', () => fixed(10, 1000)],
  ['a sliding second', () => sliding(10, 1000)],
  ['a bucket', () => bucket(10, 10)],
];

test.each(QUOTAS)('without limits, 1,000 items use 90%% of 600 a minute in %s', async (_, quota) => {
  const { accepted, refused, seconds } = await run(quota(), { items: 1000, width: 50 });
  expect(accepted).toHaveLength(1000);
  expect(seconds).toBeLessThan(100 / 0.9);
  expect(refused.length).toBeLessThan(1000);
});

test.each(QUOTAS)('with limits, two workers together have no request refused in %s', async (_, quota) => {
  const limits = { requests_per_minute: 600 };
  const { accepted, refused, seconds } = await run(quota(), {
    items: 200,
    limits,
    workers: [worker('a'), worker('b')],
  });
  expect([accepted.length, refused.length]).toEqual([200, 0]);
  expect(seconds).toBeLessThan(20 / 0.9);
});

test('a quota of 60 a minute, with no Retry-After, drops no item and is asked seldom', async () => {
  const { accepted, refused } = await run(sliding(60, 60_000), { items: 200 });
  expect(accepted).toHaveLength(200);
  expect(refused.length).toBeLessThan(100);
});

test('one Retry-After holds back every caller', async () => {
  let asked = 0;
  const { accepted } = await run(() => ++asked !== 9, { items: 40, retryAfterMs: 30_000 });
  expect(accepted.filter((time) => time > 210 && time < 30_200)).toEqual([]);
  expect(accepted).toHaveLength(40);
});

test('a server that refuses everything for two minutes is a setup error for all who wait', async () => {
  const { failures } = await run(() => false, { items: 8 });
  expect(failures.map(({ error }) => error.kind)).toEqual(Array(8).fill('setup'));
  expect(Date.now()).toBeGreaterThan(120_000);
});

test('no minute has more than tokens_per_minute', async () => {
  const { accepted, refused } = await run(sliding(2, 60_000), {
    items: 6,
    tokens: 400,
    limits: { tokens_per_minute: 1000 },
  });
  expect([accepted.length, refused.length]).toEqual([6, 0]);
});

test('concurrency counts the calls of all workers, but not those of one that has died', async () => {
  const limits = { concurrency: 3 };
  expect((await run(() => true, { items: 20, limits, workers: [worker('a'), worker('b')] })).most).toBe(3);
  await worker('dead').acquire({ limits, promptTokens: 1, replyTokens: 1, hasFallback: false, signal });
  expect((await run(() => true, { items: 20, limits })).most).toBe(2);
  expect((await run(() => true, { items: 20, limits, workers: [worker('c', () => false)] })).most).toBe(3);
});
