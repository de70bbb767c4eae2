/** What admission put into a run's history. Reading it needs no worker. */
import type { Client } from '@temporalio/client';
import { QanatError } from '../../common/errors.ts';
import type { Admission, AdmissionResult, Deferral } from '../../protocol/activities.ts';
import { readPayload } from '../payloads/read.ts';
import { activityResultOf } from '../temporal-internals.ts';
import { describeRun } from './runs.ts';

export type AdmittedRun = Pick<Admission, 'plan' | 'input'>;

/** Resolves once a worker has admitted the run, and with nothing if it was refused or has closed without that. */
export function awaitAdmission(client: Client, id: string): Promise<Admission | undefined> {
  return readAdmission(client, id, true);
}

export async function readAdmitted(client: Client, id: string): Promise<AdmittedRun> {
  const { closeTime } = await describeRun(client, id);
  const admission = await readAdmission(client, id, false);
  if (admission) return { plan: admission.plan, input: admission.input };
  const reason = closeTime ? 'it was never admitted' : 'no worker has taken it yet';
  throw new QanatError('invalid', `Run ${id} has no steps to show: ${reason}.`);
}

/** Admission's answer is the first result of an activity, local or not, that does not defer to another. */
async function readAdmission(client: Client, id: string, waitNewEvent: boolean): Promise<Admission | undefined> {
  const { namespace } = client.options;
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace, execution: { workflowId: id }, waitNewEvent, nextPageToken };
    const page = await client.workflowService.getWorkflowExecutionHistory(request);
    for (const event of page.history?.events ?? []) {
      const answer = await readPayload<AdmissionResult | Deferral>(client, activityResultOf(event));
      if (answer && !('deferTo' in answer)) return 'plan' in answer ? answer : undefined;
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
  return undefined;
}
