/** The worker's part of a `rate`: the last, short wait before an effect. See workflows/steps/fan-out/pacer.ts. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pace, RunContext } from '../../protocol/effects.ts';

/** However the clocks of the server and the worker differ. */
const MAX_WAIT_MS = 3000;

/** When each loop last began an item on this worker, and when each of its attempts began. */
const began = new Map<string, number>();

/** Effects that come late, as after a crash, would begin together. So they also keep their distance from one another. */
export async function awaitPace({ journal }: RunContext, { loop, start, at, intervalMs }: Pace): Promise<void> {
  const [ofLoop, ofStart] = [`${journal} loop ${loop}`, `${journal} start ${start}`];
  const now = Date.now();
  let due = began.get(ofStart);
  if (due === undefined) {
    due = Math.min(Math.max(now, at, (began.get(ofLoop) ?? -Infinity) + intervalMs), now + MAX_WAIT_MS);
    for (const key of [ofLoop, ofStart]) remember(key, due, due - now + Math.min(intervalMs, MAX_WAIT_MS));
  }
  if (due > now) await sleep(due - now);
}

function remember(key: string, time: number, ms: number): void {
  began.set(key, time);
  setTimeout(() => began.get(key) === time && began.delete(key), ms).unref();
}
