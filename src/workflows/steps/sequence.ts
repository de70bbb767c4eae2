import { type Json, type JsonMap, setOwn } from '../../common/json.ts';
import type { SequenceStep, Step } from '../../dsl/plan.ts';
import type { Scope } from '../engine/engine.ts';
import { OFFERED_ROUNDS } from '../engine/loop-offers.ts';
import { subPath } from '../engine/scope.ts';
import { runStep } from './run-step.ts';

/** Some steps of the list called `key`, from its index `first` on. */
export interface SequenceChunk {
  key: string;
  first: number;
  steps: Step[];
}

export interface SequenceResult {
  taken: number;
  pipe: Json;
  written: JsonMap;
}

/** Fewer steps than this are not worth a child workflow, until the history is far too long. */
const MIN_CHUNK_STEPS = 8;
const MAX_CHUNK_STEPS = 2000;

export function runSteps(step: SequenceStep, scope: Scope): Promise<Json> {
  return runSequence('steps', step.steps, { ...scope, ctx: { ...scope.ctx } });
}

/** Runs steps in order, writing their outputs into `scope.ctx`. */
export function runSequence(key: string, steps: Step[], scope: Scope): Promise<Json> {
  let first = 0;
  let pipe = scope.pipe;
  return scope.engine.runInChunks<SequenceChunk, SequenceResult, Json>(
    {
      type: 'sequence',
      whole: { key, first, steps },
      advance: runSequenceChunk,
      next(done, wasChild) {
        first += done.taken;
        pipe = done.pipe;
        if (wasChild) for (const [name, value] of Object.entries(done.written)) setOwn(scope.ctx, name, value);
        if (first >= steps.length) return undefined;
        const job = { key, first, steps: steps.slice(first, first + MAX_CHUNK_STEPS) };
        return { job, scope: { ...scope, pipe }, steps: job.steps, title: `from ${key}[${first}]` };
      },
      result: () => pipe,
    },
    scope,
  );
}

export async function runSequenceChunk({ key, first, steps }: SequenceChunk, scope: Scope): Promise<SequenceResult> {
  const { history } = scope.engine;
  const done: SequenceResult = { taken: 0, pipe: scope.pipe, written: {} };
  for (const step of steps) {
    const left = steps.length - done.taken;
    if (left >= MIN_CHUNK_STEPS ? history.isFull() : left > 1 && history.isOverfull(scope.config.context)) break;
    const index = done.taken++;
    const rest = () => {
      const job = { key, first: first + index, steps: steps.slice(index, index + OFFERED_ROUNDS) };
      return { job, scope: { ...scope, pipe: done.pipe }, steps: job.steps };
    };
    const withdraw = left > 1 ? scope.engine.offerLoop('sequence', rest) : undefined;
    let result: Json | undefined;
    try {
      result = await runStep(step, { ...scope, path: subPath(scope, `${key}[${first + index}]`), pipe: done.pipe });
    } finally {
      withdraw?.();
    }
    if (result === undefined) continue;
    done.pipe = result;
    if (step.output === undefined) continue;
    setOwn(scope.ctx, step.output, result);
    setOwn(done.written, step.output, result);
  }
  return done;
}
