import { type Json, type JsonMap, setOwn } from '../../common/json.ts';
import type { SequenceStep, Step } from '../../dsl/plan.ts';
import { isOverfull, load } from '../history.ts';
import { definePart, runPart } from '../part.ts';
import { runStep } from '../run-step.ts';
import { type Scope, subPath } from '../scope.ts';

/** Some steps of the list called `key`, from its index `first` on. */
interface Stretch {
  key: string;
  first: number;
  steps: Step[];
}

interface Progress {
  taken: number;
  pipe: Json;
  written: JsonMap;
}

/** Fewer steps than this are not worth a child workflow, until the history is far too long. */
const WORTH_A_CHILD = 8;
const STEPS_PER_CHILD = 2000;

export function runSteps(step: SequenceStep, scope: Scope): Promise<Json> {
  return runSequence('steps', step.steps, { ...scope, ctx: { ...scope.ctx } });
}

/** Runs steps in order, writing their outputs into `scope.ctx`. When the history is full, children go on. */
export async function runSequence(key: string, steps: Step[], scope: Scope): Promise<Json> {
  let { taken: first, pipe } = await advance({ key, first: 0, steps }, scope);
  while (first < steps.length) {
    const stretch = { key, first, steps: steps.slice(first, first + STEPS_PER_CHILD) };
    const options = { steps: stretch.steps, title: `from ${key}[${first}]` };
    const progress = await runPart<Stretch, Progress>('sequence', stretch, { ...scope, pipe }, options);
    for (const [name, value] of Object.entries(progress.written)) setOwn(scope.ctx, name, value);
    first += progress.taken;
    pipe = progress.pipe;
  }
  return pipe;
}

export const sequence = definePart(advance);

async function advance({ key, first, steps }: Stretch, scope: Scope): Promise<Progress> {
  const progress: Progress = { taken: 0, pipe: scope.pipe, written: {} };
  for (const step of steps) {
    const left = steps.length - progress.taken;
    if (left >= WORTH_A_CHILD ? load() >= 1 : left > 1 && isOverfull(scope.charter.context)) break;
    const path = subPath(scope, `${key}[${first + progress.taken++}]`);
    const result = await runStep(step, { ...scope, path, pipe: progress.pipe });
    if (result === undefined) continue;
    progress.pipe = result;
    if (step.output === undefined) continue;
    setOwn(scope.ctx, step.output, result);
    setOwn(progress.written, step.output, result);
  }
  return progress;
}
