/** The project's server and its record. Only the holder of the daemon's lock may call these. */
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Project } from '../project/project.ts';
import { type ProcessMark, readServerRecord, type ServerRecord, writeServerRecord } from '../project/server-record.ts';
import type { Settings } from '../project/settings.ts';
import { endProcess, isRunning } from '../system/processes.ts';
import { findTemporal } from '../system/programs/find.ts';
import { logFile } from './log.ts';
import { DATABASE_FILE, freePort, startServer, untilListening } from './server.ts';

/** How long steps in flight have to finish when the pair is stopped. */
export const DRAIN_MS = 10_000;
const SERVER_GRACE_MS = 3_000;
export const STOP_TIMEOUT_MS = DRAIN_MS + SERVER_GRACE_MS + 2_000;

export function updateRecord(project: Project, change: Partial<ServerRecord>): ServerRecord {
  const record = { port: 0, uiPort: 0, ...readServerRecord(project), ...change };
  writeServerRecord(project, record);
  return record;
}

/** Adopts the recorded server if it runs. Otherwise starts one, and calls `meanwhile` once it is on its way. */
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
    // The server picks several ports before it binds them, so another process can be quicker.
    record = await launch(project, binary, meanwhile).catch(() => launch(project, binary, meanwhile));
  }
  rmSync(unfinishedMark(project), { force: true });
  return record;
}

/** A server that dies while it makes its tables leaves a database that none can open, and that holds no run yet. */
const unfinishedMark = (project: Project) => join(project.stateDir, 'server', 'unfinished');

/** On the same ports as last time if they are free, so that clients find it again. */
async function launch(project: Project, binary: string, meanwhile: () => void): Promise<ServerRecord> {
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

/** `known` stands in for the record, which is gone if the project's folder is. */
export async function stopServer(project: Project, known?: ServerRecord): Promise<void> {
  const record = readServerRecord(project);
  const server = (record ?? known)?.server;
  if (server) await endProcess(server, SERVER_GRACE_MS);
  if (record) updateRecord(project, { server: undefined, daemon: undefined });
}
