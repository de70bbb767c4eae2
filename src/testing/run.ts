import { setTimeout as sleep } from 'node:timers/promises';
import { render } from '../cli/output/text.ts';
import { exitCodeOf, onSignal } from '../cli/signals.ts';
import { NO_WORKER_AFTER_MS, noWorkerText } from '../cli/watch/follow-run.ts';
import { hasPoller } from '../client/inspect/runs.ts';
import type { Qanat } from '../client/qanat.ts';
import type { Run } from '../client/run.ts';
import { QanatError } from '../common/errors.ts';
import { judge, type Problem } from './judge.ts';
import type { TestCase } from './read.ts';

export interface TestResult extends Pick<TestCase, 'file' | 'line' | 'name'> {
  passed: boolean;
  run_id: string;
  problems: Problem[];
}

/** Runs `parallel` tests at a time. A run outlives its client, so none is left open, however this ends. */
export async function runTests(qanat: Qanat, tests: TestCase[], parallel: number): Promise<TestResult[]> {
  const open = new Set<Run>();
  const queue = [...tests.entries()].reverse();
  const abandon = async () => {
    queue.length = 0;
    await Promise.allSettled([...open].map((run) => run.cancel({ now: true })));
  };
  onSignal((signal) => ({ status: 'cancelled', data: {}, exit: exitCodeOf(signal), after: abandon }));

  const results: TestResult[] = [];
  const lane = async () => {
    for (let next = queue.pop(); next; next = queue.pop()) {
      const [index, { file, line, name, ...test }] = next;
      const run = await qanat.start(test.order);
      open.add(run);
      const settled = await Promise.race([run.result(), sleep(test.timeoutMs, undefined, { ref: false })]);
      if (!settled) await run.cancel({ now: true });
      open.delete(run);
      const late = { message: `The run did not end within ${test.timeoutMs / 1000} s. 'timeout' gives it longer.` };
      const problems = settled ? judge(test.expect, settled) : [late];
      results[index] = { file, line, name, passed: problems.length === 0, run_id: run.id, problems };
    }
  };
  const finished = Promise.all(Array.from({ length: Math.min(parallel, tests.length) }, lane));
  await Promise.race([finished, requireWorker(qanat).then(() => finished)]).finally(abandon);
  return results;
}

async function requireWorker(qanat: Qanat): Promise<void> {
  // The embedded worker is known to be on its way.
  if ((await qanat.link.connected()).endpoint.signingKey) return;
  await sleep(NO_WORKER_AFTER_MS, undefined, { ref: false });
  if (await qanat.link.call(hasPoller)) return;
  throw new QanatError('setup', render(await noWorkerText(qanat, 'No test has run.')));
}
