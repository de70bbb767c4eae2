/** The attempts that `retry` and `on_error: retry(N)` ask for. */
import { isRecoverable, QanatError } from '../../common/errors.ts';
import type { EffectStepBase, Retry } from '../../dsl/plan.ts';
import { beforeAttempts, restart } from '../engine/branch.ts';
import type { Body, Scope } from '../engine/engine.ts';
import { asQanatError, ReusedFailure } from '../engine/errors.ts';
import { withCache } from './cache.ts';

const MAX_DELAY_MS = 365 * 24 * 3600 * 1000;

export function withoutDelay(attempts: number): Retry {
  return { attempts, delayMs: 0, backoff: 'linear' };
}

/** Runs `body` until it succeeds or the attempts are used up. Each attempt has effects of its own. */
export async function withAttempts<T>(
  retry: Retry | undefined,
  scope: Scope,
  body: Body<T>,
  mayRetry: (error: QanatError) => boolean = isWorthRetrying,
): Promise<T> {
  if (retry === undefined || retry.attempts <= 1) return body(scope);
  const { engine, record, path } = scope;
  const forgetAttempt = beforeAttempts(scope.branch);
  for (let attempt = 1; ; attempt++) {
    try {
      const own = { ...scope, attempt: `${scope.attempt}.${path.length}:${attempt}` };
      return await (attempt > 1 && scope.pacer ? scope.pacer.run(own, body) : body(own));
    } catch (error) {
      const failure = asQanatError(error);
      if (failure.details.reason === 'not_whole' || isRefusedRequest(failure, path)) throw error;
      // What an `undo` has failed to remove must not be made a second time.
      if (failure.details.reason === 'not_undone' || failure.details.reason === 'unstubbed') throw error;
      if (attempt >= retry.attempts || failure instanceof ReusedFailure || !mayRetry(failure)) throw error;
      if (engine.history.isExhausted()) throw tooManyAttempts(attempt, failure);
    }
    forgetAttempt();
    const factor = retry.backoff === 'linear' ? attempt : 2 ** Math.min(attempt - 1, 64);
    if (retry.delayMs > 0)
      await engine.sleep(Math.min(retry.delayMs * factor, retry.maxDelayMs ?? MAX_DELAY_MS), scope, 'waits to retry');
    scope.stop.check();
    // The attempts of a fan-out's entry are outside its step, which counts them as it begins.
    if (record?.step === path) record.attempts++;
  }
}

/** What tool, shell and agent steps share: `retry`, `reuse` and `cache`. */
export function runEffectStep<T>(step: EffectStepBase, scope: Scope, body: Body<T>): Promise<T> {
  if (step.reuse === false) restart(scope.branch, scope.config.context.chain?.generation);
  return withAttempts(step.retry, withCache(step, scope), body);
}

function tooManyAttempts(attempts: number, { message, details }: QanatError): QanatError {
  const limit = `After ${attempts} attempts, the step has reached the limit of what one workflow history holds.`;
  const advice = 'Lower `max_parallel`, or use a `repeat` step, which has no such limit.';
  return new QanatError('limit', `${limit} ${advice} The last attempt: ${message}`, details);
}

/** The server would refuse the same request again. An attempt of several steps may make a different one. */
function isRefusedRequest({ details: { status_code = 0, step } }: QanatError, path: string): boolean {
  return status_code >= 400 && status_code < 500 && status_code !== 429 && (step ?? path) === path;
}

function isWorthRetrying({ kind }: QanatError): boolean {
  return isRecoverable(kind) && kind !== 'rejected';
}
