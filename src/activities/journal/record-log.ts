/**
 * A file to which any number of processes append records, and in which the first record with a key is the one that
 * counts. The kernel puts appends in one order, so all of them agree on which that is, and none holds a lock.
 *
 * A record is START, its key, a tab, its text and a line break, in one write. A crash, a full disk or a power cut can
 * leave part of one, or zeros in it. Such a record is ignored, and the START of the next one ends it.
 */
import * as fs from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { ignoreErrno, replaceFile } from '../../system/files.ts';

const START = '\x1e';
const READ_BYTES = 1024 * 1024;
/** The index of a log that has not been used for this long is dropped. */
const IDLE_MS = 10 * 60_000;
/** Linux's numbers for ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlayfs. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0xca451a4e, 0x1021994, 0x794c7630];

const fdatasync = promisify(fs.fdatasync);
const logs = new Map<string, RecordLog>();

/** On a network file system, appends from two machines can overwrite each other. */
export function appendsAtomically(folder: string): boolean {
  return process.platform !== 'linux' || LOCAL_FILE_SYSTEMS.includes(fs.statfsSync(folder).type);
}

export class RecordLog {
  /** Where the text of each record is. Texts stay on the disk. */
  private readonly index = new Map<string, { start: number; length: number }>();
  /** How much of the file the index covers. */
  private indexed = 0;
  private inode?: number;
  private nextSync?: Promise<void>;
  private readonly idle = setTimeout(() => logs.delete(this.path), IDLE_MS).unref();

  private constructor(private readonly path: string) {}

  /** A process reads each byte of a log once, however many effects use it. */
  static at(path: string): RecordLog {
    const log = logs.get(path) ?? new RecordLog(path);
    logs.set(path, log);
    log.idle.refresh();
    return log;
  }

  has(key: string): boolean {
    this.catchUp();
    return this.index.has(key);
  }

  get(key: string): string | undefined {
    this.catchUp();
    const place = this.index.get(key);
    return place && this.readBytes(place.start, place.length)?.toString();
  }

  keys(): string[] {
    this.catchUp();
    return [...this.index.keys()];
  }

  /**
   * Tells whether the key now has this text because of this call. Neither may hold a control character. It never makes
   * the file, and throws ENOENT if that has been moved or removed.
   */
  add(key: string, text: string): boolean {
    if (this.has(key)) return false;
    const record = Buffer.from(format(key, text));
    const before = this.indexed;
    const file = fs.openSync(this.path, fs.constants.O_WRONLY | fs.constants.O_APPEND);
    try {
      // The rest cannot be written later, since another record may have come between.
      if (fs.writeSync(file, record) < record.length) throw systemError('ENOSPC', 'no space left on device');
    } finally {
      fs.closeSync(file);
    }
    if (!this.has(key)) throw systemError('ENOENT', `${this.path} is gone`);
    return this.indexed === before + record.length || this.get(key) === text;
  }

  /** Makes all records so far survive a power cut. One sync serves all who ask in the same turn of the event loop. */
  sync(): Promise<void> {
    this.nextSync ??= setImmediate().then(() => {
      this.nextSync = undefined;
      const file = fs.openSync(this.path, 'r+');
      return fdatasync(file).finally(() => fs.closeSync(file));
    });
    return this.nextSync;
  }

  /** Drops all other records. Only for a log to which nobody appends any more. */
  keep(isWanted: (key: string) => boolean): void {
    const keys = this.keys();
    const wanted = keys.filter(isWanted);
    if (wanted.length === keys.length) return;
    const texts = wanted.map((key) => this.get(key));
    // Another process has removed the log, or has done the same with fewer keys.
    if (texts.includes(undefined)) return;
    replaceFile(this.path, wanted.map((key, at) => format(key, texts[at] as string)).join(''));
  }

  /** Indexes what any process has appended since the last call. */
  private catchUp(): void {
    const { ino, size = 0 } = fs.statSync(this.path, { throwIfNoEntry: false }) ?? {};
    if (ino !== this.inode || size < this.indexed) {
      this.index.clear();
      [this.inode, this.indexed] = [ino, 0];
    }
    for (let most = READ_BYTES; this.indexed < size; ) {
      const rest = size - this.indexed;
      const bytes = this.readBytes(this.indexed, Math.min(most, rest));
      if (bytes === undefined) {
        this.catchUp();
        return;
      }
      const used = this.indexLines(bytes);
      this.indexed += used;
      // What follows the last line break is torn, or is still being written.
      if (rest <= most) return;
      if (used === 0) most *= 2;
    }
  }

  /** Gives the number of bytes up to the last line break. */
  private indexLines(bytes: Buffer): number {
    let from = 0;
    for (let end = bytes.indexOf('\n'); end >= 0; end = bytes.indexOf('\n', from)) {
      const line = bytes.subarray(from, end);
      const start = line.lastIndexOf(START);
      const tab = line.indexOf('\t', start);
      if (start >= 0 && tab >= 0 && !line.includes(0, start)) {
        const key = line.toString('utf8', start + 1, tab);
        const place = { start: this.indexed + from + tab + 1, length: line.length - tab - 1 };
        if (!this.index.has(key)) this.index.set(key, place);
      }
      from = end + 1;
    }
    return from;
  }

  /** Undefined if the file is no longer the one that the index is for. */
  private readBytes(start: number, length: number): Buffer | undefined {
    const file = ignoreErrno(['ENOENT'], () => fs.openSync(this.path, 'r'));
    if (file === undefined) return undefined;
    try {
      if (fs.fstatSync(file).ino !== this.inode) return undefined;
      const bytes = Buffer.allocUnsafe(length);
      return bytes.subarray(0, fs.readSync(file, bytes, 0, length, start));
    } finally {
      fs.closeSync(file);
    }
  }
}

function format(key: string, text: string): string {
  return `${START}${key}\t${text}\n`;
}

function systemError(code: string, message: string): Error {
  return Object.assign(new Error(`${code}: ${message}`), { code });
}
