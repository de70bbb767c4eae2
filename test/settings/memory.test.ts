import { afterEach, expect, jest, test } from '@jest/globals';
import { RequestQueue } from '../../src/client/connection/request-queue.ts';
import { HeldVariables } from '../../src/embedded/variables.ts';

afterEach(() => void jest.useRealTimers());

test("the embedded worker forgets a terminal's variables once no open run needs them", async () => {
  jest.useFakeTimers();
  const held = new HeldVariables({ variables: {}, pinned: false }, {});
  const hold = async (KEY: string) => (await held.answer({ type: 'hold', variables: { KEY } })).id!;
  const [open, closed] = [await hold('a'), await hold('b')];
  expect(await hold('a')).toBe(open);
  const sweep = async () => {
    jest.advanceTimersByTime(60_000);
    await held.sweep(async () => new Set([open]));
    return Object.keys(held.handover.terminals!);
  };
  expect(await sweep()).toEqual([open, closed]);
  expect(await sweep()).toEqual([open]);
});

test('the variables of a daemon of format 1 serve its open runs, and new triggered runs only if it was `up`', async () => {
  for (const pinned of [true, false]) {
    const held = new HeldVariables({ variables: { KEY: 'old' }, pinned }, { KEY: 'new', OTHER: 'new' });
    expect((await held.answer({ type: 'recall', id: 'format-1' })).variables).toMatchObject({ KEY: 'old' });
    expect([held.worker.KEY, held.worker.OTHER]).toEqual([pinned ? 'old' : undefined, undefined]);
  }
});

test('a burst of requests goes out a few at a time, in order, and all of them are made', async () => {
  const queue = new RequestQueue();
  const order: number[] = [];
  let [inFlight, most] = [0, 0];
  const request = async (index: number) => {
    order.push(index);
    most = Math.max(most, ++inFlight);
    await new Promise(setImmediate);
    inFlight--;
    if (index % 7 === 0) throw new Error('refused');
  };
  const all = Array.from({ length: 500 }, (_, index) => index);
  await Promise.allSettled(all.map((index) => queue.run(() => request(index))));
  expect([order, most]).toEqual([all, 32]);
});

test('when the server answers nobody, the requests that wait fail with the first', async () => {
  const queue = new RequestQueue();
  const outage = Object.assign(new Error('unavailable'), { code: 14, details: '', metadata: {} });
  const request = jest.fn(() => new Promise((_, reject) => setImmediate(reject, outage)));
  const results = await Promise.allSettled(Array.from({ length: 500 }, () => queue.run(request)));
  expect(results.every(({ status }) => status === 'rejected')).toBe(true);
  expect(request).toHaveBeenCalledTimes(32);
});
