import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { REPO, TestProject } from '../support/project.ts';

/** Waits until the test has made the file `go`. */
export const HOLD = 'until [ -e go ]; do sleep 0.02; done';

export const shell = (script: string, more: object = {}) => ({
  type: 'shell',
  script,
  env: {},
  stdin: '',
  timeoutMs: 60_000,
  parse: 'full',
  ...more,
});

/** A call of the tool in worker.js. Its result is the pid of the worker that made it. */
export const note = (line: string, args: { hold?: true; safe?: boolean } = {}, more: object = {}) => ({
  type: 'tool',
  name: 'note',
  args: { line, ...args },
  ...more,
});

/** A process that has exited counts as gone before it has been waited for. */
export function isRunning(pid: number): boolean {
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

export class WorkerProcess {
  private requests = 0;
  private readonly waiting = new Map<number, (outcome: unknown) => void>();

  constructor(readonly child: ChildProcess) {
    child.on('message', ({ id, outcome }: any) => this.waiting.get(id)?.(outcome));
    // Tests end it only by a signal. An exit code means that it broke, and then no test should wait for it.
    child.on('exit', (code) => {
      if (code !== null) for (const resolve of this.waiting.values()) resolve(`The worker exited with ${code}.`);
    });
  }

  /** Gives the outcome. The same step is the same effect, whichever worker is asked. */
  perform(step: string, effect: object): Promise<any> {
    return this.ask({ step, effect });
  }

  /** As a cancel with `--now` does. */
  async killEffect(step: string): Promise<void> {
    await this.ask({ step });
  }

  async crash(): Promise<void> {
    if (this.child.kill('SIGKILL')) await once(this.child, 'exit');
  }

  private ask(request: object): Promise<any> {
    const id = ++this.requests;
    this.child.send({ id, ...request });
    return new Promise((resolve) => this.waiting.set(id, resolve));
  }
}

const cleanUps: (() => Promise<void>)[] = [];
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));

/** A project with one open run, and workers that share its journal. Without the sandbox, commands see real pids. */
export async function workspace(count: number): Promise<[TestProject, ...WorkerProcess[]]> {
  const p = new TestProject({});
  p.write({ 'qanat.yaml': 'shell: {sandbox: "off"}' });
  const workers = Array.from(
    { length: count },
    () => new WorkerProcess(fork(join(REPO, 'test/journal/worker.js'), { cwd: p.root, execArgv: [] })),
  );
  cleanUps.push(async () => {
    p.write({ go: '' });
    await Promise.all(workers.map((worker) => worker.crash()));
  });
  await Promise.all(workers.map(({ child }) => once(child, 'message')));
  return [p, ...workers];
}
