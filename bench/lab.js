// Servers, workers and projects for one suite. Everything listens on loopback and is ended with the suite.
import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Client as McpClient } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client, Connection } from '@temporalio/client';
import { freePort, startServer, untilListening } from '../dist/embedded/server.js';
import { connect } from '../dist/index.js';
import { endProcess, markOf } from '../dist/system/processes.js';
import { findTemporal } from '../dist/system/programs/find.js';

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const CLI = here('../dist/cli/main.js');
export const SANDBOX_OFF = 'shell: {sandbox: "off"}\n';
export const SANDBOX_ON = 'shell: {sandbox: required}\n';

export async function run(program, args, options) {
  return (await promisify(execFile)(program, args, { maxBuffer: 2 ** 30, ...options })).stdout;
}

/** The processes of a project's embedded pair, by what they are. */
export function pidsOf(root, kind) {
  const pattern = kind === 'server' ? /\0start-dev\0/ : /^[^\0]*node\0.*qanat.*worker/;
  return readdirSync('/proc').filter((pid) => {
    try {
      return (
        readlinkSync(`/proc/${pid}/cwd`).startsWith(root) && pattern.test(readFileSync(`/proc/${pid}/cmdline`, 'utf8'))
      );
    } catch {
      return false;
    }
  });
}

export class Lab {
  #cleanUps = [];

  defer(cleanUp) {
    this.#cleanUps.unshift(cleanUp);
  }

  async close() {
    for (const cleanUp of this.#cleanUps.splice(0)) await cleanUp();
  }

  folder(files = {}) {
    const root = realpathSync(mkdtempSync(join(tmpdir(), 'qanat-bench-')));
    this.defer(() => rmSync(root, { recursive: true, force: true, maxRetries: 10 }));
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), text);
    }
    return root;
  }

  spawn(args, options) {
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'ignore'], ...options });
    const exited = once(child, 'exit');
    this.defer(() => child.kill('SIGKILL') && exited);
    return child;
  }

  /** The embedded server's settings, or the server that `QANAT_BENCH_ADDRESS` names. */
  async tunedServer() {
    if (process.env.QANAT_BENCH_ADDRESS) return process.env.QANAT_BENCH_ADDRESS;
    const [folder, port] = [this.folder(), await freePort()];
    const server = await startServer({
      binary: await findTemporal(process.env),
      folder,
      log: join(folder, 'log'),
      port,
    });
    this.defer(() => endProcess(server, 0));
    return `127.0.0.1:${port}`;
  }

  /** `temporal server start-dev` as it comes, with a database file. */
  async plainServer() {
    const [folder, port] = [this.folder({ log: '' }), await freePort()];
    const args = ['server', 'start-dev', '--headless', '--ip', '127.0.0.1', '--port', port, '--db-filename', 'db'];
    const server = markOf(spawn(await findTemporal(process.env), args, { cwd: folder, stdio: 'ignore' }).pid);
    this.defer(() => endProcess(server, 0));
    await untilListening(server, [port], join(folder, 'log'));
    return `127.0.0.1:${port}`;
  }

  async client(address) {
    const connection = await Connection.connect({ address });
    this.defer(() => connection.close());
    return new Client({ connection });
  }

  /** A client of the project's `qanat mcp`. */
  async mcp({ options: { cwd, env } }) {
    const client = new McpClient({ name: 'bench', version: '1' });
    await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, 'mcp'], cwd, env }));
    this.defer(() => client.close());
    return client;
  }

  /** The hand-written workflows, on a warm worker. */
  async baseline(address) {
    const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
    const logger = new DefaultLogger('ERROR');
    const { code } = await bundleWorkflowCode({ workflowsPath: here('baseline/workflows.js'), logger });
    const [cwd, taskQueue] = [this.folder({ 'bundle.js': code, note: 'x' }), randomUUID()];
    this.spawn([here('baseline/worker.js'), address, taskQueue, 'bundle.js'], { cwd });
    const client = await this.client(address);
    const execute = (type, ...args) => client.workflow.execute(type, { taskQueue, workflowId: randomUUID(), args });
    await execute('window', 50);
    return { execute, taskQueue };
  }

  /** A project with warm workers on `address`, or with its embedded pair if there is none. */
  async project(address, files, { workers = 1 } = {}) {
    const [root, taskQueue] = [this.folder({ note: 'x', ...files }), address && randomUUID()];
    const options = { cwd: root, env: { ...process.env, TEMPORAL_ADDRESS: address, QANAT_TASK_QUEUE: taskQueue } };
    const cli = (...args) => run(process.execPath, [CLI, ...args], options);
    const started = Array.from({ length: address ? workers : 0 }, () => this.spawn([CLI, 'worker'], options));
    if (!address) this.defer(() => cli('down'));
    const qanat = await connect({ root, address, taskQueue });
    this.defer(() => qanat.close());
    const result = async (order, input) => {
      const { status, data } = await qanat.run(typeof order === 'string' ? { definition: order, input } : order);
      if (status !== 'ok') throw new Error(JSON.stringify(data));
      return data;
    };
    const output = async (order, input) => (await result(order, input)).output;
    await output(fanOut(ECHO), { items: range(50) });
    const memoryMb = (field) =>
      Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${started[0].pid}/status`, 'utf8'))[1]) / 1024;
    const killWorker = () => process.kill(Number(pidsOf(root, 'worker')[0]), 'SIGKILL');
    return { killWorker, root, taskQueue, options, workers: started, cli, qanat, result, output, memoryMb };
  }
}

export const range = (length) => Array.from({ length }, (_, index) => index);
export const pipeline = (steps, name = 'bench') =>
  `pipeline: ${name}\nsteps:\n${steps.map((step) => `  - ${step}\n`).join('')}`;
export const ECHO = `{shell: {command: !expr "'echo ' + str(item)"}}`;
export const echoes = (count, name) =>
  pipeline(
    range(count).map((index) => `shell: {command: echo ${index}}`),
    name,
  );
export const fanOut = (step, width = 8) =>
  pipeline([
    `for_each: {over: items, max_parallel: ${width}, on_error: abort, do: ${step}, collect: {transform: {value: pipe}}}`,
  ]);
