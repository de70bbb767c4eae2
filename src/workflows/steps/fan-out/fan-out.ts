import { QanatError } from '../../../common/errors.ts';
import type { Json, JsonMap } from '../../../common/json.ts';
import { isInstant } from '../../../dsl/analysis/plan-facts.ts';
import type { Step } from '../../../dsl/plan.ts';
import type { Dropped } from '../../../protocol/result.ts';
import { aside, isReusing } from '../../engine/branch.ts';
import type { Scope } from '../../engine/engine.ts';
import { subPath } from '../../engine/scope.ts';
import { nextItems, type Rounds, runRounds } from '../rounds.ts';
import { resultOfStep } from '../run-step.ts';
import {
  addResults,
  checkFailures,
  drop,
  type EntryRange,
  entryScope,
  type FanOut,
  pathOf,
  type RangeResult,
  runEntry,
  sizeChecker,
  stepsOf,
  subRange,
} from './entries.ts';
import { scheduleSlices } from './slice-scheduler.ts';

/** What dropping a failed transform costs, in the units of the evaluator's meter. */
const DROP_WORK = 2000;

export interface FanOutResult {
  /** In the order of the entries, and `undefined` where one was dropped. */
  results: (Json | undefined)[];
  dropped: Dropped[];
}

/** Runs the entries of a `for_each` or a `parallel`. */
export function fanOut(job: FanOut, scope: Scope): Promise<FanOutResult> {
  const { engine } = scope;
  const whole: EntryRange = { ...job, first: 0 };
  engine.records.countItems(scope, 0, job.entries.length);
  // In a retry, an entry that runs again must not make the entries of later chunks run again.
  const branch = aside(scope.branch, { reusing: true });
  const checkSize = sizeChecker(scope);
  let all: RangeResult;

  return engine.runInChunks<EntryRange, RangeResult, FanOutResult>(
    {
      type: 'fanOut',
      whole,
      advance: runEntries,
      next(done, wasChild) {
        if (wasChild) {
          checkSize(done);
          addResults(all, all.results.length, done);
          engine.records.countItems(scope, done.results.length);
          checkFailures(whole, all);
        } else all = done;
        const first = all.results.length;
        if (first >= job.entries.length) return undefined;
        const rest = subRange(whole, first, nextItems<unknown>(job.entries, first, done.results.length, scope), all);
        const title = `from item ${first}`;
        return { job: rest, scope: { ...scope, branch }, steps: stepsOf(rest), title, into: scope.branch };
      },
      result() {
        const results: FanOutResult['results'] = all.results;
        for (const [index] of all.drops) results[index] = undefined;
        return { results, dropped: all.drops.sort(([a], [b]) => a - b).map(([, entry]) => entry) };
      },
    },
    scope,
  );
}

/** Runs entries until none is left or the history is full: in child workflows, unless they have nothing to wait for. */
export function runEntries(range: EntryRange, scope: Scope): Promise<RangeResult> {
  const done: RangeResult = { results: [], drops: [] };
  if (!stepsOf(range).every((step) => isInstant(step, scope.config.pipelines))) {
    return scheduleSlices(range, scope, done).then(() => done);
  }
  const rounds: Rounds = {
    step: range.do,
    first: range.first,
    count: range.entries.length,
    isInstant: true,
    path: (offset) => pathOf(range, offset, scope),
    enter(offset, round) {
      if (range.do !== undefined) round.item = range.entries[offset];
    },
    run: (offset, round) => runEntry(range, offset, round, done),
    finish(offset, _round, result) {
      // `runEntry` has stored its result itself.
      if (result !== undefined) done.results[offset] = result;
      return false;
    },
    // Another attempt at a transform could not help.
    fail(offset, failure) {
      scope.meter.work += DROP_WORK;
      drop(failure, range, offset, entryScope(range, offset, scope), done);
    },
  };
  return runRounds(rounds, scope, () => done);
}

/** Reports what a fan-out dropped, and runs its `collect`, which sees `dropped` and any `names` by their bare names. */
export function collect(step: Step, pipe: Json, dropped: Dropped[], scope: Scope, names?: JsonMap): Promise<Json> {
  for (const entry of dropped) scope.branch.dropped.push(entry);
  const visible = { ...scope.names, dropped: dropped as unknown as Json, ...names };
  return resultOfStep(step, { ...scope, path: subPath(scope, 'collect'), pipe, names: visible });
}

/** Refuses a fan-out that is certain to pass the cap on agent steps, before it has spent anything. */
export function checkSpawns(certain: number, { engine, config, branch }: Scope): void {
  const cap = config.context.caps.spawns;
  const started = engine.records.usage.length;
  // Agent steps that a retry reuses, or that a test stubs, do not count.
  if (cap === undefined || isReusing(branch) || config.stubs || certain === 0 || certain + started <= cap) return;
  const after = started > 0 ? `, after ${started} so far` : '';
  const message = `This fan-out would start ${certain} agent steps${after}; the cap for one run is ${cap}.`;
  throw new QanatError(
    'limit',
    `${message} Raise safety.spawn.max_pipeline_spawns in qanat.yaml, or pass fewer items.`,
  );
}
