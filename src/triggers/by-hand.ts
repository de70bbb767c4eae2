/** `qanat trigger`: fires a schedule now, or once for each of its times in a span. */
import { randomUUID } from 'node:crypto';
import type { ReconnectingClient } from '../client/connection/reconnecting-client.ts';
import { parseTime } from '../common/duration.ts';
import { QanatError } from '../common/errors.ts';
import { LIMITS } from '../common/limits.ts';
import { didYouMean, preview } from '../common/text.ts';
import type { Timing, TriggerEntry } from '../project/config/triggers.ts';
import { CONFIG_FILE } from '../project/file-names.ts';
import type { Fired } from '../protocol/triggers.ts';
import { fire } from './fire.ts';
import { slotName } from './slots.ts';
import { isoSeconds, nextTimes, wallClock } from './times.ts';

const DAY_MS = 86_400_000;

export type Schedule = TriggerEntry & { timing: Timing };

export interface FiredSlot extends Fired {
  scheduled_at: string;
}

const invalid = (message: string) => new QanatError('invalid', message);

export function scheduleNamed(name: string, triggers: TriggerEntry[]): Schedule {
  const schedules = triggers.filter((trigger): trigger is Schedule => trigger.timing !== undefined);
  const [found, second] = schedules.filter((trigger) => trigger.name === name);
  if (second)
    throw invalid(`${CONFIG_FILE}:${second.at.line}: Two schedules are called '${name}'. Give each its own name.`);
  if (found) return found;
  const other = triggers.find((trigger) => trigger.name === name);
  if (other)
    throw invalid(`'${name}' is no schedule: its kind is ${other.kind}. Only a schedule can be fired by hand.`);
  const names = schedules.map((trigger) => trigger.name);
  const hint = didYouMean(name, names) || ' `qanat list --triggers` shows those that there are.';
  throw invalid(`There is no schedule '${name}' in ${CONFIG_FILE}.${hint}`);
}

/** The times of a schedule from `from` to `to`, both included. Throws `invalid` unless all of them may run. */
export function timesBetween({ name, timing }: Schedule, from: string, to: string, now = Date.now()): string[] {
  const [start, end] = [boundOf('--from', from, timing), boundOf('--to', to, timing)];
  if (end < start) throw invalid('--to is before --from.');
  const times = nextTimes(timing, start - 1, LIMITS.backfillSlots + 1, end);
  if (times.length > LIMITS.backfillSlots)
    throw invalid(`The span has more than the limit of ${LIMITS.backfillSlots} times of '${name}'. Divide it.`);
  if (times.length === 0) throw invalid(`'${name}' has no time from ${isoSeconds(start)} to ${isoSeconds(end)}.`);
  // Its run would come too early, and there would be none when it is due.
  const future = times.find((time) => time > now);
  if (future !== undefined) throw invalid(`${isoSeconds(future)} is still to come. End the span before it.`);
  return times.map(isoSeconds);
}

/** A date alone is that whole day in the schedule's time zone. */
function boundOf(option: '--from' | '--to', text: string, timing: Timing): number {
  const time = parseTime(text);
  if (time !== undefined) return time;
  const midnight = parseTime(`${text}T00:00Z`);
  if (midnight === undefined)
    throw invalid(
      `${option} must be a date or a time with its zone, such as 2030-01-31T09:00Z, not ${preview(text, 60)}.`,
    );
  const local = option === '--from' ? midnight : midnight + DAY_MS - 1;
  const wall = wallClock('timezone' in timing ? timing.timezone : 'UTC');
  const offsetAt = (instant: number) => wall(instant) - instant;
  return local - offsetAt(local - offsetAt(local));
}

/** Each call starts a run of its own. */
export async function fireNow(link: ReconnectingClient, trigger: Schedule): Promise<FiredSlot> {
  return fireAt(link, trigger, isoSeconds(Date.now()), randomUUID());
}

/** Starts all the runs at once, and lets them take turns. A time that has had its run gets no second one. */
export async function backfill(link: ReconnectingClient, trigger: Schedule, times: string[]): Promise<FiredSlot[]> {
  const inTurns = {
    ...trigger,
    max_parallel_runs: trigger.max_parallel_runs ?? (trigger.overlap === 'allow' ? undefined : 1),
  };
  const fired: FiredSlot[] = [];
  for (const time of times) fired.push(await fireAt(link, inTurns, time, slotName(trigger, time)));
  return fired;
}

async function fireAt(link: ReconnectingClient, trigger: Schedule, time: string, id: string): Promise<FiredSlot> {
  const occurrence = { id, at: Date.now(), facts: { scheduled_at: time }, payloadFor: () => ({}) };
  return { scheduled_at: time, ...(await link.call((connection) => fire(connection, [trigger], occurrence))) };
}
