import type { Client } from '@temporalio/client';
import { QanatError } from '../dsl/errors.ts';
import type { Admission } from '../protocol/activities.ts';
import { readPayload } from './payloads.ts';
import { describeRun } from './records.ts';

export type Pinned = Pick<Admission, 'plan' | 'input'>;

/** What admission, the run's first activity, put into its history. It needs no worker. */
export async function readPinned(client: Client, id: string): Promise<Pinned> {
  const { closeTime } = await describeRun(client, id);
  const { events } = await client.workflow.getHandle(id).fetchHistory();
  const completed = events?.find((event) => event.activityTaskCompletedEventAttributes);
  const admission = await readPayload<Admission>(
    client,
    completed?.activityTaskCompletedEventAttributes?.result?.payloads?.[0],
  );
  if (admission?.plan) return { plan: admission.plan, input: admission.input };
  const reason = closeTime ? 'it was never admitted' : 'no worker has taken it yet';
  throw new QanatError('invalid', `Run ${id} has no steps to show: ${reason}.`);
}
