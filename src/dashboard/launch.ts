import { setTimeout as sleep } from 'node:timers/promises';
import type { Qanat } from '../client/qanat.ts';
import type { Run } from '../client/run.ts';
import type { Launched } from './views.ts';

/** After this the run's own page is shown, which says so if no worker has taken it. */
const ADMISSION_MS = 5000;

/** Nobody waits for a run that the dashboard starts, so its failure goes to the inbox. */
export const ON_SETTLE = 'deliver_failure';

/** Waits for admission, so that a form can show why its run was refused. */
export async function launched(qanat: Qanat, run: Run): Promise<Launched> {
  const refusal = await Promise.race([run.admitted(), sleep(ADMISSION_MS, undefined, { ref: false })]);
  if (refusal?.status !== 'error') return { run_id: run.id };
  // The refusal is handed over here, so the inbox need not hold it too.
  await qanat.acknowledge(run.id);
  return { run_id: run.id, error: refusal.data.error };
}
