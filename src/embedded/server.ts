/** The `temporal server start-dev` process of a project, and its record. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';
import { readServerRecord, type ServerRecord, writeServerRecord } from '../project/state.ts';
import { endProcess, isRunning, markOf, type ProcessMark } from '../system/processes.ts';
import { findTemporal } from '../system/programs/find.ts';
import { logFile } from './log.ts';

export const DATABASE_FILE = 'temporal.db';
/** How long a change to a namespace takes to reach every part of the server. */
export const NAMESPACE_REFRESH_MS = 500;
const START_TIMEOUT_MS = 60_000;

/** How long steps in flight have to finish when the worker is stopped. */
export const DRAIN_MS = 10_000;
const SERVER_GRACE_MS = 3_000;
export const STOP_TIMEOUT_MS = DRAIN_MS + SERVER_GRACE_MS + 2_000;

/** By default, the server polls its queues 20 times a second, which costs 100 ms a step. */
const DYNAMIC_CONFIG = {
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
  /** Called before the process touches the database. If the caller dies first, it never does. */
  onSpawn?(server: ProcessMark): void;
}

/** Starts a server on loopback that outlives this process, and waits until it listens. */
export async function startServer({ binary, folder, log, port, uiPort, onSpawn }: ServerOptions): Promise<ProcessMark> {
  // The server puts the path into a URL unescaped.
  const database = /[?#%]/.test(folder) ? DATABASE_FILE : join(folder, DATABASE_FILE);
  const args = [
    ...['server', 'start-dev', '--ip', '127.0.0.1', '--port', String(port), '--log-level', 'error'],
    ...(uiPort ? ['--ui-port', String(uiPort)] : ['--headless']),
    ...['--db-filename', database, '--sqlite-pragma', 'journal_mode=WAL', '--sqlite-pragma', 'synchronous=FULL'],
    ...Object.entries(DYNAMIC_CONFIG).flatMap(([key, value]) => [
      '--dynamic-config-value',
      `${key}=${JSON.stringify(value)}`,
    ]),
  ];
  const output = openSync(log, 'a');
  const child = spawn('/bin/sh', ['-c', 'read -r _ && exec "$@"', 'sh', binary, ...args], {
    cwd: folder,
    env: { PATH: process.env.PATH, HOME: process.env.HOME },
    detached: true,
    stdio: ['pipe', output, output],
  });
  closeSync(output);
  await once(child, 'spawn');
  child.unref();
  const server = markOf(child.pid as number);
  try {
    onSpawn?.(server);
    child.stdin?.on('error', () => {}).end('\n');
    await untilListening(server, [port, uiPort], log);
    return server;
  } catch (error) {
    await endProcess(server, 0);
    throw error;
  }
}

export async function untilListening(server: ProcessMark, ports: (number | undefined)[], log: string): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  for (const port of ports) {
    while (port && !(await isListening(port))) {
      if (!isRunning(server) || Date.now() > deadline) {
        const last = readFileSync(log, 'utf8').trim().split('\n').at(-1)?.slice(0, 500) || 'it printed nothing';
        throw new QanatError('setup', `The embedded Temporal server did not start: ${last}. Its log is ${log}.`);
      }
      await sleep(20);
    }
  }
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

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1');
  const listening = await once(socket, 'connect').then(Boolean, () => false);
  socket.destroy();
  return listening;
}

/** Only the holder of the daemon's lock may call this, `ensureServer` or `stopServer`. */
export function updateRecord(project: Project, change: Partial<ServerRecord>): ServerRecord {
  const record = { port: 0, uiPort: 0, ...readServerRecord(project), ...change };
  writeServerRecord(project, record);
  return record;
}

/** Uses the recorded server if it is running. Otherwise starts one, and calls `meanwhile` while it starts. */
export async function ensureServer(
  project: Project,
  env: Settings['env'],
  meanwhile: () => void,
): Promise<ServerRecord> {
  let record = readServerRecord(project);
  if (record?.server && isRunning(record.server)) {
    await untilListening(record.server, [record.port], logFile(project));
  } else {
    const binary = await findTemporal(env);
    // The server picks several ports before it binds them, so another process can take one first.
    record = await startRecorded(project, binary, meanwhile).catch(() => startRecorded(project, binary, meanwhile));
  }
  rmSync(unfinishedMark(project), { force: true });
  return record;
}

/** A server that dies while it makes its tables leaves a database that cannot be opened. It holds no run yet. */
const unfinishedMark = (project: Project) => join(project.stateDir, 'server', 'unfinished');

/** On the same ports as last time if they are free, so that clients find it again. */
async function startRecorded(project: Project, binary: string, meanwhile: () => void): Promise<ServerRecord> {
  const folder = dirname(unfinishedMark(project));
  if (existsSync(unfinishedMark(project))) rmSync(folder, { recursive: true });
  if (!existsSync(folder)) mkdirSync(folder);
  if (!existsSync(join(folder, DATABASE_FILE))) writeFileSync(unfinishedMark(project), '');

  const last = readServerRecord(project);
  const [port, uiPort] = await Promise.all([freePort(last?.port), freePort(last?.uiPort)]);
  const onSpawn = (server: ProcessMark) => {
    updateRecord(project, { port, uiPort, server });
    meanwhile();
  };
  return { port, uiPort, server: await startServer({ binary, folder, log: logFile(project), port, uiPort, onSpawn }) };
}

/** `known` is used if the record is gone, as when the project's folder was removed. */
export async function stopServer(project: Project, known?: ServerRecord): Promise<void> {
  const record = readServerRecord(project);
  const server = (record ?? known)?.server;
  if (server) await endProcess(server, SERVER_GRACE_MS);
  if (record) updateRecord(project, { server: undefined, daemon: undefined });
}
