import { QanatError } from '../../common/errors.ts';
import type { CommandResult, RunContext } from '../../protocol/effects.ts';
import type { Done } from '../effects/performer.ts';
import type { Liveness } from '../process/liveness.ts';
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
 * What came of an attempt. `unknown` says why nobody can tell; it also stands where another worker has recorded the
 * outcome meanwhile. `recorded` is to be called once the outcome is in the journal.
 */
export type AttemptResult = ({ done: Done } | { result: CommandResult } | { error: unknown } | { unknown: string }) & {
  recorded?(): void;
};

/** Looks again soon at first, and then ten times a second. */
export function pollDelay(polls: number): number {
  return Math.min(100, 2 ** (polls + 1));
}

export function isKilled({ journal, name }: Pick<Attempt, 'journal' | 'name'>): boolean {
  return journal.has(`${name}.kill`);
}

/** Another worker has recorded the outcome, or the run is over and its journal gone. */
export function isObsolete({ journal, name }: Attempt): boolean {
  return journal.has(`${name}.done`) || !journal.has('.');
}

export function killedError(): QanatError {
  return new QanatError('cancelled', 'The step was stopped before it had finished.');
}

export function timeoutError(what: string, timeoutMs: number): QanatError {
  const message = `${what} did not end within ${timeoutMs / 1000} s, and was stopped. Raise the step's \`timeout\` if it needs longer.`;
  return new QanatError('timeout', message);
}
