/** The project's state folder, `.qanat/`: its format, its ids and keys, and the record of the embedded server. */
import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { messageOf, QanatError } from '../common/errors.ts';
import { createFileOnce, diskFullError, ignoreErrno, isDiskFull, replaceFile } from '../system/files.ts';
import type { ProcessMark } from '../system/processes.ts';
import { protectFromGitClean } from './git-clean.ts';
import { recordCopy, recordLocation } from './location.ts';
import type { Project } from './project.ts';

type State = Pick<Project, 'stateDir'>;

/** The layout of `.qanat/`. Raise it with any change that an older Qanat would misread. */
const STATE_FORMAT = 2;

/** Makes `.qanat/` if it is missing. Any number of processes may do so at once, and all get the same workspace id. */
export function openState(project: State): { workspace: string } {
  const { stateDir } = project;
  try {
    // Not the project's folder too: it may have been moved since this process began.
    ignoreErrno(['EEXIST'], () => mkdirSync(stateDir, { mode: 0o700 }));
    if (statSync(stateDir).mode & 0o077) chmodSync(stateDir, 0o700);
    readOrCreate(join(stateDir, '.gitignore'), () => '*');
    const format = readOrCreate(join(stateDir, 'format'), () => String(STATE_FORMAT));
    // All that format 1 stored is still read. The new number keeps an older Qanat out.
    if (format === '1') replaceFile(join(stateDir, 'format'), `${STATE_FORMAT}\n`);
    else if (format !== String(STATE_FORMAT))
      throw new QanatError(
        'setup',
        `${stateDir} has format ${JSON.stringify(format)}, and this Qanat reads format ${STATE_FORMAT}. ` +
          'A newer Qanat wrote it. Upgrade Qanat.',
      );
    recordLocation(project);
    noticeCopyFromAnotherMachine(project);
    protectFromGitClean(project);
    return { workspace: readOrCreate(join(stateDir, 'workspace'), () => randomBytes(8).toString('hex')) };
  } catch (error) {
    if (error instanceof QanatError) throw error;
    if (isDiskFull(error)) throw diskFullError(stateDir);
    const message = `Cannot keep state in ${stateDir}: ${messageOf(error)}. The project's folder must be writable.`;
    throw new QanatError('setup', message, {}, { cause: error });
  }
}

/** The key with which the project's owner signs what they send to the embedded server. */
export function ownerKey({ stateDir }: State): string {
  return readOrCreate(join(stateDir, 'key'), () => randomBytes(32).toString('hex'));
}

/** The one line of a file that is written once. */
function readOrCreate(file: string, line: () => string): string {
  if (!existsSync(file)) createFileOnce(file, `${line()}\n`);
  return readFileSync(file, 'utf8').trim();
}

/** The last known state of the embedded server and its daemon. After a crash or a reboot, it may be out of date. */
export interface ServerRecord {
  /** 0 before the first start. */
  port: number;
  uiPort: number;
  /** The daemon holds this one. */
  dashboardPort?: number;
  /** The id of its namespace, which shows whether a given connection leads to this server. */
  namespaceId?: string;
  /** The project's folder when the server started. */
  startedIn?: string;
  /** It has no private network. */
  shared?: boolean;
  /** The Temporal CLI that it runs. */
  program?: string;
  /** All three are absent after a clean stop. */
  server?: ProcessMark;
  /** Only a server in a private network has one. */
  forwarder?: ProcessMark;
  daemon?: ProcessMark;
}

const fileOf = ({ stateDir }: State) => join(stateDir, 'server.json');

/** With the inode of the folder in which it was written, and the name of that machine. */
function readServerFile(project: State): (ServerRecord & { folder: number; host?: string }) | undefined {
  try {
    return JSON.parse(readFileSync(fileOf(project), 'utf8'));
  } catch {
    return undefined;
  }
}

/** Undefined if there is none, if it is damaged, or if it was copied from another project's folder. */
export function readServerRecord(project: State): ServerRecord | undefined {
  const found = readServerFile(project);
  if (!found) return undefined;
  const { folder, host: _host, ...record } = found;
  return folder === statSync(project.stateDir, { throwIfNoEntry: false })?.ino ? record : undefined;
}

export function writeServerRecord(project: State, record: ServerRecord): void {
  const text = JSON.stringify({ ...record, folder: statSync(project.stateDir).ino, host: hostname() });
  replaceFile(fileOf(project), text);
}

/**
 * If the folder was copied while its server ran on another machine, its open runs have gone on there. A volume that a new
 * container mounts has another host name too, but it is still the same folder.
 */
function noticeCopyFromAnotherMachine(project: State): void {
  const found = readServerFile(project);
  if (!found?.server || !found.host || found.host === hostname() || readServerRecord(project)) return;
  recordCopy(project, `${found.host}:${found.startedIn}`, JSON.stringify(found));
  rmSync(fileOf(project), { force: true });
}
