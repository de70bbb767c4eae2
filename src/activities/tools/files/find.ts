/** Finds the files that match a glob. */
import { statSync } from 'node:fs';
import { posix } from 'node:path';
import picomatch from 'picomatch';
import { z } from 'zod';
import { withPath } from './locate.ts';
import { matchingIndexes } from './matcher.ts';
import { type Found, filesBelow, type Walker } from './walk.ts';

export const includeIgnored = z.boolean().default(false).describe('Also look at what .gitignore names');

interface Search {
  /** A wildcard also matches a leading dot. */
  dot?: boolean;
  /** What .gitignore may leave out: nothing, the folders that `**` would enter, or files as well. */
  ignore?: 'folders' | 'all';
}

export interface Matches {
  files: Required<Found>[];
  /** What may match, and cannot be opened. */
  skipped: string[];
  ignored: number;
}

/** As in a shell, round brackets are part of a name, except in `@(a|b)` and its like. */
const PLAIN_BRACKETS = /(?<![\\@!+*?])\(([^()|]*)\)/g;
const ANY_BRACKET = /(?<!\\)[()[\]]/g;

/** The files in `folder` that match a glob, in order. */
export async function findFiles(folder: string, given: string, search: Search, call: Walker): Promise<Matches> {
  withPath(folder, call, 'read', (path) => {
    if (!statSync(path).isDirectory()) throw new Error('it is not a folder');
  });
  // The fixed start of a pattern is a path like any other, and is checked as one.
  const pattern = given.replace(PLAIN_BRACKETS, '\\($1\\)');
  const segments = pattern.split('/');
  const firstWild = pattern.startsWith('!')
    ? 0
    : segments.findIndex((each) => /[*?[{(]/.test(each.replace(/\\./g, '')));
  const fixed = segments.slice(0, firstWild).map((each) => `${each.replace(/\\(.)/g, '$1')}/`);
  const glob = segments.slice(firstWild).join('/');
  const start = posix.join(posix.isAbsolute(pattern) ? '/' : folder, ...fixed);
  const top = withPath(start, call, 'read', (path) => path);
  if (glob === '' || !statSync(top, { throwIfNoEntry: false })?.isDirectory())
    return { files: [], skipped: [], ignored: 0 };

  const depth = /\*\*|^!|(?<!\\)\(/.test(glob) ? Infinity : glob.split('/').length;
  // What the pattern names is wanted, whatever .gitignore says.
  const mayIgnore = (name: string, isFolder: boolean) =>
    !segments.includes(name) &&
    (search.ignore === 'all' || (search.ignore === 'folders' && isFolder && depth === Infinity));
  const wanted = /\w/.test(posix.basename(glob)) && !glob.startsWith('!') ? posix.basename(glob) : undefined;
  const { files, unread, ignored } = await filesBelow(top, { depth, mayIgnore, wanted }, call);

  const names = files.map(({ name }) => name);
  const matching = new Set(await matchingIndexes(expressionOf(glob, search.dot), names, given));
  const found = files
    .filter((_, index) => matching.has(index))
    .map(({ name, path }) => ({ name: posix.join(start, name), path }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const closed = found.filter(({ path }) => path === undefined).map(({ name }) => name);
  return {
    files: found.filter((file): file is Required<Found> => file.path !== undefined),
    skipped: [...closed, ...unread.map((name) => posix.join(start, name))].sort(),
    ignored,
  };
}

/** Brackets also match themselves, as in `app/[...slug]/page.tsx`. */
function expressionOf(glob: string, dot = false): RegExp {
  const readings = new Set(glob.startsWith('!') ? [glob] : [glob, glob.replace(ANY_BRACKET, '\\$&')]);
  return new RegExp([...readings].map((each) => picomatch.makeRe(each, { dot, flags: 's' }).source).join('|'), 's');
}
