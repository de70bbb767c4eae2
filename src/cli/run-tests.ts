import { setTimeout as sleep } from 'node:timers/promises';
import { hasPoller } from '../client/inspect/runs.ts';
import type { Qanat } from '../client/qanat.ts';
import { QanatError } from '../common/errors.ts';
import { render } from '../render/text.ts';
import type { TestCase } from '../testing/read.ts';
import { type TestResult, TestRunner } from '../testing/run.ts';
import { exitCodeOf, onSignal } from './signals.ts';
import { NO_WORKER_AFTER_MS, noWorkerText } from './watch/follow-run.ts';

/** Runs the tests, and leaves no run open, even after a signal or when there is no worker. */
export async function runTests(qanat: Qanat, tests: TestCase[], parallel: number): Promise<TestResult[]> {
  const runner = new TestRunner(qanat);
  const cancel = () => runner.cancel();
  onSignal((signal) => ({ status: 'cancelled', data: {}, exit: exitCodeOf(signal), after: cancel }));
  const finished = runner.run(tests, parallel);
  return Promise.race([finished, requireWorker(qanat).then(() => finished)]).finally(cancel);
}

async function requireWorker(qanat: Qanat): Promise<void> {
  // Connecting to the embedded server has already started its worker.
  if ((await qanat.link.connected()).endpoint.signingKey) return;
  await sleep(NO_WORKER_AFTER_MS, undefined, { ref: false });
  if (await qanat.link.call(hasPoller)) return;
  throw new QanatError('setup', render(await noWorkerText(qanat, 'No test has run.')));
}
