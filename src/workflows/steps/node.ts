/** One node of a DOT file: its handler, inside its retries, inside its deadline. */

import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { Deadline, NodeStep } from '../../dsl/dot/plan.ts';
import { withAttempts, withDeadline } from '../attempts.ts';
import { decide, FAILED, recall } from '../decisions.ts';
import { endingOf, type Gathered, merge } from '../dot/ending.ts';
import { runHandler } from '../dot/handlers.ts';
import { objection } from '../dot/validators.ts';
import type { Scope } from '../scope.ts';

const FIRST_DELAY_MS = 1000;

export async function runNode(step: NodeStep, scope: Scope): Promise<Json> {
  const { retries, deadline, validators, work } = step;
  // The retries of a fan-out node are those of its planner and of each worker.
  const retry = {
    attempts: 'converge' in work ? 1 : retries + 1,
    delayMs: FIRST_DELAY_MS,
    backoff: 'exponential',
  } as const;
  const body = (inner: Scope) =>
    withAttempts(
      retry,
      inner,
      (attempt) => runHandler(step, attempt),
      ({ details }) => details.outcome?.status === 'error',
    );
  const result = await (deadline ? withinDeadline(step, deadline, scope, body) : body(scope));

  if (validators === undefined) return result;
  const { parts, appendix } = result as Gathered;
  const { status, text } = parts ? merge(step, parts, appendix) : endingOf(step, scope.pipe as string, result);
  const refusal = status === 'pass' ? await objection(validators, text, scope) : undefined;
  if (refusal === undefined) return result;
  const message = `Node validator rejected '${step.name}': ${refusal.message}`;
  throw QanatError.from({ ...refusal, message, outcome: { status: 'error', text: message } });
}

async function withinDeadline(
  { name }: NodeStep,
  { ms, attempts, action }: Deadline,
  scope: Scope,
  body: (scope: Scope) => Promise<Json>,
): Promise<Json> {
  const topic = `Did ${name} meet its deadline of ${ms} ms?`;
  const message = `The node '${name}' missed its deadline of ${ms / 1000} s${attempts > 1 ? `, ${attempts} times` : ''}.`;
  const skipped = { status: 'skipped', text: `Node '${name}' skipped (deadline exceeded)` } as const;
  const missed = () =>
    new QanatError(
      'timeout',
      message,
      action === 'skip' ? { outcome: skipped } : action === 'escalate' ? { escalated: true } : {},
    );
  if (action === 'skip' && (await recall(topic, scope))) throw missed();

  const isMissed = (error: unknown) => error instanceof QanatError && error.message === message;
  try {
    const retry = { attempts, delayMs: 0, backoff: 'linear' } as const;
    return await withAttempts(retry, scope, (attempt) => withDeadline(ms, attempt, body, missed), isMissed);
  } catch (error) {
    if (action === 'skip' && isMissed(error)) await decide(topic, FAILED, scope);
    throw error;
  }
}
