/** The workflows that run some of a run's steps for their parent. Each name is a `ChildType`. */
import type { Json } from '../common/json.ts';
import { sizeOf } from '../common/size.ts';
import type { Step } from '../dsl/plan.ts';
import { type Packed, unpack } from '../protocol/pack.ts';
import { type ChildInput, scopeOf } from './engine/child-input.ts';
import type { ChildReport } from './engine/children.ts';
import type { Scope } from './engine/engine.ts';
import { asQanatError, requireSigned } from './engine/errors.ts';
import { checkResult, fitDropped } from './engine/scope.ts';
import { toFailure, withEngine } from './engine/temporal-engine.ts';
import { type WalkChunk, walkChunk } from './steps/dot/walk.ts';
import { runEntries } from './steps/fan-out/fan-out.ts';
import { runSlice } from './steps/fan-out/slice.ts';
import { runFoldChunk } from './steps/fold.ts';
import { type GraphChunk, runGraphChunk } from './steps/graph/graph.ts';
import { runRepeatChunk } from './steps/repeat.ts';
import { resultOfStep } from './steps/run-step.ts';
import { runSequenceChunk } from './steps/sequence.ts';
import { rollBack, runUndos } from './steps/undo.ts';

export const sequence = childWorkflow(runSequenceChunk);
export const fold = childWorkflow(runFoldChunk);
export const repeat = childWorkflow(runRepeatChunk);
export const fanOut = childWorkflow(runEntries);
export const forEach = childWorkflow(runSlice);
export const parallel = forEach;
export const undo = childWorkflow(runUndos);
export const node = childWorkflow((step: Step, scope) => resultOfStep(step, scope));
export const graph = childWorkflow<GraphChunk | WalkChunk, unknown>((chunk, scope) =>
  chunk.step.kind === 'dot' ? walkChunk(chunk as WalkChunk, scope) : runGraphChunk(chunk as GraphChunk, scope),
);

function childWorkflow<Job, Result>(body: (job: Job, scope: Scope) => Promise<Result>) {
  return (...packed: Packed<ChildInput<Job>>): Promise<ChildReport<Result>> =>
    withEngine(async (engine, stop) => {
      const input = unpack(packed.map(requireSigned) as typeof packed);
      const scope = scopeOf(input, engine, stop);
      const { config, branch } = scope;
      const { records, dispatcher } = engine;
      const report = () => ({
        thread: branch,
        usage: records.usage,
        reused: records.reused || undefined,
        ...(records.cache && { cache: records.cache }),
        ...(engine.undos.report() && { undos: engine.undos.report() }),
        ...(config.observe && { ran: records.ran }),
        traces: records.outlineWithin(config.context.maxValueBytes / 4),
      });
      dispatcher.saveRecordsOf(config.context);
      try {
        const result = await body(input.job, scope);
        return checkResult({ result, ...report() }, scope, 'What these steps have made');
      } catch (error) {
        // A failure must fit into a payload, so undos that are too large to hand on run here.
        const fits = sizeOf(engine.undos.pending as unknown as Json) <= config.context.maxValueBytes / 2;
        const failure = fits ? asQanatError(error) : await rollBack(error, scope);
        fitDropped(scope);
        throw toFailure(failure, { fault: failure.fault, done: records.share?.done, ...report() });
      } finally {
        await dispatcher.close();
      }
    });
}
