import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { afterAll } from '@jest/globals';
import type { Client } from '@temporalio/client';
import { connect, type Qanat } from '../../dist/index.js';
import type { RunRequest } from '../../src/protocol/request.ts';

export const REPO = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(REPO, 'dist/cli/main.js');

type Env = Record<string, string | undefined>;
export type Files = Record<string, string>;

interface ProjectOptions {
  /** For its workers and its CLI. */
  env?: Env;
  /** `false` starts none. */
  worker?: boolean;
  /** To share a task queue with another project. */
  taskQueue?: string;
}

interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
}

type Running = ChildProcess & { output: { stdout: string; stderr: string }; finished: Promise<Finished> };

const projects = new Set<TestProject>();
afterAll(() => Promise.all([...projects].map((each) => each.close())));

/** A scratch folder with a `qanat worker` process, on a task queue of its own on the shared server. */
export async function project(files: Files = {}, options: ProjectOptions = {}): Promise<TestProject> {
  const made = new TestProject(options);
  made.write(files);
  made.qanat = await connect({ root: made.root, address: made.env.TEMPORAL_ADDRESS, taskQueue: made.taskQueue });
  if (options.worker !== false) made.startWorker();
  return made;
}

export class TestProject {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), 'qanat-test-')));
  readonly taskQueue: string;
  readonly env: Env;
  /** The library's client. */
  qanat!: Qanat;
  /** The worker that was started last. */
  worker!: Running;
  private readonly processes: Running[] = [];

  constructor({ env, taskQueue = `test-${randomUUID()}` }: ProjectOptions) {
    this.taskQueue = taskQueue;
    this.env = {
      ...process.env,
      TEMPORAL_ADDRESS: process.env.QANAT_TEST_ADDRESS,
      QANAT_TASK_QUEUE: taskQueue,
      // It would turn on --logs, and the tests must behave the same in CI and outside it.
      CI: undefined,
      ...env,
    };
    projects.add(this);
  }

  write(files: Files): void {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
    }
  }

  path = (name: string) => join(this.root, name);
  has = (name: string) => existsSync(this.path(name));
  read = (name: string) => readFileSync(this.path(name), 'utf8');
  /** None, if the file is missing. */
  lines = (name: string) => (this.has(name) ? this.read(name).split('\n').filter(Boolean) : []);

  /** Runs a definition, or an order, to its end. Gives the contract's `{status, data}`. */
  run(what: string | RunRequest, input?: object): Promise<any> {
    return this.qanat.run(requestOf(what, input));
  }

  start(what: string | RunRequest, input?: object) {
    return this.qanat.start(requestOf(what, input));
  }

  /** The output of a run that has to succeed. */
  async output(what: string | RunRequest, input?: object): Promise<any> {
    const result = await this.run(what, input);
    if (result.status !== 'ok') throw new Error(`The run did not succeed: ${JSON.stringify(result)}`);
    return result.data.output;
  }

  /** The Temporal client behind the library's. */
  temporal(): Promise<Client> {
    return this.qanat.link.call(async ({ client }) => client);
  }

  /** How many workers have polled the task queue. */
  async pollers(): Promise<number> {
    const request = { namespace: 'default', taskQueue: { name: this.taskQueue }, taskQueueType: 1 };
    return (await (await this.temporal()).workflowService.describeTaskQueue(request)).pollers.length;
  }

  cli(args: string[], options: { stdin?: string; env?: Env } = {}): Promise<Finished> {
    const child = this.spawnCli(args, options.env);
    child.stdin!.on('error', () => {}).end(options.stdin);
    return child.finished;
  }

  spawnCli(args: string[], env: Env = {}): Running {
    const child = spawn(process.execPath, [CLI, ...args], { cwd: this.root, env: { ...this.env, ...env } });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
      });
    }
    const finished = once(child, 'close').then(([code]) => ({ code, ...output }));
    const running = Object.assign(child, { output, finished });
    this.processes.push(running);
    return running;
  }

  /** It does not wait: runs wait for the worker. */
  startWorker(env?: Env): Running {
    this.worker = this.spawnCli(['worker'], env);
    return this.worker;
  }

  /** `kill -9`. */
  async killWorker(worker = this.worker): Promise<void> {
    if (worker.exitCode !== null || worker.signalCode !== null) return;
    worker.kill('SIGKILL');
    await once(worker, 'exit');
  }

  async close(): Promise<void> {
    projects.delete(this);
    await Promise.all(this.processes.map((child) => this.killWorker(child)));
    await this.qanat?.close();
    // Idle supervisors clear up after themselves when their worker has gone.
    rmSync(this.root, { recursive: true, force: true, maxRetries: 10 });
  }
}

function requestOf(what: string | RunRequest, input?: object): RunRequest {
  return { ...(typeof what === 'string' ? { definition: what } : what), ...(input && { input }) } as RunRequest;
}

/** Waits until `probe` gives something truthy, and gives that. */
export async function until<T>(probe: () => T | Promise<T>, timeoutMs = 60_000): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(25)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${probe}`);
}

/** A pipeline called `main` with these steps, which are written as a YAML list. */
export const pipeline = (steps: string, header = '') => `pipeline: main\n${header}\nsteps:\n${steps}\n`;
