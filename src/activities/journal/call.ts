/** Effects that run inside a worker, and so die with it: tool calls and model calls. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Done } from '../effects/performer.ts';
import {
  type Attempt,
  type AttemptResult,
  isKilled,
  isObsolete,
  killedError,
  pollDelay,
  timeoutError,
} from './attempt.ts';

const KILL_POLL_MS = 100;

/** Runs the call until it ends, is killed or times out. One that ignores its signal is left behind. */
export function makeCall(
  place: Pick<Attempt, 'journal' | 'name'>,
  run: () => Promise<Done>,
  abort: AbortController,
  timeoutMs = Infinity,
): Promise<AttemptResult> {
  const began = Date.now();
  return new Promise<AttemptResult>((resolve) => {
    const end = (ending: AttemptResult) => {
      clearInterval(timer);
      resolve(ending);
    };
    const timer = setInterval(() => {
      const late = Date.now() - began >= timeoutMs;
      if (!late && !isKilled(place)) return;
      const error = late ? timeoutError('The call', timeoutMs) : killedError();
      end({ error });
      abort.abort(error);
    }, KILL_POLL_MS);
    (async () => run())().then(
      (done) => end({ done }),
      (error) => end({ error }),
    );
  });
}

/** Waits while another worker is at work on a call. One that is only paused is waited for, unless a repeat is harmless. */
export async function awaitCall(attempt: Attempt): Promise<AttemptResult> {
  const { liveness, entry } = attempt;
  for (let polls = 0; !isObsolete(attempt) && entry.owner !== liveness.id && liveness.isAlive(entry.owner); polls++) {
    if (liveness.isSilent(entry.owner) && (entry.repeat === 'safe' || isKilled(attempt))) break;
    await sleep(pollDelay(polls));
  }
  return { unknown: 'its worker stopped in the middle of the call' };
}
