/** Tells the worker's log and `qanat status` of an operation that is tried again until it works. */
import { asyncLocalStorage } from '@temporalio/activity';
import { messageOf } from '../common/errors.ts';
import { clip } from '../common/text.ts';
import type { RunContext } from '../protocol/effects.ts';
import type { Retrying } from '../protocol/logs.ts';

/** They travel in heartbeats, which must stay small. */
const MESSAGE_CHARS = 400;
const MAX_SHOWN = 3;

const ongoing = new Set<RepeatedFailure>();

/** The first failure, the tenth, the hundredth, and then each thousandth. */
export const isWorthLogging = (failures: number): boolean => [1, 10, 100].includes(failures) || failures % 1000 === 0;

export class RepeatedFailure {
  private failures = 0;
  private message = '';
  /** That of the activity that began the operation, which names the run in each line. */
  private readonly log = asyncLocalStorage.getStore()?.log;

  /** @param workflowId of the run that it holds up, or of that run's ledger. */
  constructor(
    readonly workflowId: string,
    private readonly what: string,
  ) {}

  /** What keeps failing for a run on this worker. Undefined if nothing does. */
  static of({ id, ledger }: RunContext): Retrying[] | undefined {
    const own = [...ongoing].filter(({ workflowId }) => workflowId === id || workflowId === ledger);
    const shown = own.slice(0, MAX_SHOWN).map(({ what, failures, message }) => ({ what, failures, message }));
    return shown.length > 0 ? shown : undefined;
  }

  failed(error: unknown): void {
    // Temporal's client says only that a call failed, and keeps the reason in the cause.
    const { cause } = Object(error);
    this.message = clip(messageOf(error) + (cause ? `: ${messageOf(cause)}` : ''), MESSAGE_CHARS);
    ongoing.add(this);
    const { what, message } = this;
    const failures = ++this.failures;
    if (isWorthLogging(failures)) this.log?.warn(`${what} failed, and will be tried again: ${message}`, { failures });
  }

  /** It has worked, or is no longer needed. */
  ended(): void {
    ongoing.delete(this);
    this.failures = 0;
  }
}
