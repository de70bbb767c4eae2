// Workflows that show how the SDK behaves, for test/temporal-internals.test.ts.
import { workflowInfo } from '@temporalio/workflow';

export const firstHistoryLength = async () => workflowInfo().historyLength;

export async function wait() {
  await new Promise(() => {});
}

export async function spin(ms) {
  const { now } = workflowInfo().unsafe;
  for (const end = now() + ms; now() < end; );
  return workflowInfo().historyLength;
}

export async function forgetRejection() {
  void Promise.reject(new Error('nobody waits for this'));
  await wait();
}
