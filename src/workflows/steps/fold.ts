import { type Json, setOwn } from '../../common/json.ts';
import { isInstant } from '../../dsl/analysis/plan-facts.ts';
import { compile } from '../../dsl/expression/compile.ts';
import { isTruthy } from '../../dsl/expression/values.ts';
import type { FoldStep } from '../../dsl/plan.ts';
import type { Scope } from '../engine/engine.ts';
import { OFFERED_ROUNDS } from '../engine/loop-offers.ts';
import { evaluate, resolveList, subPath } from '../engine/scope.ts';
import { nextItems, type Rounds, runRounds } from './rounds.ts';
import { runStep } from './run-step.ts';

/** Some rounds of a fold, from its index `first` on. */
export interface FoldChunk {
  step: FoldStep;
  first: number;
  items: Json[];
  acc: Json;
}

export interface FoldResult {
  taken: number;
  acc: Json;
  /** What the rounds last wrote to the `output` of `do`. */
  written?: Json;
  /** `until` was true. */
  ended?: true;
}

export function runFold(step: FoldStep, outer: Scope): Promise<Json> {
  const { engine } = outer;
  const list = resolveList(step.over, outer);
  const items = step.maxItems === undefined ? list : list.slice(0, step.maxItems);
  const { output } = step.do;
  const scope = output === undefined ? outer : { ...outer, ctx: { ...outer.ctx } };
  engine.records.countItems(scope, 0, items.length);

  let first = 0;
  let acc = evaluate(step.init, scope);
  return engine.runInChunks<FoldChunk, FoldResult, Json>(
    {
      type: 'fold',
      whole: { step, first, items, acc },
      advance: runFoldChunk,
      next(done, wasChild) {
        first += done.taken;
        acc = done.acc;
        if (output !== undefined && done.written !== undefined) setOwn(scope.ctx, output, done.written);
        if (wasChild) engine.records.countItems(scope, done.taken);
        if (done.ended || first >= items.length) return undefined;
        const job = { step: bare(step), first, items: nextItems(items, first, done.taken, scope), acc };
        return { job, scope, steps: [job.step], title: `from round ${first}` };
      },
      result: () => acc,
    },
    scope,
  );
}

/** A chunk needs neither the whole list nor the stores that only these expressions read. */
const bare = (step: FoldStep): FoldStep => ({ ...step, over: { value: [] }, init: 'null', if: undefined });

export function runFoldChunk({ step, first, items, acc }: FoldChunk, scope: Scope): Promise<FoldResult> {
  const done: Omit<FoldResult, 'taken'> = { acc };
  const { output } = step.do;
  const until = step.until === undefined ? undefined : compile(step.until);
  const rounds: Rounds = {
    step: step.do,
    first,
    count: items.length,
    isInstant: isInstant(step.do, scope.config.pipelines),
    path: (offset) => subPath(scope, `do[${first + offset}]`),
    enter(offset, round) {
      round.item = items[offset] as Json;
      round.acc = done.acc;
    },
    offer: (offset) =>
      scope.engine.offerLoop('fold', () => {
        const next = items.slice(offset, offset + OFFERED_ROUNDS);
        const job = { step: bare(step), first: first + offset, items: next, acc: done.acc };
        return { job, scope, steps: [job.step] };
      }),
    run: (_offset, round) => runStep(step.do, round, true),
    finish(_offset, round, result) {
      // A round that its `if` skipped leaves `acc` as it was.
      if (result !== undefined) done.acc = result;
      if (result !== undefined && output !== undefined) {
        setOwn(round.ctx, output, result);
        done.written = result;
      }
      if (until === undefined) return false;
      round.acc = done.acc;
      if (isTruthy(until(round))) done.ended = true;
      return done.ended === true;
    },
    fail(_offset, failure) {
      throw failure;
    },
  };
  return runRounds(rounds, scope, (taken) => ({ taken, ...done }));
}
