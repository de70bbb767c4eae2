/** Finds the files below a folder, within the bounds of the file tools. */
import { isUtf8 } from 'node:buffer';
import { type Dirent, type Stats, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { type Bounds, namesTo, ownFolderOf } from '../../sandbox/bounds.ts';
import { foldersBetween, realPath } from '../../sandbox/paths.ts';
import { isIgnored, type Rules, rulesInside } from './gitignore.ts';
import { visibleWithin } from './locate.ts';

/** Links can lead to one folder in more ways than there are files. These limits keep a walk linear. */
const MAX_LINKED_VISITS = { anyDepth: 16, fixedDepth: 1000 };

export interface Found {
  /** The path to report, which another file tool accepts. */
  name: string;
  /** Where it is, symlinks resolved. Absent if no file tool can open it. */
  path?: string;
}

/** Whoever a walk is for. */
export type Walker = Bounds & { signal: AbortSignal };

export interface Walk {
  /** How many levels of folders to read. */
  depth: number;
  /** Whether .gitignore may leave out an entry of this name. */
  mayIgnore(name: string, isFolder: boolean): boolean;
  /** The files that are asked for, such as `*.log`. Where .gitignore names just those, it does not hide them. */
  wanted?: string;
}

/** With `encoding: 'buffer'`, so that a name that is not UTF-8 can be told. */
export type RawEntry = Dirent & { name: Buffer };
export const RAW_ENTRIES = { withFileTypes: true, encoding: 'buffer' } as unknown as { withFileTypes: true };

/** What a symlink leads to, unless that is nothing. */
export function linkTarget(link: string): { path: string; stats: Stats } | undefined {
  try {
    return { stats: statSync(link), path: realPath(link) };
  } catch {
    return undefined;
  }
}

/**
 * Names are from `top`. `.git` is never entered, nor a link to a folder that the walk is in. `unread` has the folders
 * that could not be entered, and `ignored` counts the files and folders that .gitignore left out.
 */
export async function filesBelow(top: string, { depth, mayIgnore, wanted }: Walk, call: Walker) {
  const isVisible = visibleWithin(call);
  const result = { files: [] as Found[], unread: [] as string[], ignored: 0 };
  const open = new Set<string>();
  const linkedVisits = new Map<string, number>();
  const maxVisits = MAX_LINKED_VISITS[depth === Infinity ? 'anyDepth' : 'fixedDepth'];

  const visit = async (folder: string, prefix: string, levels: number, rules: Rules, isLinked: boolean) => {
    call.signal.throwIfAborted();
    if (open.has(folder)) return;
    if (isLinked) linkedVisits.set(folder, (linkedVisits.get(folder) ?? 0) + 1);
    const isTooOften = isLinked && (linkedVisits.get(folder) as number) > maxVisits;
    const entries = isTooOften ? undefined : await readdir(folder, RAW_ENTRIES).catch(unlessTop(prefix));
    if (entries === undefined) return void result.unread.push(prefix);
    open.add(folder);
    const keepsFiles = wanted !== undefined && isIgnored(rules, join(folder, wanted), false);
    for (const entry of entries as RawEntry[]) {
      const own = entry.name.toString();
      const [name, place] = [prefix + own, join(folder, own)];
      if (own === '.git' || !isVisible(place)) continue;
      const link = entry.isSymbolicLink() && isUtf8(entry.name) ? linkTarget(place) : undefined;
      const kind = link?.stats ?? entry;
      const isFolder = kind.isDirectory();
      if (isFolder ? levels === 1 : !kind.isFile()) continue;
      const path = link?.path ?? place;
      const canOpen = isUtf8(entry.name) && (!link || (isVisible(path) && !namesTo(path, call).includes('.git')));
      if ((isFolder || !keepsFiles) && mayIgnore(own, isFolder) && isIgnored(rules, place, isFolder)) result.ignored++;
      else if (!isFolder) result.files.push({ name, path: canOpen ? path : undefined });
      else if (!canOpen) result.unread.push(`${name}/`);
      else
        await visit(path, `${name}/`, levels - 1, link ? rulesAt(path) : rulesInside(path, rules), isLinked || !!link);
    }
    open.delete(folder);
  };
  const rulesAt = (folder: string): Rules => {
    const root = ownFolderOf(folder, call) ?? call.root;
    const way = new Set([root, ...foldersBetween(root, folder), folder]);
    return [...way].reduce<Rules>((outer, each) => rulesInside(each, outer), []);
  };
  await visit(top, '', depth, rulesAt(top), false);
  return result;
}

/** One folder that cannot be read does not stop a search of the others. */
const unlessTop = (prefix: string) => (error: unknown) => {
  if (prefix === '') throw error;
  return undefined;
};
