import { QanatError } from '../../common/errors.ts';
import type { CommandResult, RunContext } from '../../protocol/effects.ts';
import { ignoreErrno } from '../../system/files.ts';
import type { Done } from '../effects/work.ts';
import type { Liveness } from '../process/liveness.ts';
import { closeSupervisor, mayHaveStarted } from '../process/runner.ts';
import type { SupervisorPool } from '../process/supervisor-pool.ts';
import type { Entry, Journal } from './journal.ts';

/** One worker's attempt at one round of an effect. */
export interface Attempt {
  run: RunContext;
  journal: Journal;
  liveness: Liveness;
  pool: SupervisorPool;
  name: string;
  round: number;
  entry: Entry;
}

/**
 * How an attempt ended. `unknown` gives the reason why this worker cannot tell, which may be that another worker has
 * saved the outcome. Call `recorded` once the outcome is in the journal: it frees the command's spool.
 */
export type AttemptResult = ({ done: Done } | { result: CommandResult } | { error: unknown } | { unknown: string }) & {
  recorded?(): void;
};

/** Short at first, and then a tenth of a second. */
export function pollDelay(polls: number): number {
  return Math.min(100, 2 ** (polls + 1));
}

/** Another worker has recorded the outcome or withdrawn the entry, or the run is over and its journal gone. */
export function isObsolete({ journal, name, round }: Attempt): boolean {
  return journal.isDone(name) || journal.isWithdrawn(name, round) || !journal.has('.');
}

/** Makes sure that the entry's command never starts, and records that. False if it may have started. */
export function withdrawCommand(attempt: Pick<Attempt, 'journal' | 'liveness' | 'name' | 'round' | 'entry'>): boolean {
  const { journal, liveness, name, round, entry } = attempt;
  // A supervisor's files are never synced, so they prove nothing after a reboot, or on another machine.
  if (entry.via !== 'command' || !liveness.sharesBoot(entry.owner)) return false;
  if (entry.runner !== undefined) {
    const dir = liveness.dirOf(entry.runner.id);
    if (mayHaveStarted(dir, entry.runner)) return false;
    closeSupervisor(dir);
    if (mayHaveStarted(dir, entry.runner)) return false;
  }
  ignoreErrno(['ENOENT'], () => journal.withdraw(name, round));
  return true;
}

export function killedError(): QanatError {
  return new QanatError('cancelled', 'The step was stopped before it had finished.');
}

export function timeoutError(what: string, timeoutMs: number): QanatError {
  const message = `${what} did not end within ${timeoutMs / 1000} s, and was stopped. Raise the step's \`timeout\` if it needs longer.`;
  return new QanatError('timeout', message);
}
