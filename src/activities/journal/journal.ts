/**
 * The journal of one run: a folder that all attempts at its effects share. An effect's files are named by a digest
 * of its key.
 *
 *   <name>.<round>.begun    a symlink, because making one is exclusive and carries its text at once
 *   <name>.<round>.go       made exclusively by the one supervisor that runs the command
 *   <name>.<round>.verdict  why the command was killed
 *   <name>.place            the effect's key and step, where they are too long for a symlink
 *   <name>.kill             asks the worker that watches the effect to kill it
 *   <name>.done             the outcome
 *
 * Only `open` makes the folder: at admission, and when a run moves to another workspace. Both then check that the run
 * is still open, so a worker that wakes after the folder was swept can begin nothing.
 */

import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Json } from '../../common/json.ts';
import type { Outcome } from '../../protocol/effects.ts';
import { ignoreErrno } from '../../system/files.ts';
import { sha256 } from '../../system/hash.ts';

/** Says that an effect has begun. */
export interface Entry extends Pick<Outcome, 'key' | 'step' | 'type' | 'print' | 'lineage'> {
  /** The worker that made it. */
  owner: string;
  via: 'command' | 'call';
  repeat: 'never' | 'safe';
  /** Milliseconds since the epoch. */
  at: number;
}

/** The run that a journal belongs to, so that a sweeper can ask whether the run has closed. */
interface Label {
  id: string;
  /** The id of its namespace, which no other server has. */
  server: string;
}

/** XFS and macOS allow a symlink 1,024. */
const LINK_BYTES = 1000;

const fsync = promisify(fs.fsync);
const syncs = new Map<string, Promise<void>>();

export const journalsFolder = (stateDir: string): string => join(stateDir, 'journal');
/** What was done and never reached the history of a closed run. */
export const unrecordedFolder = (stateDir: string): string => join(stateDir, 'unrecorded');
export const scratchFolder = (stateDir: string, journal: string): string => join(stateDir, 'scratch', journal);
/** `run.dir`. */
export const runFolder = (stateDir: string, journal: string): string => join(scratchFolder(stateDir, journal), 'dir');
export const nameOf = (key: string): string => sha256(key).slice(0, 32);

export class Journal {
  constructor(readonly dir: string) {}

  static of(stateDir: string, id: string): Journal {
    return new Journal(join(journalsFolder(stateDir), id));
  }

  /** Makes the journal of a run, and its `run.dir`. */
  static async open(stateDir: string, id: string, label: Label): Promise<void> {
    const journal = Journal.of(stateDir, id);
    fs.mkdirSync(journal.dir, { recursive: true });
    journal.link('run', JSON.stringify(label));
    fs.mkdirSync(runFolder(stateDir, id), { recursive: true });
    await syncFolder(journalsFolder(stateDir));
  }

  label(): Label | undefined {
    return this.readLink('run');
  }

  path(file: string): string {
    return `${this.dir}/${file}`;
  }

  has(file: string): boolean {
    return fs.existsSync(this.path(file));
  }

  /** Writes the entry and syncs it. If another worker was first, it gives that worker's entry. */
  async begin(name: string, round: number, entry: Entry): Promise<Entry> {
    let text = JSON.stringify(entry);
    if (Buffer.byteLength(text) > LINK_BYTES) {
      this.put(`${name}.place`, JSON.stringify({ key: entry.key, step: entry.step }));
      text = JSON.stringify({ ...entry, key: '', step: '' });
    }
    const won = this.link(`${name}.${round}.begun`, text);
    // Also when another worker was first: it may have died before its own sync.
    await this.sync();
    return won ? entry : (this.entry(name, round) as Entry);
  }

  entry(name: string, round: number): Entry | undefined {
    const entry = this.readLink<Entry>(`${name}.${round}.begun`);
    return entry?.key === '' ? { ...entry, ...(this.read(`${name}.place`) as object) } : entry;
  }

  outcome(name: string): Outcome | undefined {
    return this.has(`${name}.done`) ? (this.read(`${name}.done`) as Outcome | undefined) : undefined;
  }

  /** Saves an outcome. If another worker was first, it gives that worker's outcome. */
  publish(name: string, outcome: Outcome): Outcome {
    if (this.put(`${name}.done`, JSON.stringify(outcome))) return outcome;
    return this.outcome(name) ?? outcome;
  }

  /** Takes something for one effect alone. Taking it again for the same effect succeeds. */
  claim(what: string, name: string): boolean {
    return this.link(`${what}.claim`, JSON.stringify(name)) || this.readLink(`${what}.claim`) === name;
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

  replace(file: string, text: string): void {
    const draft = this.path(`${randomUUID()}.draft`);
    fs.writeFileSync(draft, text);
    fs.renameSync(draft, this.path(file));
  }

  /** A file that a power cut left short counts as missing. */
  read(file: string): Json | undefined {
    const text = ignoreErrno(['ENOENT'], () => fs.readFileSync(this.path(file), 'utf8'));
    try {
      return text === undefined ? undefined : JSON.parse(text);
    } catch {
      return undefined;
    }
  }

  /** Every effect that has begun or has an outcome, with its last round. */
  effects(): Map<string, number> {
    const rounds = new Map<string, number>();
    for (const file of ignoreErrno(['ENOENT'], () => fs.readdirSync(this.dir)) ?? []) {
      const [, name, round = 0] = /^(\w+)\.(?:(\d+)\.begun|done)$/.exec(file) ?? [];
      if (name !== undefined) rounds.set(name, Math.max(Number(round), rounds.get(name) ?? 0));
    }
    return rounds;
  }

  /** One sync serves every effect that begins in the same turn of the event loop. */
  private sync(): Promise<void> {
    let pending = syncs.get(this.dir);
    if (pending === undefined) {
      pending = setImmediate().then(() => {
        syncs.delete(this.dir);
        return syncFolder(this.dir);
      });
      syncs.set(this.dir, pending);
    }
    return pending;
  }

  private link(file: string, text: string): boolean {
    return ignoreErrno(['EEXIST'], () => fs.symlinkSync(text, this.path(file)) ?? true) === true;
  }

  private readLink<T>(file: string): T | undefined {
    return ignoreErrno(['ENOENT'], () => JSON.parse(fs.readlinkSync(this.path(file), 'utf8')));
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
