import { existsSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, posix } from 'node:path';
import picomatch from 'picomatch';
import { realPath } from '../../sandbox/paths.ts';
import type { ToolCall } from '../define.ts';
import { visibleWithin, withPath } from './locate.ts';
import { matchingIndexes } from './matcher.ts';

export interface Found {
  /** The path to report, which another file tool accepts. */
  name: string;
  /** Where it is, symlinks resolved. */
  path: string;
}

function linkedFile(link: string): string | undefined {
  return existsSync(link) && statSync(link).isFile() ? realPath(link) : undefined;
}

/** The visible files below a folder, named from it. Neither `.git` nor a symlink to a folder is entered. */
async function filesBelow(top: string, depth: number, call: ToolCall): Promise<Found[]> {
  const isVisible = visibleWithin(call);
  const found: Found[] = [];
  const visit = async (folder: string, prefix: string, levels: number): Promise<void> => {
    call.signal.throwIfAborted();
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      const name = prefix + entry.name;
      const path = join(folder, entry.name);
      if (entry.name === '.git' || !isVisible(path)) continue;
      if (entry.isFile()) found.push({ name, path });
      else if (entry.isDirectory() && levels > 1) await visit(path, `${name}/`, levels - 1);
      else if (entry.isSymbolicLink()) {
        const target = linkedFile(path);
        if (target && isVisible(target)) found.push({ name, path: target });
      }
    }
  };
  await visit(top, '', depth);
  return found;
}

/** The files in `folder` that match a glob, in order. With `dot`, a wildcard also matches a leading dot. */
export async function findFiles(folder: string, pattern: string, call: ToolCall, dot = false): Promise<Found[]> {
  withPath(folder, call, 'read', (path) => {
    if (!statSync(path).isDirectory()) throw new Error('it is not a folder');
  });
  // The fixed start of a pattern is a path like any other, and is checked as one.
  const scanned = picomatch.scan(pattern, { unescape: true });
  const plain = scanned.glob === '';
  const base = scanned.negated ? '' : plain ? posix.dirname(scanned.base) : scanned.base;
  const glob = scanned.negated ? pattern : plain ? posix.basename(pattern) : scanned.glob;
  const start = posix.isAbsolute(base) ? base : posix.join(folder, base);
  const top = withPath(start, call, 'read', (path) => path);
  if (!statSync(top, { throwIfNoEntry: false })?.isDirectory()) return [];

  const files = await filesBelow(top, /\*\*|[!(]/.test(glob) ? Infinity : glob.split('/').length, call);
  const names = files.map(({ name }) => name);
  const matching = new Set(await matchingIndexes(picomatch.makeRe(glob, { dot, flags: 's' }), names, pattern));
  return files
    .filter((_, index) => matching.has(index))
    .map(({ name, path }) => ({ name: posix.join(start, name), path }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}
