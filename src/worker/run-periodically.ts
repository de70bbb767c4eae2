import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime } from '@temporalio/worker';
import { messageOf } from '../common/errors.ts';

/** Does a chore again and again until `signal` aborts. A failure is logged, and the next round tries again. */
export async function repeat(
  name: string,
  pauseMs: number,
  signal: AbortSignal,
  chore: () => Promise<unknown>,
): Promise<void> {
  for (
    let pause = Math.min(pauseMs, 10_000);
    await sleep(pause, true, { signal }).catch(() => false);
    pause = pauseMs
  ) {
    await chore().catch((error) => {
      if (!signal.aborted)
        Runtime.instance().logger.warn(`${name} failed, and will be tried again: ${messageOf(error)}`);
    });
  }
}
