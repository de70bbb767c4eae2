/** One node of a DOT file: its handler, inside its retries, inside its deadline, and then its validators. */
import { isRecoverable, QanatError } from '../../../common/errors.ts';
import type { Json } from '../../../common/json.ts';
import type { Deadline, NodeEnd, NodeStep, Work } from '../../../dsl/dot/plan.ts';
import type { Body, Scope } from '../../engine/engine.ts';
import { asQanatError } from '../../engine/errors.ts';
import { withAttempts, withoutDelay } from '../attempts.ts';
import { RetryRequested } from './attractor/ends.ts';
import { runAttractorHandler } from './attractor/handlers.ts';
import { runHandler } from './handlers.ts';
import { endNode } from './result.ts';
import { firstFailedValidator } from './validators.ts';

const DELAYS = { own: { delayMs: 1000 }, attractor: { delayMs: 200, maxDelayMs: 60_000 } };

class MissedDeadline extends QanatError {}

/** Gives a `NodeEnd`. It throws only what no edge may follow, such as a missed deadline or a breached cap. */
export async function runNode(step: NodeStep, scope: Scope): Promise<Json> {
  const { name, retries, deadline, validators, work, visit } = step;
  const erred = (error: QanatError) => (isRecoverable(error.kind) ? errorText(work, error) : undefined);
  const retry = { attempts: retries + 1, ...DELAYS[visit ? 'attractor' : 'own'], backoff: 'exponential' } as const;
  // The retries of a fan-out node are those of its planner and of each worker.
  const body: Body<NodeEnd> = (inner) =>
    withAttempts(
      'converge' in work ? undefined : retry,
      inner,
      (attempt) => (visit ? runAttractorHandler : runHandler)(step, attempt),
      (error) => erred(error) !== undefined,
    );

  let end: NodeEnd;
  try {
    end = await (deadline ? withinDeadline(step, deadline, scope, body) : body(scope));
  } catch (error) {
    const failure = asQanatError(error);
    const text = failure instanceof MissedDeadline ? undefined : erred(failure);
    if (text === undefined) throw failure;
    end = failure instanceof RetryRequested ? failure.end : { status: 'error', text, fault: failure.fault };
  }

  const refusal = validators && end.status === 'pass' && (await firstFailedValidator(validators, end.text, scope));
  if (!refusal) return endNode(step, scope, end);
  const message = `Node validator rejected '${name}': ${refusal.message}`;
  return endNode(step, scope, { status: 'error', text: message, fault: { ...refusal, message } });
}

async function withinDeadline(
  { name }: NodeStep,
  { ms, attempts, action }: Deadline,
  scope: Scope,
  body: Body<NodeEnd>,
): Promise<NodeEnd> {
  const { engine } = scope;
  const times = attempts > 1 ? `, ${attempts} times` : '';
  const message = `The node '${name}' missed its deadline of ${ms / 1000} s${times}.`;
  const missed = () => new MissedDeadline('timeout', message, action === 'escalate' ? { escalated: true } : {});
  const skipped = ({ fault }: QanatError): NodeEnd => ({
    status: 'skipped',
    text: `Node '${name}' skipped (deadline exceeded)`,
    fault,
  });
  // A retry skips the node again if the run went on without it.
  const decision = { topic: `deadline:${name}:${ms}`, failure: true } as const;
  if (action === 'skip' && (await engine.recall(decision, scope))) return skipped(missed());

  try {
    const attempt: Body<NodeEnd> = (inner) => engine.withDeadline(ms, inner, body, missed);
    return await withAttempts(withoutDelay(attempts), scope, attempt, (error) => error instanceof MissedDeadline);
  } catch (error) {
    if (action !== 'skip' || !(error instanceof MissedDeadline)) throw error;
    // The value says whether the deadline was met.
    await engine.decide(decision, 'no', scope);
    return skipped(error);
  }
}

/** The text of a node whose handler threw. Undefined if the error is not the node's own, so that it ends the run. */
function errorText(work: Work, { kind, message }: QanatError): string | undefined {
  if ('shell' in work) {
    return kind === 'timeout' ? `Shell timed out after ${work.shell.timeoutMs / 1000}s` : `Shell error: ${message}`;
  }
  if (work.handler === 'question') return message;
  if (!('brief' in work)) return undefined;
  return work.handler === 'planner' && kind === 'schema' ? message : `Agent error: ${message}`;
}
