import { QanatError } from '../../common/errors.ts';
import type { CommandResult, RunContext } from '../../protocol/effects.ts';
import type { Done } from '../effects/work.ts';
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
