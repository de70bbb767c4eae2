/**
 * A folder of records that several processes share. A record never changes: the first with a key counts. They are
 * appended to one log. In a folder of format 1, and on a network file system, each is a file instead.
 */
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import type { Json } from '../../common/json.ts';
import { ignoreErrno } from '../../system/files.ts';
import { appendsAtomically, RecordLog } from './record-log.ts';

const LABEL = 'run';
const LOG = 'log';
/** A longer record gets a file, which the log names. So reading and syncing a log stay quick. */
const INLINE_CHARS = 256 * 1024;
const IN_FILE = '@';

const fsync = promisify(fs.fsync);

export class Records<Label extends object> {
  private hasLog?: boolean;

  constructor(readonly dir: string) {}

  label(): (Label & { hasLog?: boolean }) | undefined {
    return parse(this.readFile(LABEL)) as Label | undefined;
  }

  path(file: string): string {
    return `${this.dir}/${file}`;
  }

  /** Unix milliseconds, or undefined if the folder is gone. */
  changedAt(): number | undefined {
    const mtime = (path: string) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs;
    return mtime(this.path(LOG)) ?? mtime(this.dir);
  }

  /** Adds a record, unless there is one with this key. It is not synced. */
  add(key: string, value: unknown): boolean {
    const [text, { log }] = [JSON.stringify(value), this];
    if (log === undefined) return this.put(key, text);
    if (text.length <= INLINE_CHARS) return log.add(key, text);
    const file = `${key}.${randomUUID()}`;
    return !log.has(key) && this.put(file, text) && log.add(key, IN_FILE + file);
  }

  /** Writes a file atomically, unless it exists. A sync costs more than most commands, so there is one only with `synced`. */
  put(file: string, text: string, synced = false): boolean {
    const draft = this.path(`${randomUUID()}.draft`);
    try {
      fs.writeFileSync(draft, text, { mode: 0o400 });
      if (synced) syncFile(draft);
      return ignoreErrno(['EEXIST'], () => fs.linkSync(draft, this.path(file)) ?? true) === true;
    } finally {
      ignoreErrno(['ENOENT'], () => fs.unlinkSync(draft));
    }
  }

  /** Whether there is such a record or file. */
  has(key: string): boolean {
    return this.hasFile(key) || this.hasRecord(key);
  }

  /** A record or a file. One that a power cut left short counts as missing. */
  read(key: string): Json | undefined {
    return (this.hasRecord(key) ? this.record(key) : parse(this.readFile(key))) as Json | undefined;
  }

  /** Removes the records and files whose key does not start with one of these names. Nobody may be adding any. */
  async keep(names: Set<string>): Promise<void> {
    const kept = new Set([LABEL, LOG, ...names]);
    const isKept = (key: string) => kept.has(key.split('.')[0] as string);
    this.log?.keep(isKept);
    for (const file of this.files())
      if (!isKept(file)) await fs.promises.rm(this.path(file), { recursive: true, force: true });
  }

  /** Makes the folder, unless it exists. The first label stays, and tells every process where the records are. */
  protected async create(label: Label): Promise<void> {
    fs.mkdirSync(this.dir, { recursive: true });
    const hasLog = this.label() === undefined && appendsAtomically(this.dir);
    if (hasLog) fs.appendFileSync(this.path(LOG), '');
    // Making a symlink is exclusive, and it has its text at once.
    ignoreErrno(['EEXIST'], () => fs.symlinkSync(JSON.stringify({ ...label, hasLog }), this.path(LABEL)));
    await Promise.all([this.dir, dirname(this.dir)].map(syncFolder));
  }

  /** Like `add`, for a record that must survive a power cut. If it was the first, it gives the promise of that. */
  protected addSynced(key: string, value: unknown): Promise<void> | undefined {
    const [text, { log }] = [JSON.stringify(value), this];
    if (log === undefined) return this.put(key, text, true) ? syncFolder(this.dir) : undefined;
    if (!appendsAtomically(this.dir))
      throw new Error('it was made on a local disk, and this worker reaches it over a network');
    return log.add(key, text) ? log.sync() : undefined;
  }

  protected hasRecord(key: string): boolean {
    return this.log?.has(key) ?? this.hasFile(key);
  }

  protected record(key: string): unknown {
    const { log } = this;
    const text = log ? log.get(key) : this.readFile(key);
    return parse(text?.startsWith(IN_FILE) ? this.readFile(text.slice(IN_FILE.length)) : text);
  }

  protected keys(): string[] {
    return this.log?.keys() ?? this.files();
  }

  private get log(): RecordLog | undefined {
    if (this.hasLog === undefined) {
      const label = this.label();
      this.hasLog = label && label.hasLog === true;
    }
    return this.hasLog ? RecordLog.at(this.path(LOG)) : undefined;
  }

  private files(): string[] {
    return ignoreErrno(['ENOENT'], () => fs.readdirSync(this.dir)) ?? [];
  }

  private hasFile(file: string): boolean {
    return fs.lstatSync(this.path(file), { throwIfNoEntry: false }) !== undefined;
  }

  /** The text of a file, or of a symlink. */
  private readFile(file: string): string | undefined {
    const path = this.path(file);
    const stats = fs.lstatSync(path, { throwIfNoEntry: false });
    const read = () => (stats?.isSymbolicLink() ? fs.readlinkSync(path) : fs.readFileSync(path, 'utf8'));
    return stats && ignoreErrno(['ENOENT'], read);
  }
}

function parse(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Makes the names in a folder survive a power cut. */
async function syncFolder(path: string): Promise<void> {
  const folder = fs.openSync(path, 'r');
  await fsync(folder).finally(() => fs.closeSync(folder));
}

function syncFile(path: string): void {
  const file = fs.openSync(path, 'r');
  try {
    fs.fsyncSync(file);
  } finally {
    fs.closeSync(file);
  }
}
