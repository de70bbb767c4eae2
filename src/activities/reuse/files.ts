/**
 * Tells a retry whether a file that the chain read has changed since, and who changed it. The chain's own commands may
 * change any file without saying so. So a change counts as the chain's if the file's time is within one of its effects.
 */
import { appendFileSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { FileStamp, Outcome } from '../../protocol/effects.ts';
import { ignoreErrno } from '../../system/files.ts';
import { CHANGED_FILE } from '../scratch.ts';
import type { EarlierEffect } from './earlier.ts';

/** What the open run has read, in its scratch folder. */
const READ_FILE = 'read';
/** The kernel stamps files from a clock that may be one tick behind. */
const TICK_MS = 10;

/** A file that had changed between a read and the end of that run. Without `at`, it had been deleted. */
type Change = { path: string; at?: number };

function statOf(root: string, path: string) {
  return ignoreErrno(['ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP', 'ENAMETOOLONG'], () => statSync(resolve(root, path)));
}

export function stampOf(root: string, path: string): FileStamp {
  const stats = statOf(root, path);
  return { path, size: stats?.size, mtimeMs: stats?.mtimeMs };
}

export const isSame = (a: FileStamp, b: FileStamp): boolean => a.size === b.size && a.mtimeMs === b.mtimeMs;

/** If the note is lost, a retry still sees that the file has changed, and only knows less about who changed it. */
export function noteRead(scratch: string, stamp: FileStamp): void {
  ignoreErrno(['ENOENT', 'ENOSPC'], () => appendFileSync(join(scratch, READ_FILE), `${JSON.stringify(stamp)}\n`));
}

/** At the end of a run: notes which of the files that it read are no longer as it saw them. */
export function noteChanges(root: string, scratch: string): void {
  const read = readLines<FileStamp>(join(scratch, READ_FILE));
  if (read.length === 0) return;
  const paths = new Set(read.filter((stamp) => !isSame(stamp, stampOf(root, stamp.path))).map(({ path }) => path));
  const lines = [...paths].map(
    (path) => `${JSON.stringify({ path, at: statOf(root, path)?.ctimeMs } satisfies Change)}\n`,
  );
  if (lines.length > 0)
    ignoreErrno(['ENOENT', 'ENOSPC'], () => appendFileSync(join(scratch, CHANGED_FILE), lines.join('')));
  rmSync(join(scratch, READ_FILE), { force: true });
}

/**
 * Sets `file` on the effects whose files are not as they were. `read` becomes the file as it is now, so that the run
 * can notice a later change.
 *
 * @param changes the effects of the chain that may have changed files.
 */
export function checkFiles(
  effects: EarlierEffect[],
  changes: Pick<Outcome, 'at' | 'ms' | 'files'>[],
  root: string,
  scratch: string,
): void {
  const isDuringChange = duringAny(changes);
  const noted = readLines<Change>(join(scratch, CHANGED_FILE));
  const deleted = new Set(noted.filter(({ at }) => at === undefined).map(({ path }) => path));
  const changedByChain = new Set([
    ...changes.flatMap(({ files = [] }) => files),
    ...noted.filter(({ at }) => at === undefined || isDuringChange(at)).map(({ path }) => path),
  ]);
  const isAsLeft = (path: string) => {
    const stats = statOf(root, path);
    return stats ? isDuringChange(stats.ctimeMs) : deleted.has(path);
  };

  for (const effect of effects) {
    const { read, files = [], byAgent } = effect;
    // An agent's edit must not be made again over a person's.
    if (byAgent && files.some((path) => statOf(root, path) && !isAsLeft(path))) effect.file = 'conflict';
    if (read === undefined) continue;
    effect.read = stampOf(root, read.path);
    if (isSame(read, effect.read) || isAsLeft(read.path)) continue;
    effect.file = changedByChain.has(read.path) || isDuringChange(read.mtimeMs ?? 0) ? 'conflict' : 'changed';
  }
}

function duringAny(effects: Pick<Outcome, 'at' | 'ms'>[]): (time: number) => boolean {
  const spans: { from: number; to: number }[] = [];
  const all = effects.flatMap(({ at, ms }) => (at === undefined ? [] : { from: at - ms - TICK_MS, to: at + 1 }));
  for (const span of all.sort((a, b) => a.from - b.from)) {
    const last = spans.at(-1);
    if (last && span.from <= last.to) last.to = Math.max(last.to, span.to);
    else spans.push(span);
  }
  return (time) => {
    let [low, high] = [0, spans.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((spans[middle]?.to ?? 0) < time) low = middle + 1;
      else high = middle;
    }
    return (spans[low]?.from ?? Infinity) <= time;
  };
}

/** A crash may have cut the last line short. */
function readLines<T>(file: string): T[] {
  const text = ignoreErrno(['ENOENT'], () => readFileSync(file, 'utf8')) ?? '';
  return text.match(/^\{"path":"(?:[^"\\]|\\.)*"[^{}]*\}$/gm)?.map((line) => JSON.parse(line)) ?? [];
}
