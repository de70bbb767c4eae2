/** The entries of a fan-out, which are the items of a `for_each` or the branches of a `parallel`, and their results. */
import { isRecoverable, QanatError } from '../../../common/errors.ts';
import type { Json } from '../../../common/json.ts';
import { tooLarge } from '../../../common/size.ts';
import { clipMiddle } from '../../../common/text.ts';
import { renderLabel } from '../../../dsl/analysis/label.ts';
import { holdsUndo } from '../../../dsl/analysis/plan-facts.ts';
import type { OnError, Step } from '../../../dsl/plan.ts';
import type { Dropped } from '../../../protocol/result.ts';
import type { Scope } from '../../engine/engine.ts';
import { asQanatError } from '../../engine/errors.ts';
import { checkValue, subPath } from '../../engine/scope.ts';
import { withAttempts, withoutDelay } from '../attempts.ts';
import { resultOfStep } from '../run-step.ts';
import { undoingFailure } from '../undo.ts';

interface Branch {
  name: string;
  do: Step;
  /** Its path, if that is not `branches.<name>` below the fan-out. */
  path?: string;
}

export type FanOut = ({ do: Step; entries: Json[] } | { do?: undefined; entries: Branch[] }) & {
  maxParallel: number;
  intervalMs?: number;
  onError: OnError;
  maxFailures?: number;
};

/** Some of the entries, from the index `first` on. `maxFailures` is what is left for them. */
export type EntryRange = FanOut & { first: number };

/** The results of the first `results.length` entries of a range. */
export interface RangeResult {
  /** Null where an entry was dropped. */
  results: Json[];
  /** With their indexes in the whole fan-out. */
  drops: [index: number, dropped: Dropped][];
}

const DROPPED_MESSAGE_CHARS = 1000;

export function stepsOf(fanOut: FanOut): Step[] {
  return fanOut.do === undefined ? fanOut.entries.map((branch) => branch.do) : [fanOut.do];
}

function stepAt(range: EntryRange, offset: number): Step {
  return range.do ?? (range.entries[offset] as Branch).do;
}

export function pathOf(range: EntryRange, offset: number, scope: Scope): string {
  if (range.do !== undefined) return subPath(scope, `do[${range.first + offset}]`);
  const { name, path } = range.entries[offset] as Branch;
  return path ?? subPath(scope, `branches.${name}`);
}

export function entryScope(range: EntryRange, offset: number, scope: Scope): Scope {
  const path = pathOf(range, offset, scope);
  const entry: Scope = { ...scope, path };
  const { from, context, keep } = scope.config;
  // The entries beside the one that `--from` names are not before it, so it does not keep them.
  const isBesideFrom =
    from?.startsWith(`${scope.path}.`) && /^\.(do\[\d|branches\.)/.test(from.slice(scope.path.length));
  if (isBesideFrom && scope.keep && !keep && !`${from}.`.startsWith(`${path}.`)) entry.keep = undefined;
  if (range.do === undefined) return entry;
  if (context.format !== undefined) entry.loopPipe = scope.pipe;
  return Object.assign(entry, { item: range.entries[offset], looped: true });
}

/** Runs one entry in its own scope, and puts its result into `done`. Throws what must end the whole fan-out. */
export async function runEntry(range: EntryRange, offset: number, entry: Scope, done: RangeResult): Promise<undefined> {
  const attempts = range.onError === 'continue' ? 1 : range.onError.retries + 1;
  const step = stepAt(range, offset);
  const runOnce = (attempt: Scope) => resultOfStep(step, attempt, range.do !== undefined);
  const undoes = (attempts > 1 || range.onError === 'continue') && holdsUndo(step, entry.config.pipelines);
  const run = undoes ? (attempt: Scope) => undoingFailure(attempt, runOnce) : runOnce;
  const runAttempts = (scope: Scope) => withAttempts(withoutDelay(attempts), scope, run);
  try {
    const pacer = range.intervalMs === undefined ? undefined : entry.pacer;
    done.results[offset] = await (pacer ? pacer.run(entry, runAttempts) : runAttempts(entry));
  } catch (error) {
    drop(asQanatError(error), range, offset, entry, done);
  }
}

/** Leaves a failed entry out if `continue` allows that, and throws otherwise. */
export function drop(failure: QanatError, range: EntryRange, offset: number, entry: Scope, done: RangeResult): void {
  if (range.onError !== 'continue' || !isRecoverable(failure.kind)) throw failure;
  const item = range.do === undefined ? (range.entries[offset] as Branch).name : (range.entries[offset] as Json);
  done.results[offset] = null;
  done.drops.push([
    range.first + offset,
    droppedOf(failure, item, entry.path, renderLabel(stepAt(range, offset), entry)),
  ]);
  checkFailures(range, done, failure);
}

/** There may be a million of these in a run's result, so the long parts of the error stay in the step's record. */
export function droppedOf({ fault }: QanatError, item: Json, step: string, label?: string): Dropped {
  const { stdout: _stdout, stderr: _stderr, input: _input, output: _output, label: _label, ...error } = fault;
  const message = clipMiddle(error.message, DROPPED_MESSAGE_CHARS);
  return { step, ...(label !== undefined && { label }), item, error: { ...error, message } };
}

export function checkFailures({ maxFailures }: FanOut, { drops }: RangeResult, last?: QanatError): void {
  if (maxFailures === undefined || drops.length <= maxFailures) return;
  const { kind, message, details } = last ?? QanatError.from((drops.at(-1) as RangeResult['drops'][0])[1].error);
  throw new QanatError(kind, `More items failed than max_failures allows. The last: ${message}`, details);
}

/** Gives a function that adds up the sizes of a fan-out's results, and refuses them as soon as they are too large. */
export function sizeChecker(scope: Scope): (value: unknown) => void {
  const { maxValueBytes } = scope.config.context;
  const what = 'The results of the fan-out';
  let bytes = 0;
  return (value) => {
    bytes += checkValue(value, scope, what) + 1;
    if (bytes > maxValueBytes) throw tooLarge(what, maxValueBytes);
  };
}

/** A range of its own for `entries`, which start at the offset `first` of `whole`. */
export function subRange(whole: EntryRange, first: number, entries: unknown[], done: RangeResult): EntryRange {
  const maxFailures = whole.maxFailures === undefined ? undefined : whole.maxFailures - done.drops.length;
  return { ...whole, first: whole.first + first, entries, maxFailures } as EntryRange;
}

/** Adds the results of the sub-range that starts at `first` to those of the whole. */
export function addResults(whole: RangeResult, first: number, { results, drops }: RangeResult): void {
  results.forEach((result, offset) => {
    whole.results[first + offset] = result;
  });
  for (const entry of drops) whole.drops.push(entry);
}
