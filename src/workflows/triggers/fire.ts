/** Events and slots are workflows, so that they outlast any outage and a worker does the matching. */
import { ApplicationFailure, continueAsNew, workflowInfo } from '@temporalio/workflow';
import { isMap } from '../../common/json.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../../protocol/activities.ts';
import type { Fired, QanatEvent, Slot, TriggerActivities } from '../../protocol/triggers.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { Commands, LONG_HEARTBEAT_TIMEOUT_MS, RETRY_FOR_EVER, UNCOUNTED } from '../engine/commands.ts';
import { deliver } from '../run/delivery.ts';

/** Temporal ends the id of a scheduled workflow with its time, such as `2027-01-02T09:00:00Z`. */
const TIME_CHARS = 20;
const LATE_MS = 1000;
const MAX_EVENTS = 1000;

export function triggerActivities(commands: Commands, heartbeatTimeout = HEARTBEAT_TIMEOUT_MS) {
  const options = {
    startToCloseTimeout: '1 day',
    heartbeatTimeout,
    retry: RETRY_FOR_EVER,
  } as const;
  return commands.activity<TriggerActivities>(options, UNCOUNTED);
}

export async function event(given: QanatEvent): Promise<Fired> {
  const commands = new Commands();
  return deliverFailures(await triggerActivities(commands).fireEvent(requireSignedObject(given)), commands);
}

/**
 * Its schedule skips every slot that comes due while this is open. That is how missed slots collapse into one, and,
 * since it can stay open for as long as its run, how overlap is skipped. With `runsAll`, those slots wait instead.
 */
export async function scheduleSlot(given: Slot, done?: string): Promise<Fired> {
  const slot = requireSignedObject(given);
  const commands = new Commands();
  const { latestSlot, nextToCatchUp, fireSlot } = triggerActivities(commands);
  const { untilClosed } = triggerActivities(commands, LONG_HEARTBEAT_TIMEOUT_MS);
  const first = workflowInfo().workflowId.slice(-TIME_CHARS);
  const fire = async (due: string) => {
    const { exclusive, ...fired } = await deliverFailures(await fireSlot(slot, due), commands);
    if (exclusive) for (const id of fired.run_ids) await untilClosed({ id });
    return fired;
  };
  if (!slot.runsAll) return fire(Date.now() - Date.parse(first) < LATE_MS ? first : await latestSlot(first));

  for (let due = done; ; ) {
    due = await nextToCatchUp(slot, first, due);
    const fired = await fire(due);
    if (due === first) return fired;
    if (workflowInfo().historyLength > MAX_EVENTS) return continueAsNew<typeof scheduleSlot>(slot, due);
  }
}

async function deliverFailures<T extends Fired>(fired: T, commands: Commands): Promise<T> {
  for (const data of requireSignedObject(fired).failures) await deliver({ status: 'error', data }, commands);
  return fired;
}

function requireSignedObject<T>(value: T): T {
  if (isMap(value as unknown) && !isUnsigned(value)) return value;
  throw ApplicationFailure.nonRetryable("Triggers take only an object that the project's owner wrote.", 'denied');
}
