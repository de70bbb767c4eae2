import { setTimeout as sleep } from 'node:timers/promises';
import type { Qanat } from '../client/qanat.ts';
import type { Run } from '../client/run.ts';
import { checkExpectation, type Problem } from './expectations.ts';
import type { TestCase } from './read.ts';
import { checkSteps } from './steps.ts';

export interface TestResult extends Pick<TestCase, 'file' | 'line' | 'name'> {
  passed: boolean;
  run_id: string;
  problems: Problem[];
}

/** Runs each test as a real run. A run outlives its client, so a caller that stops early must call `cancel`. */
export class TestRunner {
  private readonly open = new Set<Run>();
  private cancelled = false;

  constructor(private readonly qanat: Qanat) {}

  /** Runs `parallel` tests at a time. The results are in the order of the tests. */
  async run(tests: TestCase[], parallel: number): Promise<TestResult[]> {
    const results: TestResult[] = [];
    let next = 0;
    const runRemaining = async () => {
      while (next < tests.length && !this.cancelled) {
        const index = next++;
        results[index] = await this.runOne(tests[index] as TestCase);
      }
    };
    await Promise.all(Array.from({ length: Math.min(parallel, tests.length) }, runRemaining));
    return results;
  }

  /** Starts no more tests, and cancels the runs that are open. */
  async cancel(): Promise<void> {
    this.cancelled = true;
    await Promise.allSettled([...this.open].map((run) => run.cancel({ now: true })));
  }

  private async runOne({ file, line, name, request, expect, steps, timeoutMs }: TestCase): Promise<TestResult> {
    const run = await this.qanat.start(request);
    this.open.add(run);
    const closed = await Promise.race([run.result(), sleep(timeoutMs, undefined, { ref: false })]);
    if (!closed) await run.cancel({ now: true });
    this.open.delete(run);
    const problems = closed
      ? [...checkExpectation(expect, closed), ...checkSteps(steps, closed.data.ran ?? [])]
      : [{ message: `The run did not end within ${timeoutMs / 1000} s. Set 'timeout' to give it more time.` }];
    return { file, line, name, passed: problems.length === 0, run_id: run.id, problems };
  }
}
