/** Deliberate retries and deadlines. */
import { CancellationScope, condition, isCancellation, sleep } from '@temporalio/workflow';
import { isRecoverable, QanatError } from '../common/errors.ts';
import type { EffectStepBase, Retry } from '../dsl/plan.ts';
import { reusedErrors } from './effect.ts';
import { expected } from './failure.ts';
import { EVENTS_PER_CALL, isExhausted, record } from './history.ts';
import type { Scope } from './scope.ts';

const MAX_DELAY_MS = 365 * 24 * 3600 * 1000;

/** Runs `body` until it succeeds or the attempts are used up. Each attempt has effects of its own. */
export async function withAttempts<T>(
  retry: Retry | undefined,
  scope: Scope,
  body: (scope: Scope) => Promise<T>,
  mayRetry: (error: QanatError) => boolean = isWorthRetrying,
): Promise<T> {
  if (retry === undefined || retry.attempts <= 1) return body(scope);
  const { thread } = scope;
  const before = { passes: [...thread.passes], dropped: thread.dropped.length };
  for (let attempt = 1; ; attempt++) {
    try {
      return await body({ ...scope, attempt: `${scope.attempt}.${scope.path.length}:${attempt}` });
    } catch (error) {
      const failure = expected(error);
      if (attempt >= retry.attempts || reusedErrors.has(failure) || !mayRetry(failure)) throw error;
      if (isExhausted()) throw tooManyAttempts(attempt, failure);
    }
    thread.since = undefined;
    thread.passes = [...before.passes];
    thread.dropped.length = before.dropped;
    const factor = retry.backoff === 'linear' ? attempt : 2 ** Math.min(attempt - 1, 64);
    if (retry.delayMs > 0) {
      record(EVENTS_PER_CALL, 0);
      await condition(() => scope.stop.requested, Math.min(retry.delayMs * factor, MAX_DELAY_MS));
    }
    scope.stop.check();
  }
}

/** What tool, shell and agent steps share: `retry` and `reuse`. */
export function runEffectStep<T>(step: EffectStepBase, scope: Scope, body: (scope: Scope) => Promise<T>): Promise<T> {
  if (step.reuse === false) scope.thread.since = undefined;
  return withAttempts(step.retry, scope, body);
}

/** Kills what `body` is doing after `ms`, and then fails with the error that `expired` makes. */
export function withDeadline<T>(
  ms: number | undefined,
  scope: Scope,
  body: (scope: Scope) => Promise<T>,
  expired: () => QanatError,
): Promise<T> {
  if (ms === undefined) return body(scope);
  return scope.stop.within(async (stop) => {
    let late = false;
    const timer = new CancellationScope();
    record(2, 0);
    timer
      .run(() => sleep(ms, { summary: 'Deadline' }))
      .then(
        () => {
          late = true;
          stop.request(true);
        },
        (error) => {
          if (!isCancellation(error)) throw error;
        },
      );
    try {
      return await body({ ...scope, stop });
    } catch (error) {
      const { kind, details } = expected(error);
      if (!late || kind !== 'cancelled' || scope.stop.requested) throw error;
      const failure = expired();
      throw new QanatError(failure.kind, failure.message, { ...details, ...failure.details });
    } finally {
      timer.cancel();
    }
  });
}

function tooManyAttempts(attempts: number, { message, details }: QanatError): QanatError {
  const limit = `After ${attempts} attempts, the step has reached the limit of what one workflow history holds.`;
  const advice = 'Lower `max_parallel`, or repeat it in a `fold` with `until`, which has no such limit.';
  return new QanatError('limit', `${limit} ${advice} The last attempt: ${message}`, details);
}

function isWorthRetrying({ kind }: QanatError): boolean {
  return isRecoverable(kind) && kind !== 'rejected';
}
