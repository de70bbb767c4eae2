/**
 * The journal of one run: the records in which all attempts at its effects meet.
 * An effect's name is a digest of its key.
 *
 *   <name>.<round>.begun      the entry, synced before the work starts
 *   <name>.<round>.withdrawn  that round's work never started, and never will
 *   <name>.<round>.verdict    why the command was killed
 *   <name>.kill               asks the worker that watches the effect to kill it
 *   <name>.done               the outcome
 *
 * Only `open` makes the folder: at admission, and when a run moves to another workspace. Both then check that the run
 * is still open, so a worker that wakes after the folder was swept can begin nothing.
 */

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Outcome } from '../../protocol/effects.ts';
import { sha256 } from '../../system/hash.ts';
import type { Runner } from '../process/runner.ts';
import { upgradeEntry } from './format-1.ts';
import { Records } from './records.ts';

/** What an entry says of its effect: the fields of the outcome that must be known even if there never is one. */
export type Subject = Pick<Outcome, 'key' | 'step' | 'type' | 'print'> & Partial<Omit<Outcome, 'at'>>;

/** Says that an effect has begun. */
export interface Entry extends Subject {
  /** The worker that made it. */
  owner: string;
  via: 'command' | 'call';
  repeat: 'never' | 'safe';
  /** Unix milliseconds. */
  at: number;
  runner?: Runner;
}

/** The run that a journal belongs to, so that a sweeper can ask whether the run has closed. */
interface Label {
  id: string;
  /** The id of its namespace, which no other server has. */
  server: string;
}

export const journalsFolder = (stateDir: string): string => join(stateDir, 'journal');
/** What was done and never reached the history of a closed run. */
export const unrecordedFolder = (stateDir: string): string => join(stateDir, 'unrecorded');
export const scratchFolder = (stateDir: string, journal: string): string => join(stateDir, 'scratch', journal);
/** `run.dir`. */
export const runFolder = (stateDir: string, journal: string): string => join(scratchFolder(stateDir, journal), 'dir');
export const nameOf = (key: string): string => sha256(key).slice(0, 32);

export function subjectOf({ owner, via, repeat, at, runner, ...subject }: Entry): Subject {
  return subject;
}

export class Journal extends Records<Label> {
  static of(stateDir: string, id: string): Journal {
    return new Journal(join(journalsFolder(stateDir), id));
  }

  /** Makes the journal of a run, and its `run.dir`. */
  static async open(stateDir: string, id: string, label: Label): Promise<void> {
    await Journal.of(stateDir, id).create(label);
    mkdirSync(runFolder(stateDir, id), { recursive: true });
  }

  /** Writes the entry and syncs it. False if another worker was first. */
  async begin(name: string, round: number, entry: Entry): Promise<boolean> {
    const synced = this.addSynced(`${name}.${round}.begun`, entry);
    await synced?.catch((error) => {
      this.withdraw(name, round);
      throw error;
    });
    return synced !== undefined;
  }

  /** Whether work that must not be repeated may have started. */
  mayHaveHappened(name: string): boolean {
    for (let round = 0; this.hasRecord(`${name}.${round}.begun`); round++) {
      if (this.entry(name, round)?.repeat !== 'safe' && !this.isWithdrawn(name, round)) return true;
    }
    return false;
  }

  entry(name: string, round: number): Entry | undefined {
    const entry = this.record(`${name}.${round}.begun`) as Entry | undefined;
    return entry && upgradeEntry(this, name, round, entry);
  }

  withdraw(name: string, round: number): void {
    this.add(`${name}.${round}.withdrawn`, true);
  }

  isWithdrawn(name: string, round: number): boolean {
    return this.hasRecord(`${name}.${round}.withdrawn`);
  }

  kill(name: string): void {
    this.add(`${name}.kill`, true);
  }

  isKilled(name: string): boolean {
    return this.hasRecord(`${name}.kill`);
  }

  isDone(name: string): boolean {
    return this.hasRecord(`${name}.done`);
  }

  outcome(name: string): Outcome | undefined {
    return this.record(`${name}.done`) as Outcome | undefined;
  }

  /** Saves an outcome. If another worker was first, it gives that worker's outcome. */
  publish(name: string, outcome: Outcome): Outcome {
    return this.add(`${name}.done`, outcome) ? outcome : (this.outcome(name) ?? outcome);
  }

  /** Takes something for one effect alone. Taking it again for the same effect succeeds. */
  claim(what: string, name: string): boolean {
    return this.add(`${what}.claim`, name) || this.record(`${what}.claim`) === name;
  }

  /** Every effect that has begun or has an outcome, with its last round. */
  effects(): Map<string, number> {
    const rounds = new Map<string, number>();
    for (const key of this.keys()) {
      const [, name, round = 0] = /^(\w+)\.(?:(\d+)\.begun|done)$/.exec(key) ?? [];
      if (name !== undefined) rounds.set(name, Math.max(Number(round), rounds.get(name) ?? 0));
    }
    return rounds;
  }
}
