/** Events and slots are workflows, so that they outlast any outage and a worker does the matching. */
import { ApplicationFailure, workflowInfo } from '@temporalio/workflow';
import { isMap } from '../../common/json.ts';
import type { Fired, QanatEvent, Slot } from '../../protocol/triggers.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { deliver } from '../settle.ts';
import { triggerActivities } from './activities.ts';

/** Temporal ends the id of a scheduled workflow with its time, such as `2027-01-02T09:00:00Z`. */
const TIME_CHARS = 20;
const LATE_MS = 1000;

export async function event(given: QanatEvent): Promise<Fired> {
  return reported(await triggerActivities().fireEvent(owners(given)));
}

/**
 * Its schedule skips every slot that comes due while this is open. That is how missed slots collapse into one, and,
 * since it can stay open for as long as its run, how overlap is skipped.
 */
export async function scheduleSlot(given: Slot): Promise<Fired> {
  const slot = owners(given);
  const { latestSlot, fireSlot, untilClosed } = triggerActivities();
  const first = workflowInfo().workflowId.slice(-TIME_CHARS);
  const due = Date.now() - Date.parse(first) < LATE_MS ? first : await latestSlot(first);
  const { exclusive, ...fired } = await reported(await fireSlot(slot, due));
  if (exclusive) for (const id of fired.run_ids) await untilClosed({ id });
  return fired;
}

async function reported<T extends Fired>(fired: T): Promise<T> {
  for (const data of owners(fired).failures) await deliver({ status: 'error', data });
  return fired;
}

function owners<T>(value: T): T {
  if (isMap(value as unknown) && !isUnsigned(value)) return value;
  throw ApplicationFailure.nonRetryable("Triggers take only an object that the project's owner wrote.", 'denied');
}
