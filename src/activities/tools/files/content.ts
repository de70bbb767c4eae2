/** These are synchronous, so that two edits of one file in a worker never interleave. */
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { QanatError } from '../../../common/errors.ts';
import { formatBytes } from '../../../common/limits.ts';
import { encodingName } from '../../../dsl/encoding.ts';
import { notTextReason, workbookReason } from '../../../system/files.ts';
import { decode } from '../../encodings.ts';
import { withOpened } from '../../sandbox/paths.ts';

/** Opens a resolved path, unless it is a folder, or a FIFO or device whose reading might never end. */
export function withFile<T>(path: string, use: (fd: number, bytes: number) => T): T {
  return withOpened(path, (fd) => {
    const stats = fs.fstatSync(fd);
    if (!stats.isFile()) throw new Error(stats.isDirectory() ? 'it is a folder' : 'it is not a regular file');
    return use(fd, stats.size);
  });
}

export function tooLarge(what: string, maxBytes: number, advice: string): QanatError {
  return new QanatError('limit', `${what} is over the limit of ${formatBytes(maxBytes)} for one value. ${advice}.`);
}

export const encodingArgument = encodingName.optional().describe('For text that is not UTF-8, such as windows-1252');

/** The text of a file's bytes, with any byte order mark still in it. */
export function decodeFile(bytes: Uint8Array, encoding: string): string {
  // Any bytes are text in an encoding such as windows-1252.
  const text = workbookReason(bytes) ? undefined : decode(bytes, encoding);
  if (text !== undefined) return text;
  throw new Error(notTextReason(bytes, encoding));
}

/** Replaces a file atomically and keeps its mode: a reader, or a crash, finds the old text or the new. */
export function writeAtomically(path: string, content: string | Buffer): void {
  fs.mkdirSync(dirname(path), { recursive: true });
  withOpened(dirname(path), (folderFd, folder) => {
    const target = join(folder, basename(path));
    const before = fs.lstatSync(target, { throwIfNoEntry: false });
    if (before) fs.accessSync(target, fs.constants.W_OK);
    const draft = join(folder, `.qanat-${randomUUID()}.tmp`);
    const fd = fs.openSync(draft, 'wx');
    try {
      if (before?.isFile()) {
        if (process.getuid?.() === 0) fs.fchownSync(fd, before.uid, before.gid);
        fs.fchmodSync(fd, before.mode & 0o777);
      }
      fs.writeFileSync(fd, content);
      fs.fsyncSync(fd);
      fs.renameSync(draft, target);
    } catch (error) {
      fs.rmSync(draft, { force: true });
      throw error;
    } finally {
      fs.closeSync(fd);
    }
    fs.fsyncSync(folderFd);
  });
}
