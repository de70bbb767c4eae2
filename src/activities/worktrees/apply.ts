/**
 * Applies a diff, whole or not at all. Git applies it to copies of the files that it names, so a diff that does not fit
 * touches nothing. The copies then replace the files. They are kept, so that after a crash the next worker finishes that.
 */
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, QanatError } from '../../common/errors.ts';
import { ignoreErrno } from '../../system/files.ts';
import { tryLock } from '../../system/lock.ts';
import { stateFolder, workRoot, worktreesFolder } from '../sandbox/bounds.ts';
import { foldersBetween, withOpened } from '../sandbox/paths.ts';
import type { ToolCall } from '../tools/define.ts';
import { writeAtomically } from '../tools/files/content.ts';
import { checkAccess } from '../tools/files/locate.ts';
import { entriesOf, type Git, initGit, privateGit, toBytes, toText } from './git.ts';
import { repositoryOf } from './repository.ts';
import { isFileIn } from './scan.ts';

const LOCK_POLL_MS = 20;

const statsOf = (path: string) => ignoreErrno(['ENOENT', 'ENOTDIR'], () => fs.lstatSync(path));

/** Gives the names of the files that it changed. */
export async function applyDiff(diff: string, call: ToolCall): Promise<string[]> {
  const { format } = await repositoryOf(call, 'git__apply');
  if (diff.trim() === '') return [];
  const stage = join(worktreesFolder(call), `apply.${call.effectId}`);
  const [top, before, after, list] = [
    workRoot(call),
    join(stage, 'before'),
    join(stage, 'after'),
    join(stage, 'files'),
  ];
  const lock = await takeLock(call);
  try {
    if (!fs.existsSync(list)) writeAtomically(list, JSON.stringify(await prepare(diff, format, stage, call)));
    call.signal.throwIfAborted();
    const names: string[] = JSON.parse(fs.readFileSync(list, 'utf8'));
    const edited = names.find((name) => !isSame(name, top, before) && !isSame(name, top, after));
    if (edited !== undefined)
      throw new QanatError('tool', `${edited} was changed while the diff was being applied. See \`git status\`.`);
    try {
      install(names, after, top);
    } catch (error) {
      install(names, before, top);
      fs.rmSync(list);
      throw new QanatError('tool', `The diff could not be written, and no file was changed: ${messageOf(error)}`);
    }
    return names;
  } finally {
    lock.close();
  }
}

/** Two diffs of one file must not both start from its old text. */
async function takeLock({ root, signal }: ToolCall) {
  for (;;) {
    const lock = await tryLock(join(stateFolder(root), 'apply'), (socket) => socket.destroy());
    if (lock) return lock;
    await sleep(LOCK_POLL_MS, undefined, { signal });
  }
}

/** Fills `before` and `after` in the stage. */
async function prepare(diff: string, format: string, stage: string, call: ToolCall): Promise<string[]> {
  const [top, before, after] = [workRoot(call), join(stage, 'before'), join(stage, 'after')];
  fs.rmSync(stage, { recursive: true, force: true });
  for (const folder of [before, after]) fs.mkdirSync(folder, { recursive: true });
  await initGit(join(stage, 'git'), format, {}, call);
  const git = privateGit(join(stage, 'git'), after, call);
  // A command's output that was read as text has lost its last newline.
  const patch = toBytes(diff.endsWith('\n') ? diff : `${diff}\n`);
  const apply: Git = (args) =>
    git(['apply', '--whitespace=nowarn', ...args], patch).catch((error) => {
      throw new QanatError('tool', `The diff does not apply, and no file was changed. Git says:\n${messageOf(error)}`);
    });

  // Of a renamed file git lists the new name, and in reverse the old one.
  const lists = await Promise.all([[], ['--reverse']].map((way) => apply(['--numstat', '-z', ...way])));
  const names = [...new Set(lists.flatMap(entriesOf).map((entry) => toText(entry).replace(/^\S+\t\S+\t/, '')))].sort();
  const paths = new Set(names.map((name) => join(top, name)));
  for (const name of names) {
    const path = join(top, name);
    checkAccess(name, [path], { ...call, untrusted: true }, 'write');
    if (path !== `${top}/${name}`) throw new QanatError('denied', `Cannot write ${name}: it is not a plain path.`);
    const blocked = foldersBetween(top, path).find((folder) => statsOf(folder)?.isDirectory() === false);
    if (blocked && !paths.has(blocked))
      throw new QanatError('denied', `Cannot write ${name}: a symlink or a file is where a folder should be.`);
  }
  for (const folder of [before, after]) install(names, top, folder);
  await apply([]);
  return names;
}

/** Makes the named files in `to` what they are in `from`. It is synchronous, so no file tool of this worker comes between. */
function install(names: string[], from: string, to: string): void {
  const changed = names.filter((name) => !isSame(name, from, to));
  for (const name of changed) if (!isFileIn(from, toBytes(name))) remove(join(to, name), to);
  for (const name of changed) if (isFileIn(from, toBytes(name))) put(join(from, name), join(to, name));
}

/** A symlink's target, or a file's bytes. */
function contentOf(path: string): string | Buffer {
  return statsOf(path)?.isSymbolicLink() ? fs.readlinkSync(path) : withOpened(path, (fd) => fs.readFileSync(fd));
}

function isSame(name: string, ...tops: [string, string]): boolean {
  const present = tops.filter((top) => isFileIn(top, toBytes(name)));
  if (present.length < tops.length) return present.length === 0;
  const [a, b] = tops.map((top) => join(top, name)) as [string, string];
  const kindOf = (path: string) => fs.lstatSync(path).mode & (fs.constants.S_IFMT | fs.constants.S_IXUSR);
  return kindOf(a) === kindOf(b) && Buffer.from(contentOf(a)).equals(Buffer.from(contentOf(b)));
}

/** As git does, it also removes the folders that this leaves empty. */
function remove(path: string, top: string): void {
  inFolder(path, fs.unlinkSync);
  for (const folder of foldersBetween(top, path).reverse())
    ignoreErrno(['ENOTEMPTY', 'EEXIST', 'EBUSY'], () => inFolder(folder, fs.rmdirSync));
}

function put(source: string, path: string): void {
  const content = contentOf(source);
  const old = statsOf(path);
  if (old && !old.isDirectory() && (typeof content === 'string' || !old.isFile())) inFolder(path, fs.unlinkSync);
  if (typeof content === 'string') {
    fs.mkdirSync(dirname(path), { recursive: true });
    inFolder(path, (entry) => fs.symlinkSync(content, entry));
    return;
  }
  writeAtomically(path, content);
  // A diff says only whether a file can be run. Its other permissions stay.
  const isProgram = (fs.statSync(source).mode & 0o100) !== 0;
  withOpened(path, (fd) => {
    const { mode } = fs.fstatSync(fd);
    if (isProgram !== ((mode & 0o100) !== 0))
      fs.fchmodSync(fd, isProgram ? mode | ((mode & 0o444) >> 2) : mode & ~0o111);
  });
}

function inFolder(path: string, change: (entry: string) => void): void {
  withOpened(dirname(path), (_fd, folder) => change(join(folder, basename(path))));
}
