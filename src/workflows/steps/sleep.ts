import { readSleepDuration, readSleepTime } from '../../common/duration.ts';
import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { SleepStep } from '../../dsl/plan.ts';
import type { Scope } from '../engine/engine.ts';
import { resolve } from '../engine/scope.ts';

/** A shorter sleep is over before anyone has looked. */
const SHOWN_MS = 2000;

export async function runSleep(step: SleepStep, scope: Scope): Promise<Json> {
  const { engine, config } = scope;
  const now = engine.now();
  const read =
    'for' in step ? readSleepDuration(resolve(step.for, scope)) : readSleepTime(resolve(step.until, scope), now);
  if ('problem' in read) throw new QanatError('expression', `\`${'for' in step ? 'for' : 'until'}\` ${read.problem}`);
  // A test does not wait.
  if (config.real !== undefined) return scope.pipe;

  const end = 'for' in step ? await firstDeadline(read.ms, now, scope) : read.ms;
  // A replay may read a later time here, but not in a task that starts the timer.
  const hide = end - Date.now() > SHOWN_MS ? engine.showWait({ until: new Date(end).toISOString() }, scope) : undefined;
  if (end > Date.now()) await engine.sleep(end - Date.now(), scope, 'sleeps');
  hide?.();
  if (end > Date.now()) scope.stop.check();
  return scope.pipe;
}

/** A retry does not sleep all over again: it waits for the deadline that the earlier run set, if that is still to come. */
async function firstDeadline(ms: number, now: number, scope: Scope): Promise<number> {
  const decision = { topic: `sleep:${ms}` };
  const earlier = await scope.engine.recall(decision, scope);
  if (earlier !== undefined) return earlier as number;
  await scope.engine.decide(decision, now + ms, scope);
  return now + ms;
}
