import { QanatError } from '../common/errors.ts';
import type { Json } from '../common/json.ts';
import type { Pipeline } from '../dsl/plan.ts';
import { withDeadline } from './attempts.ts';
import { expected } from './failure.ts';
import { awaitStrays } from './remote.ts';
import type { Scope } from './scope.ts';
import { runSequence } from './steps/sequence.ts';

/** Runs a pipeline's steps within its timeout, and then its `finally`. Outputs are written into `outer.ctx`. */
export async function runBody(pipeline: Pipeline, outer: Scope): Promise<Json> {
  const { name, file, untrusted, timeoutMs } = pipeline;
  const scope = { ...outer, file, untrusted };
  const steps = withDeadline(
    timeoutMs,
    scope,
    (inner) =>
      runSequence('steps', pipeline.steps, inner).catch(async (error) => {
        const failure = expected(error);
        if (inner.path === '' && inner.stop.requested) await awaitStrays(inner);
        throw failure;
      }),
    () =>
      new QanatError('timeout', `The pipeline ${name} did not end within its timeout of ${(timeoutMs ?? 0) / 1000} s.`),
  );
  if (pipeline.finally === undefined) return steps;

  const ending = await steps.then(
    (output) => ({ output, failure: undefined }),
    (error) => ({ output: null, failure: expected(error) }),
  );
  const { output, failure } = ending;
  const error = failure ? { kind: failure.kind, message: failure.message, step: failure.details.step ?? null } : null;
  // Clean-up does not go on from a failure, so a retry must not take it for one that the run got past.
  const thread = failure ? { ...scope.thread, since: undefined, passes: [] } : scope.thread;
  try {
    const ctx = { ...scope.ctx, error };
    const cleanUp = pipeline.finally;
    await scope.stop.despite((stop) => runSequence('finally', cleanUp, { ...scope, ctx, pipe: output, thread, stop }));
  } catch (second) {
    if (failure === undefined) throw second;
    const { message, details } = expected(second);
    throw new QanatError(failure.kind, `${failure.message}\nThen ${details.step} failed too: ${message}`, {
      reason: details.reason,
      ...failure.details,
    });
  }
  if (failure) throw failure;
  return output;
}
