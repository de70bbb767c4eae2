/** A `temporal server start-dev` process. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, QanatError } from '../common/errors.ts';
import { endProcess, isRunning, markOf, type ProcessMark } from '../system/processes.ts';
import { spawnPrivately } from './private-network.ts';

export const DATABASE_FILE = 'temporal.db';
/** How long a change to a namespace takes to reach every part of the server. */
export const NAMESPACE_REFRESH_MS = 500;
const START_TIMEOUT_MS = 60_000;
const ANSWER_TIMEOUT_MS = 2_000;

/** On macOS, only `fullfsync` makes a sync reach the disk. */
const PRAGMAS = ['journal_mode=WAL', 'synchronous=FULL', 'fullfsync=ON'];

const DYNAMIC_CONFIG = {
  // No client uses the HTTP API, and a web page could.
  'frontend.httpAllowedHosts': ['none.invalid'],
  // By default, the server polls its queues 20 times a second, which costs 100 ms a step.
  'history.transferProcessorMaxPollRPS': 10_000,
  'history.timerProcessorMaxPollRPS': 10_000,
  'history.visibilityProcessorMaxPollRPS': 10_000,
  // Or else `qanat clean` waits many seconds for a run that has just closed.
  'history.transferProcessorEnsureCloseBeforeDelete': false,
  'history.timerProcessorMaxTimeShift': '100ms',
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  'system.enableActivityEagerExecution': true,
  'system.namespaceCacheRefreshInterval': `${NAMESPACE_REFRESH_MS}ms`,
};

interface ServerOptions {
  binary: string;
  /** Holds the database. */
  folder: string;
  log: string;
  port: number;
  /** Without it there is no Web UI. */
  uiPort?: number;
  /** With it, the server runs in a private network, and only its owner can connect. */
  bubblewrap?: string;
  /** Called before the process touches the database. If the caller dies first, it never does. */
  onSpawn?(processes: { server: ProcessMark; forwarder?: ProcessMark }): void;
}

/** Starts a server on loopback that outlives this process, and waits until it answers. */
export async function startServer(options: ServerOptions): Promise<ProcessMark> {
  const { child, pids } = await spawnServer(options).catch((error) => {
    throw notStarted(options.log, messageOf(error));
  });
  child.unref();
  const server = markOf(pids.server);
  try {
    options.onSpawn?.({ server, forwarder: pids.forwarder === undefined ? undefined : markOf(pids.forwarder) });
    child.stdin?.on('error', () => {}).end('\n');
    await untilListening(server, [options.port], options.log);
    return server;
  } catch (error) {
    await endProcess(server, 0);
    throw error;
  }
}

/** The process waits for a line on its stdin before it becomes the server. */
async function spawnServer(server: ServerOptions) {
  const { binary, folder, log, port, uiPort, bubblewrap } = server;
  const args = ['-c', 'read -r _ && exec "$@"', 'sh', binary, ...argumentsOf(server)];
  const output = openSync(log, 'a');
  // For a uid that has no entry in /etc/passwd, the server needs both USER and HOME.
  const env = { PATH: process.env.PATH, HOME: process.env.HOME || folder, USER: process.env.USER || 'qanat' };
  const options = { cwd: folder, env, detached: true, stdio: ['pipe' as const, output, output] };
  try {
    if (bubblewrap) return await spawnPrivately(bubblewrap, ['/bin/sh', ...args], { grpc: port, ui: uiPort }, options);
    const child = spawn('/bin/sh', args, options);
    await once(child, 'spawn');
    return { child, pids: { server: child.pid as number, forwarder: undefined } };
  } finally {
    closeSync(output);
  }
}

function argumentsOf({ folder, port, uiPort }: ServerOptions): string[] {
  // The server puts the path into a URL unescaped.
  const database = /[?#%]/.test(folder) ? DATABASE_FILE : join(folder, DATABASE_FILE);
  return [
    ...['server', 'start-dev', '--ip', '127.0.0.1', '--port', String(port), '--log-level', 'error'],
    ...(uiPort ? ['--ui-port', String(uiPort)] : ['--headless']),
    ...['--db-filename', database, ...PRAGMAS.flatMap((pragma) => ['--sqlite-pragma', pragma])],
    ...Object.entries(DYNAMIC_CONFIG).flatMap(([key, value]) => [
      '--dynamic-config-value',
      `${key}=${JSON.stringify(value)}`,
    ]),
  ];
}

/** Waits until each of these gRPC ports answers. */
export async function untilListening(server: ProcessMark, ports: number[], log: string): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  for (const port of ports) {
    while (!(await answers(port))) {
      if (!isRunning(server) || Date.now() > deadline) throw notStarted(log);
      await sleep(20);
    }
  }
}

function notStarted(log: string, cause?: string): QanatError {
  const reason = cause ?? (readFileSync(log, 'utf8').trim().split('\n').at(-1)?.slice(0, 500) || 'it printed nothing');
  return new QanatError('setup', `The embedded Temporal server did not start: ${reason}. Its log is ${log}.`);
}

/** The wanted port if it is free, else any that is. */
export async function freePort(wanted = 0): Promise<number> {
  const probe = createServer();
  try {
    await once(probe.listen(wanted, '127.0.0.1'), 'listening');
  } catch (error) {
    if (wanted === 0) throw error;
    return freePort();
  }
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

/** A gRPC server speaks first. That the port takes the connection may only show that the forwarder is up. */
export function answers(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ port, host: '127.0.0.1', timeout: ANSWER_TIMEOUT_MS });
    socket.on('error', () => {}).on('close', () => resolve(socket.bytesRead > 0));
    for (const event of ['data', 'timeout']) socket.on(event, () => socket.destroy());
  });
}
