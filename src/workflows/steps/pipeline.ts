import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { holdsUndo, isInstant } from '../../dsl/analysis/plan-facts.ts';
import { withComputed } from '../../dsl/computed.ts';
import type { Pipeline } from '../../dsl/plan.ts';
import { aside, hasChanged } from '../engine/branch.ts';
import type { Scope } from '../engine/engine.ts';
import { asQanatError } from '../engine/errors.ts';
import { withConcurrency } from './concurrency.ts';
import { runSequence } from './sequence.ts';
import { rollBack } from './undo.ts';

/** Runs a pipeline under its lock, if it has one. Outputs are written into `outer.ctx`. */
export function runBody(pipeline: Pipeline, outer: Scope): Promise<Json> {
  const { concurrency, untrusted } = pipeline;
  if (concurrency === undefined) return runUnderLock(pipeline, outer);
  return withConcurrency(concurrency, { ...outer, untrusted }, (scope) => runUnderLock(pipeline, scope));
}

/** Runs its steps within its timeout, their `undo`s if it fails, and then its `finally`. */
async function runUnderLock(pipeline: Pipeline, outer: Scope): Promise<Json> {
  const { name, file, untrusted, runDirOnly, timeoutMs, finally: cleanUp } = withComputed(pipeline, outer);
  const { engine } = outer;
  const { format, chain } = outer.config.context;
  const scope = { ...outer, file, untrusted, runDirOnly };
  // After a crash, a stop can come before a step whose effects have begun. The `finally` of a callee must still run
  // after them, so the history first records that the callee was entered. Format 1 did not do that.
  const recordsEntry =
    scope.path !== '' && cleanUp !== undefined && format !== undefined && hasEffects(pipeline, scope);
  const runSteps = (inner: Scope) => {
    const run = () => runSequence('steps', pipeline.steps, inner);
    return (recordsEntry ? engine.endTask().then(run) : run()).catch(async (error) => {
      const failure = asQanatError(error);
      if ((inner.path === '' || recordsEntry) && inner.stop.requested) await engine.awaitOrphanedCommands(inner);
      throw failure;
    });
  };
  const expired = () =>
    new QanatError('timeout', `The pipeline ${name} did not end within its timeout of ${(timeoutMs ?? 0) / 1000} s.`);
  const forward = engine.withDeadline(timeoutMs, scope, runSteps, expired);
  const undoes = pipeline.steps.some((step) => holdsUndo(step, outer.config.pipelines));
  const steps = undoes ? forward.catch(async (error) => Promise.reject(await rollBack(error, scope))) : forward;
  if (cleanUp === undefined) return steps;

  const { output, failure } = await steps.then(
    (output) => ({ output, failure: undefined }),
    (error) => ({ output: null, failure: asQanatError(error) }),
  );
  const error = failure ? { kind: failure.kind, message: failure.message, step: failure.details.step ?? null } : null;
  // A retry that stopped before it changed anything has nothing to clean up.
  if (failure?.kind === 'stale' && !hasChanged(scope.branch, chain?.generation)) throw failure;
  // Clean-up always runs again. It neither handles a failure nor makes later steps out of date.
  const branch = failure || chain ? aside(scope.branch) : scope.branch;
  const afterFailure = failure && format !== undefined ? scope.path : scope.afterFailure;
  try {
    const ctx = { ...scope.ctx, error };
    await scope.stop.duringCleanUp((stop) =>
      runSequence('finally', cleanUp, {
        ...scope,
        ctx,
        pipe: output,
        branch,
        stop,
        ...(afterFailure !== undefined && { afterFailure }),
      }),
    );
  } catch (second) {
    if (failure === undefined || failure.details.sample) throw undoes ? await rollBack(second, scope) : second;
    const { message, details } = asQanatError(second);
    const both = `${failure.message}\nThen ${details.step} failed too: ${message}`;
    throw new QanatError(failure.kind, both, { reason: details.reason, ...failure.details });
  }
  if (failure) throw failure;
  return output;
}

function hasEffects({ steps }: Pipeline, { config }: Scope): boolean {
  return !steps.every((step) => isInstant(step, config.pipelines));
}
