/** The files that `sources` and `creates` name, as they are now. */
import { type Stats, statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { CacheStore } from '../../client/storage/store.ts';
import { ignoreErrno } from '../../system/files.ts';
import { type Bounds, workRoot } from '../sandbox/bounds.ts';
import { findFiles } from '../tools/files/find.ts';
import { withPath } from '../tools/files/locate.ts';
import { digestOf, stampOf } from './digests.ts';

export interface FileState {
  /** As a key has it: the same in every copy of the project. */
  name: string;
  /** Absolute. */
  path: string;
  /** The digest of its content, and whether it can be run. */
  content: string;
  /** Differs after any write, also after one that put the old content back. */
  stamp: string;
  changedAt: number;
}

const IS_PATTERN = /[*?[{(]/;
const NEVER_ABORTED = new AbortController().signal;

export function statIfThere(path: string): Stats | undefined {
  return ignoreErrno(['ENOTDIR', 'ENAMETOOLONG', 'ELOOP'], () => statSync(path, { throwIfNoEntry: false }));
}

export async function stateOf(name: string, path: string, stats: Stats, store: CacheStore): Promise<FileState> {
  const content = `${await digestOf(path, stats, store)}${stats.mode & 0o100 ? 'x' : ''}`;
  return { name, path, content, stamp: stampOf(stats), changedAt: stats.ctimeMs };
}

/** The files that a path or a pattern names. A folder stands for all the files below it. */
export async function filesIn(given: string, bounds: Bounds, store: CacheStore): Promise<FileState[]> {
  const path = bounds.untrusted ? withPath(given, bounds, 'read', (real) => real) : resolve(bounds.cwd, given);
  // A name such as `report (1).txt` is no pattern if there is such a file.
  const stats = given.includes('*') ? undefined : statIfThere(path);
  if (stats?.isFile()) return [await stateOf(nameOf(given, bounds), path, stats, store)];
  if (stats && !stats.isDirectory()) throw new Error(`${given} is neither a file nor a folder.`);
  if (!stats && !IS_PATTERN.test(given)) return [];
  const { root, cwd, runDir, untrusted } = bounds;
  return sharedInBatch(searches, JSON.stringify([given, root, cwd, runDir, untrusted]), () =>
    stats ? search(given, '**', bounds, store) : search('.', given, bounds, store),
  );
}

const nameOf = (given: string, bounds: Bounds) => relative(workRoot(bounds), resolve(bounds.cwd, given));

const searches = new Map<string, Promise<FileState[]>>();

/** Unlike a file tool, it leaves out nothing that is hidden or ignored: a file too many only makes a step run again. */
async function search(folder: string, pattern: string, bounds: Bounds, store: CacheStore): Promise<FileState[]> {
  // The operator's steps may read the whole machine.
  const reach = { ...bounds, root: bounds.untrusted ? bounds.root : '/', signal: NEVER_ABORTED };
  const { files, skipped } = await findFiles(folder, pattern, { dot: true }, reach);
  if (skipped.length > 0) throw new Error(`${skipped[0]} cannot be read.`);
  const states: FileState[] = [];
  for (const { name, path } of files) {
    // A search of many files must not hold up the worker's heartbeats.
    if (states.length % 1000 === 999) await setImmediate();
    const stats = statIfThere(path);
    if (stats?.isFile()) states.push(await stateOf(nameOf(name, bounds), path, stats, store));
  }
  return states;
}

/**
 * The items of a fan-out mostly ask the same question at the same time. They share one answer, but only one whose
 * search begins after they have asked, so that it is never out of date.
 */
export function sharedInBatch<T>(due: Map<string, Promise<T>>, question: string, answer: () => Promise<T>): Promise<T> {
  let shared = due.get(question);
  if (shared === undefined) {
    shared = setImmediate().then(() => {
      due.delete(question);
      return answer();
    });
    due.set(question, shared);
  }
  return shared;
}
