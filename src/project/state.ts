import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, linkSync, mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, QanatError } from '../common/errors.ts';
import { replaceFile, writeDraft } from '../system/files.ts';
import type { ProcessMark } from '../system/processes.ts';
import type { Project } from './project.ts';

/** The layout of `.qanat/`. Raise it with any change that an older Qanat would misread. */
const STATE_FORMAT = 1;

/** Makes `.qanat/` if need be. Any number of processes may do so at once, and all get the same workspace id. */
export function openState({ stateDir }: Pick<Project, 'stateDir'>): { workspace: string } {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    if (statSync(stateDir).mode & 0o077) chmodSync(stateDir, 0o700);
    readOrCreate(join(stateDir, '.gitignore'), () => '*');
    const format = readOrCreate(join(stateDir, 'format'), () => String(STATE_FORMAT));
    if (format !== String(STATE_FORMAT))
      throw new QanatError(
        'setup',
        `${stateDir} has format ${JSON.stringify(format)}, and this Qanat reads format ${STATE_FORMAT}. ` +
          'A newer Qanat wrote it: upgrade this one.',
      );
    return { workspace: readOrCreate(join(stateDir, 'workspace'), () => randomBytes(8).toString('hex')) };
  } catch (error) {
    if (error instanceof QanatError) throw error;
    const message = `Cannot keep state in ${stateDir}: ${messageOf(error)}. The project's folder must be writable.`;
    throw new QanatError('setup', message, {}, { cause: error });
  }
}

/** The key with which the project's owner signs what they send to the embedded server. */
export function ownerKey({ stateDir }: Pick<Project, 'stateDir'>): string {
  return readOrCreate(join(stateDir, 'key'), () => randomBytes(32).toString('hex'));
}

/** The line in a file that is written once. A link fails if the name is taken, so the first writer wins, whole. */
function readOrCreate(file: string, line: () => string): string {
  if (!existsSync(file)) {
    const draft = writeDraft(file, `${line()}\n`);
    try {
      linkSync(draft, file);
    } catch (error) {
      if (!existsSync(file)) throw error;
    } finally {
      rmSync(draft);
    }
  }
  return readFileSync(file, 'utf8').trim();
}

/** What was last known of the embedded pair. It outlives crashes and reboots, so it proves nothing about today. */
export interface ServerRecord {
  /** 0 before the first start. */
  port: number;
  uiPort: number;
  /** The id of its namespace, by which a connection is known to lead to it. */
  namespaceId?: string;
  /** Both are absent after an orderly stop. */
  server?: ProcessMark;
  daemon?: ProcessMark;
}

type State = Pick<Project, 'stateDir'>;

const fileOf = ({ stateDir }: State) => join(stateDir, 'server.json');

/** Undefined if there is none, if it is damaged, or if it came along with a copy of another project's folder. */
export function readServerRecord(project: State): ServerRecord | undefined {
  try {
    const { folder, ...record } = JSON.parse(readFileSync(fileOf(project), 'utf8'));
    return folder === statSync(project.stateDir).ino ? record : undefined;
  } catch {
    return undefined;
  }
}

export function writeServerRecord(project: State, record: ServerRecord): void {
  const text = JSON.stringify({ ...record, folder: statSync(project.stateDir).ino });
  replaceFile(fileOf(project), text);
}
