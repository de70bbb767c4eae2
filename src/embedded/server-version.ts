/**
 * Temporal's development server makes its tables once and never upgrades them. So a project keeps to the version that
 * its database has worked with, also when the `temporal` on PATH changes.
 */
import { execFile } from 'node:child_process';
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';
import { ignoreErrno, replaceFile } from '../system/files.ts';
import { findInCache, type Variables } from '../system/programs/cache.ts';
import { findTemporal, installTemporal, PINNED_TEMPORAL } from '../system/programs/find.ts';
import { logFile } from './log.ts';

/** What is known of a database. A version is the server's, without its patch number: 1.31. */
interface Versions {
  works?: string;
  /** The last program that had that version. Asking a program for its version takes as long as starting it. */
  program?: string;
  /** For each version that failed, what it missed. */
  fails?: Record<string, string>;
}

const SCHEMA_ERROR = /no such (table|column): [\w.]+|table \w+ has no column named \w+/;

export const serverFolder = ({ stateDir }: Project): string => join(stateDir, 'server');
const versionsFile = (project: Project) => join(serverFolder(project), 'versions.json');

function readVersions(project: Project): Versions {
  return JSON.parse(ignoreErrno(['ENOENT', 'ENOTDIR'], () => readFileSync(versionsFile(project), 'utf8')) ?? '{}');
}

/** The Temporal CLI for this project's database. `onInstall` is called before the wait for a download. */
export async function findServerProgram(project: Project, env: Variables, onInstall?: () => void): Promise<string> {
  const first = await findTemporal(env, onInstall);
  const known = readVersions(project);
  if (!known.works && !known.fails) return first;
  const isChosen = Boolean(env.QANAT_TEMPORAL_BIN);
  const fits = (version: string) => !known.fails?.[version] && (isChosen || version === (known.works ?? version));
  const version = await versionOf(first, known);
  if (fits(version)) return first;
  if (!isChosen) {
    const install = () => installTemporal(env, onInstall).catch(() => undefined);
    const own = findInCache('temporal', env) ?? (fits(PINNED_TEMPORAL.server) ? await install() : undefined);
    if (own && fits(await versionOf(own, known))) return own;
  }
  throw mismatch(project, first, version, known);
}

/** Notes whether the running server can use the database, and throws if its log says that it cannot. */
export async function checkDatabase(project: Project, program: string, hasAnswered: boolean): Promise<void> {
  const known = readVersions(project);
  const save = (change: Versions) => replaceFile(versionsFile(project), JSON.stringify({ ...known, ...change }));
  const missing = hasAnswered ? undefined : SCHEMA_ERROR.exec(readFileSync(logFile(project), 'utf8'))?.[0];
  if (missing) {
    const version = await versionOf(program, known);
    save({ fails: { ...known.fails, [version]: missing } });
    throw mismatch(project, program, version, readVersions(project));
  }
  if (!hasAnswered || known.program === identityOf(program)) return;
  const version = await versionOf(program, known);
  if (version === (known.works ?? version)) save({ works: version, program: identityOf(program) });
}

function mismatch(project: Project, program: string, version: string, { works, fails }: Versions): QanatError {
  const folder = serverFolder(project);
  const missing = fails?.[version];
  const problem = missing
    ? `cannot use the database in ${folder}, which another version made (${missing})`
    : `the database in ${folder} is that of version ${works}`;
  return new QanatError(
    'setup',
    `${program} is Temporal Server ${version}, and ${problem}. Temporal does not upgrade such a database. ` +
      `Set QANAT_TEMPORAL_BIN to the Temporal CLI that you used before${missing ? '' : ', or to this one to try it anyway'}. ` +
      "Or delete that folder, and with it the project's runs.",
  );
}

async function versionOf(program: string, { works, program: known }: Versions): Promise<string> {
  if (works && known === identityOf(program)) return works;
  const { stdout } = await promisify(execFile)(program, ['--version']).catch(() => ({ stdout: '' }));
  return /Server (\d+\.\d+)/.exec(stdout)?.[1] ?? 'of an unknown version';
}

function identityOf(program: string): string {
  const { size, mtimeMs } = statSync(program);
  return `${realpathSync(program)} ${size} ${mtimeMs}`;
}
