import { type ChildProcess, execSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { findBubblewrap } from '../../src/system/programs/find.ts';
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

  /** Not the child's, if the worker has a mount namespace. */
  pid = 0;

  constructor(private readonly child: ChildProcess) {
    child.on('message', ({ id, outcome }: any) => this.waiting.get(id)?.(outcome));
    // Tests end it only by a signal. An exit code means that it broke, and then no test should wait for it.
    child.on('exit', (code) => {
      if (code !== null) for (const resolve of this.waiting.values()) resolve(`The worker exited with ${code}.`);
    });
  }

  async started(): Promise<void> {
    [{ pid: this.pid }] = await once(this.child, 'message');
  }

  /**
   * Gives the outcome. The same step is the same effect, whichever worker is asked. With `signal`, the worker makes the
   * file `interrupted` and sends itself that signal as soon as it has written the entry.
   */
  perform(step: string, effect: object, signal?: NodeJS.Signals): Promise<any> {
    return this.ask({ step, effect, signal });
  }

  signal(name: NodeJS.Signals): void {
    process.kill(this.pid, name);
  }

  /** As a cancel with `--now` does. */
  async killEffect(step: string): Promise<void> {
    await this.ask({ step });
  }

  async crash(): Promise<void> {
    if (!this.child.connected || !isRunning(this.pid)) return;
    this.signal('SIGKILL');
    await once(this.child, 'exit');
  }

  private ask(request: object): Promise<any> {
    const id = ++this.requests;
    this.child.send({ id, ...request });
    return new Promise((resolve) => this.waiting.set(id, resolve));
  }
}

const cleanUps: (() => Promise<void>)[] = [];
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));

export interface Machine {
  sandbox?: 'required';
  /** The program at /bin/sh. With it, there is no `setsid`. Both hold only in a mount namespace of the workers' own. */
  sh?: 'bash' | 'sh';
}

async function nodeOn({ sh }: Machine): Promise<{ execPath?: string; execArgv: string[] }> {
  if (sh === undefined) return { execArgv: [] };
  const find = (name: string) => realpathSync(execSync(`command -v ${name}`, { encoding: 'utf8' }).trim());
  const mounts = ['--dev-bind', '/', '/', '--bind', find(sh), find('sh'), '--dev-bind', '/dev/null', find('setsid')];
  return { execPath: await findBubblewrap(process.env), execArgv: [...mounts, process.execPath] };
}

/** A project with one open run, and workers that share its journal. */
export async function workspace(count: number, machine: Machine = {}): Promise<[TestProject, ...WorkerProcess[]]> {
  const p = new TestProject({});
  p.write({ 'qanat.yaml': `shell: {sandbox: "${machine.sandbox ?? 'off'}"}` });
  const options = { cwd: p.root, ...(await nodeOn(machine)) };
  const workers = Array.from(
    { length: count },
    () => new WorkerProcess(fork(join(REPO, 'test/journal/worker.js'), options)),
  );
  cleanUps.push(async () => {
    p.write({ go: '' });
    await Promise.all(workers.map((worker) => worker.crash()));
  });
  await Promise.all(workers.map((worker) => worker.started()));
  return [p, ...workers];
}
