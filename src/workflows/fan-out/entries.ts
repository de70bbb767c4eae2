/** One item or branch of a fan-out, and what a stretch of them comes to. */

import { isRecoverable, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { tooLarge } from '../../common/size.ts';
import { clip } from '../../common/text.ts';
import type { OnError, Step } from '../../dsl/plan.ts';
import type { Dropped } from '../../protocol/result.ts';
import { withAttempts } from '../attempts.ts';
import { expected } from '../failure.ts';
import { resultOfStep } from '../run-step.ts';
import { checkValue, type Scope, subPath } from '../scope.ts';
import type { Thread } from '../thread.ts';

interface Branch {
  name: string;
  do: Step;
  /** Its path, if not `branches.<name>` below the fan-out. */
  path?: string;
}

/** The items of a `for_each`, with its `do`, or the branches of a `parallel`. */
export type FanOut = ({ do: Step; entries: Json[] } | { do?: undefined; entries: Branch[] }) & {
  maxParallel: number;
  onError: OnError;
  maxFailures?: number;
};

/** Some of the entries, from the index `first` on. `maxFailures` is what is left for them. */
export type Stretch = FanOut & { first: number };

/** What came of the first `results.length` entries of a stretch. */
export interface Batch {
  /** Null where an entry was dropped. */
  results: Json[];
  /** With their indexes in the whole fan-out. */
  drops: [index: number, dropped: Dropped][];
}

const DROPPED_MESSAGE_CHARS = 1000;

export function stepsOf(fanOut: FanOut): Step[] {
  return fanOut.do === undefined ? fanOut.entries.map((branch) => branch.do) : [fanOut.do];
}

export function pathOf(stretch: Stretch, offset: number, scope: Scope): string {
  if (stretch.do !== undefined) return subPath(scope, `do[${stretch.first + offset}]`);
  const { name, path } = stretch.entries[offset] as Branch;
  return path ?? subPath(scope, `branches.${name}`);
}

/** Runs one entry and notes its result in `batch`. Throws what must end the whole fan-out. */
export async function runEntry(
  stretch: Stretch,
  offset: number,
  scope: Scope,
  thread: Thread,
  batch: Batch,
): Promise<void> {
  const path = pathOf(stretch, offset, scope);
  const step = stretch.do ?? (stretch.entries[offset] as Branch).do;
  const own: Scope = { ...scope, path, thread };
  if (stretch.do !== undefined) Object.assign(own, { item: stretch.entries[offset], looped: true });
  const attempts = stretch.onError === 'continue' ? 1 : stretch.onError.retries + 1;
  try {
    const retry = { attempts, delayMs: 0, backoff: 'linear' } as const;
    batch.results[offset] = await withAttempts(retry, own, (attempt) => resultOfStep(step, attempt));
  } catch (error) {
    drop(expected(error), stretch, offset, scope, batch);
  }
}

/** Leaves a failed entry out if `continue` allows it, and throws otherwise. */
export function drop(failure: QanatError, stretch: Stretch, offset: number, scope: Scope, batch: Batch): void {
  if (stretch.onError !== 'continue' || !isRecoverable(failure.kind)) throw failure;
  const { stderr: _stderr, input: _input, ...error } = failure.fault;
  const item = stretch.do === undefined ? (stretch.entries[offset] as Branch).name : (stretch.entries[offset] as Json);
  const message = clip(error.message, DROPPED_MESSAGE_CHARS);
  batch.results[offset] = null;
  batch.drops.push([
    stretch.first + offset,
    { step: pathOf(stretch, offset, scope), item, error: { ...error, message } },
  ]);
  checkFailures(stretch, batch, failure);
}

export function checkFailures({ maxFailures }: FanOut, { drops }: Batch, last?: QanatError): void {
  if (maxFailures === undefined || drops.length <= maxFailures) return;
  const { kind, message, details } = last ?? QanatError.from((drops.at(-1) as Batch['drops'][0])[1].error);
  throw new QanatError(kind, `More items failed than max_failures allows. The last: ${message}`, details);
}

/** Gives a function that adds up what a fan-out has gathered, and refuses it as soon as that is too much. */
export function weigher(scope: Scope): (value: unknown) => void {
  const { maxValueBytes } = scope.charter.context;
  const what = 'The results of the fan-out';
  let bytes = 0;
  return (value) => {
    bytes += checkValue(value, scope, what) + 1;
    if (bytes > maxValueBytes) throw tooLarge(what, maxValueBytes);
  };
}

/** The entries from `first` on that `entries` holds, as a stretch of their own. */
export function cut(whole: Stretch, first: number, entries: unknown[], done: Batch): Stretch {
  const maxFailures = whole.maxFailures === undefined ? undefined : whole.maxFailures - done.drops.length;
  return { ...whole, first: whole.first + first, entries, maxFailures } as Stretch;
}

/** Adds what came of a stretch, cut at `first`, to what came of the whole. */
export function gather(whole: Batch, first: number, { results, drops }: Batch): void {
  results.forEach((result, offset) => {
    whole.results[first + offset] = result;
  });
  for (const entry of drops) whole.drops.push(entry);
}
