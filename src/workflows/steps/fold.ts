import { type Json, setOwn } from '../../common/json.ts';
import { compile } from '../../dsl/expression/compile.ts';
import { isTruthy } from '../../dsl/expression/values.ts';
import type { FoldStep } from '../../dsl/plan.ts';
import { commit, load, meter, workDeadline } from '../history.ts';
import { definePart, runPart } from '../part.ts';
import { locate, runStep } from '../run-step.ts';
import { evaluate, resolveList, type Scope, subPath } from '../scope.ts';
import { countItems } from '../trace.ts';
import { windowOf } from '../window.ts';
import { asFunction } from './transform.ts';

/** Some rounds of a fold, from its index `first` on. */
interface Rounds {
  step: FoldStep;
  first: number;
  items: Json[];
  acc: Json;
}

interface Progress {
  taken: number;
  acc: Json;
  /** What the rounds last wrote to the `output` of `do`. */
  written?: Json;
  /** `until` held. */
  ended?: true;
}

export async function runFold(step: FoldStep, outer: Scope): Promise<Json> {
  const list = resolveList(step.over, outer);
  const items = step.maxItems === undefined ? list : list.slice(0, step.maxItems);
  const { output } = step.do;
  const scope = output === undefined ? outer : { ...outer, ctx: { ...outer.ctx } };
  countItems(scope, 0, items.length);

  let progress = await advance({ step, first: 0, items, acc: evaluate(step.init, scope) }, scope);
  const bare: FoldStep = { ...step, over: { value: [] }, init: 'null', if: undefined };
  for (let first = progress.taken; first < items.length && !progress.ended; first += progress.taken) {
    const rounds = { step: bare, first, items: windowOf(items, first, progress.taken, scope), acc: progress.acc };
    progress = await runPart<Rounds, Progress>('fold', rounds, scope, { steps: [bare], title: `from round ${first}` });
    if (output !== undefined && progress.written !== undefined) setOwn(scope.ctx, output, progress.written);
    countItems(scope, progress.taken);
  }
  return progress.acc;
}

export const fold = definePart(advance);

/** Runs rounds until the items end, `until` holds, or the history is full. */
async function advance(rounds: Rounds, scope: Scope): Promise<Progress> {
  const { step, first, items } = rounds;
  const progress: Progress = { taken: 0, acc: rounds.acc };
  const body = asFunction(step.do, scope);
  while (progress.taken < items.length && !progress.ended && load() < 1) {
    const before = progress.taken;
    if (body === undefined) {
      const path = subPath(scope, `do[${first + before}]`);
      const round: Scope = { ...scope, path, looped: true, item: items[before] as Json, acc: progress.acc };
      finishRound(step, round, await runStep(step.do, round), progress);
    } else {
      if (meter.work >= workDeadline()) await commit();
      scope.stop.check();
      sprint(rounds, body, scope, progress);
    }
    countItems(scope, progress.taken - before);
  }
  return progress;
}

/** As many rounds of a bare transform as fit into this workflow task. */
function sprint({ step, first, items }: Rounds, body: (scope: Scope) => Json, scope: Scope, progress: Progress): void {
  const round: Scope = { ...scope, item: null, acc: null };
  const deadline = workDeadline();
  try {
    while (progress.taken < items.length && !progress.ended && round.meter.work < deadline) {
      round.item = items[progress.taken] as Json;
      round.acc = progress.acc;
      finishRound(step, round, body(round), progress);
    }
  } catch (error) {
    throw locate(error, step.do, { file: scope.file, path: subPath(scope, `do[${first + progress.taken}]`) });
  }
}

/** A round that its `if` skipped leaves `acc` as it was. */
function finishRound(step: FoldStep, round: Scope, result: Json | undefined, progress: Progress): void {
  if (result !== undefined) {
    progress.acc = result;
    if (step.do.output !== undefined) {
      setOwn(round.ctx, step.do.output, result);
      progress.written = result;
    }
  }
  if (step.until !== undefined) {
    round.acc = progress.acc;
    if (isTruthy(compile(step.until)(round))) progress.ended = true;
  }
  progress.taken++;
}
