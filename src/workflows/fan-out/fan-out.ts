import { QanatError } from '../../common/errors.ts';
import type { Json, JsonMap } from '../../common/json.ts';
import { isPure } from '../../dsl/analysis/plan-facts.ts';
import type { Step } from '../../dsl/plan.ts';
import type { Dropped } from '../../protocol/result.ts';
import { commit, isTaskSpent, load, meter, workDeadline } from '../history.ts';
import { definePart, runPart } from '../part.ts';
import { locate, resultOfStep } from '../run-step.ts';
import { type Scope, subPath } from '../scope.ts';
import { asFunction } from '../steps/transform.ts';
import { countItems, usage } from '../trace.ts';
import { windowOf } from '../window.ts';
import { deal } from './dealer.ts';
import {
  type Batch,
  checkFailures,
  cut,
  drop,
  type FanOut,
  gather,
  pathOf,
  runEntry,
  type Stretch,
  stepsOf,
  weigher,
} from './entries.ts';

/** What a failure that `continue` drops costs, in the units of the evaluator's meter. */
const DROP_WORK = 2000;

/**
 * Runs the entries of a `for_each` or a `parallel`: in child workflows if they have effects, and here if not. The
 * results are in the order of the entries, and `undefined` where one was dropped.
 */
export async function fanOut(
  job: FanOut,
  scope: Scope,
): Promise<{ results: (Json | undefined)[]; dropped: Dropped[] }> {
  const whole: Stretch = { ...job, first: 0 };
  countItems(scope, 0, job.entries.length);
  // In a retry, an entry that runs anew must not make those of later stretches run anew.
  const origin = { ...scope.thread, passes: [] };
  const weigh = weigher(scope);
  const batch = await advance(whole, scope);
  for (let taken = batch.results.length; batch.results.length < job.entries.length; ) {
    const first = batch.results.length;
    const rest = cut(whole, first, windowOf<unknown>(job.entries, first, taken, scope), batch);
    const options = { steps: stepsOf(rest), title: `from item ${first}`, into: scope.thread };
    const done = await runPart<Stretch, Batch>('fanOut', rest, { ...scope, thread: origin }, options);
    weigh(done);
    taken = done.results.length;
    gather(batch, first, done);
    countItems(scope, taken);
    checkFailures(whole, batch);
  }

  const results: (Json | undefined)[] = batch.results;
  const dropped = batch.drops.sort(([a], [b]) => a - b).map(([, entry]) => entry);
  for (const [index, entry] of batch.drops) {
    results[index] = undefined;
    scope.thread.dropped.push(entry);
  }
  return { results, dropped };
}

export const longFanOut = definePart(advance);

/** Runs entries until none is left or the history is full. */
async function advance(stretch: Stretch, scope: Scope): Promise<Batch> {
  const batch: Batch = { results: [], drops: [] };
  if (!stepsOf(stretch).every((step) => isPure(step, scope.charter.pipelines))) {
    await deal(stretch, scope, batch);
    return batch;
  }
  const body = stretch.do && asFunction(stretch.do, scope);
  while (batch.results.length < stretch.entries.length && load() < 1) {
    const before = batch.results.length;
    if (isTaskSpent()) await commit();
    scope.stop.check();
    if (body === undefined) await runEntry(stretch, before, scope, scope.thread, batch);
    else sprint(stretch, body, scope, batch);
    countItems(scope, batch.results.length - before);
  }
  return batch;
}

/** As many items of a bare transform as fit into this workflow task. Trying one again could not help. */
function sprint(stretch: Stretch, body: (scope: Scope) => Json, scope: Scope, batch: Batch): void {
  const own: Scope = { ...scope, item: null };
  const deadline = workDeadline();
  for (let offset = batch.results.length; offset < stretch.entries.length && meter.work < deadline; offset++) {
    own.item = stretch.entries[offset] as Json;
    try {
      batch.results[offset] = body(own);
    } catch (error) {
      meter.work += DROP_WORK;
      const place = { file: scope.file, path: pathOf(stretch, offset, scope) };
      drop(locate(error, stretch.do as Step, place), stretch, offset, scope, batch);
    }
  }
}

/** Runs a fan-out's `collect`, which sees `dropped` and any `names` by their bare names. */
export function collect(step: Step, pipe: Json, dropped: Dropped[], scope: Scope, names?: JsonMap): Promise<Json> {
  const visible = { ...scope.names, dropped: dropped as unknown as Json, ...names };
  return resultOfStep(step, { ...scope, path: subPath(scope, 'collect'), pipe, names: visible });
}

/** Refuses a fan-out that is certain to breach the spawn cap, before it has spent anything. */
export function checkSpawns(certain: number, { charter, thread }: Scope): void {
  const cap = charter.context.caps.spawns;
  // Agent steps that a retry reuses, or a test stubs, spawn nothing.
  if (cap === undefined || thread.since !== undefined || charter.stubs || certain === 0) return;
  if (certain + usage.length <= cap) return;
  const spent = usage.length > 0 ? `, after ${usage.length} so far` : '';
  const message = `This fan-out would start ${certain} agent steps${spent}; the cap for one run is ${cap}`;
  throw new QanatError(
    'limit',
    `${message}. Raise safety.spawn.max_pipeline_spawns in qanat.yaml, or pass fewer items.`,
  );
}
