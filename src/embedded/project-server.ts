/** The server of a project, and its record. Only the holder of the daemon's lock may change either. */
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findSandbox } from '../activities/sandbox/find.ts';
import type { Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';
import { readServerRecord, type ServerRecord, writeServerRecord } from '../project/state.ts';
import { endProcess, isRunning, markOf } from '../system/processes.ts';
import { logFile } from './log.ts';
import { DATABASE_FILE, freePort, startServer, untilListening } from './server.ts';
import { findServerProgram, serverFolder } from './server-version.ts';

/** How long steps in flight have to finish when the worker is stopped. */
export const DRAIN_MS = 10_000;
const SERVER_GRACE_MS = 3_000;
export const STOP_TIMEOUT_MS = DRAIN_MS + SERVER_GRACE_MS + 2_000;

/** A server that dies while it makes its tables leaves a database that cannot be opened. It holds no run yet. */
const unfinishedMark = (project: Project) => join(serverFolder(project), 'unfinished');

export function updateRecord(project: Project, change: Partial<ServerRecord>): ServerRecord {
  const record = { port: 0, uiPort: 0, ...readServerRecord(project), ...change };
  writeServerRecord(project, record);
  return record;
}

/**
 * Makes this process the project's daemon. No worker can start beside one of release 0.1.0, which would first finish its
 * commands, however long they take. So it is stopped as by `down`, and its commands are adopted.
 */
export async function recordDaemon(project: Project): Promise<void> {
  const last = readServerRecord(project);
  updateRecord(project, { daemon: markOf(process.pid) });
  if (last?.daemon && last.server && last.startedIn === undefined) await endProcess(last.daemon, DRAIN_MS);
}

/** Whether the server is running, and its forwarder too if it has one. */
export function isServing({ server, forwarder }: Partial<ServerRecord> = {}): boolean {
  return server !== undefined && isRunning(server) && (forwarder === undefined || isRunning(forwarder));
}

/**
 * Uses the recorded server if it is running. Otherwise starts one, and calls `meanwhile` while it starts. It replaces a
 * server that was started before the project moved, or by release 0.1.0, whose server was open to every user.
 */
export async function ensureServer(
  project: Project,
  env: Settings['env'],
  meanwhile: () => void,
): Promise<ServerRecord> {
  let record = readServerRecord(project);
  if (record?.server && record.startedIn === project.root && isServing(record)) {
    await untilListening(record.server, [record.port], logFile(project));
  } else {
    const [binary, bubblewrap] = await Promise.all([findServerProgram(project, env), workingBubblewrap(project, env)]);
    const start = () => startRecorded(project, { binary, bubblewrap }, meanwhile);
    // Ports are picked before they are bound, so another process can take one first.
    record = await start().catch(start);
  }
  rmSync(unfinishedMark(project), { force: true });
  return record;
}

async function workingBubblewrap({ root }: Project, env: Settings['env']): Promise<string | undefined> {
  const sandbox = await findSandbox(env, root);
  return sandbox.kind === 'bubblewrap' ? sandbox.program : undefined;
}

/** On the same ports as last time if they are free, so that clients find it again. */
async function startRecorded(
  project: Project,
  programs: { binary: string; bubblewrap?: string },
  meanwhile: () => void,
): Promise<ServerRecord> {
  const last = readServerRecord(project);
  await endProcesses(last);
  const folder = serverFolder(project);
  if (existsSync(unfinishedMark(project))) rmSync(folder, { recursive: true });
  if (!existsSync(folder)) mkdirSync(folder);
  if (!existsSync(join(folder, DATABASE_FILE))) writeFileSync(unfinishedMark(project), '');

  const [port, uiPort] = await Promise.all([freePort(last?.port), freePort(last?.uiPort)]);
  let record: ServerRecord = {
    port,
    uiPort,
    startedIn: project.root,
    program: programs.binary,
    shared: !programs.bubblewrap,
  };
  const onSpawn = (processes: Partial<ServerRecord>) => {
    record = updateRecord(project, { ...record, ...processes });
    meanwhile();
  };
  await startServer({ ...programs, folder, log: logFile(project), port, uiPort, onSpawn });
  return record;
}

/** `known` is used if the record is gone or is another daemon's, as when the state folder was removed or replaced. */
export async function stopServer(project: Project, known?: ServerRecord): Promise<void> {
  const found = readServerRecord(project);
  const record = known && found?.daemon?.pid !== process.pid ? undefined : found;
  await endProcesses(record ?? known);
  if (record) updateRecord(project, { server: undefined, forwarder: undefined, daemon: undefined });
}

async function endProcesses({ server, forwarder }: Partial<ServerRecord> = {}): Promise<void> {
  if (server) await endProcess(server, SERVER_GRACE_MS);
  if (forwarder) await endProcess(forwarder, 0);
}
