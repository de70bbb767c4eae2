/** Deals the entries of a fan-out to slices, and its `max_parallel` lanes among them. */
import { condition } from '@temporalio/workflow';
import type { QanatError } from '../../common/errors.ts';
import { expected, worse } from '../failure.ts';
import { isInline, load } from '../history.ts';
import { nextChildId, runPart } from '../part.ts';
import type { Scope } from '../scope.ts';
import { hear, tell } from '../signals.ts';
import { fork, join } from '../thread.ts';
import { countItems } from '../trace.ts';
import { takeItems } from '../window.ts';
import { type Batch, checkFailures, cut, gather, type Stretch, stepsOf, weigher } from './entries.ts';
import { GRANT_SIGNAL, type Grant, RELEASE_SIGNAL, type Release, type Slice } from './slice.ts';

const SLICE_ENTRIES = 1000;
/** Bounds what one workflow task can schedule, and spreads a wide fan-out over several workers. */
const SLICE_LANES = 50;
/** Without storage, each lane in flight may put megabytes into the history. */
const INLINE_SLICE_LANES = 8;
const MAX_SLICES = 100;

interface Range {
  first: number;
  end: number;
}

interface OpenSlice extends Range {
  lanes: number;
  released: number;
  /** It may still begin entries, so it can use more lanes. */
  feeding: boolean;
}

/** Several fan-outs of one workflow may be under way, and all hear from their slices by the one signal. */
const listeners = new Map<string, (release: Release) => void>();

/** Runs entries until none is left or the history is full. */
export function deal(whole: Stretch, outer: Scope, batch: Batch): Promise<void> {
  hear<Release>(RELEASE_SIGNAL, (release) => listeners.get(release.id)?.(release));
  return outer.stop.within(async (stop) => {
    const scope = { ...outer, stop, thread: fork(outer.thread) };
    const total = whole.entries.length;
    const sliceLanes = isInline(scope.charter.context) ? INLINE_SLICE_LANES : SLICE_LANES;
    const width = Math.min(whole.maxParallel, total, sliceLanes * MAX_SLICES);
    const weigh = weigher(scope);
    const open = new Map<string, OpenSlice>();
    /** Entries that a slice was handed and did not take. */
    const returned: Range[] = [];
    let cursor = 0;
    let free = width;
    let changed = false;
    let failure: QanatError | undefined;

    const release = (slice: OpenSlice, taken: number, lanes: number) => {
      if (slice.first + taken < slice.end) returned.push({ first: slice.first + taken, end: slice.end });
      free += Math.max(0, lanes - slice.released);
      Object.assign(slice, { end: slice.first + taken, released: Math.max(lanes, slice.released), feeding: false });
      changed = true;
    };

    const runSlice = async ({ first, end }: Range) => {
      const share = Math.ceil(((total - first) * Math.min(sliceLanes, width)) / width);
      const count = Math.min(end - first, SLICE_ENTRIES, Math.max(share, sliceLanes));
      const entries = takeItems<unknown>(whole.entries, first, count, scope);
      if (first === cursor) cursor += entries.length;
      else if (first + entries.length < end) returned.push({ first: first + entries.length, end });
      const lanes = Math.min(free, sliceLanes, entries.length);
      const slice: OpenSlice = { first, end: first + entries.length, lanes, released: 0, feeding: true };
      const id = nextChildId();
      free -= lanes;
      open.set(id, slice);
      listeners.set(id, ({ taken, lanes }) => release(slice, taken, lanes));

      const more = cursor < total || returned.length > 0;
      const job = { ...cut(whole, first, entries, batch), maxParallel: lanes, more } as Slice;
      const title = whole.do ? `items ${job.first} to ${job.first + entries.length - 1}` : `${entries.length} branches`;
      try {
        const options = { id, title, steps: stepsOf(job), into: outer.thread };
        const done = await runPart<Slice, Batch>(whole.do ? 'forEach' : 'parallel', job, scope, options);
        release(slice, done.results.length, slice.lanes);
        gather(batch, first, done);
        countItems(scope, done.results.length);
        weigh(done);
        checkFailures(whole, batch);
      } catch (error) {
        failure = worse(failure, expected(error));
        stop.request();
      }
      open.delete(id);
      listeners.delete(id);
      changed = true;
    };

    do {
      for (const [id, slice] of open) {
        const more = Math.min(free, Math.min(sliceLanes, slice.end - slice.first) - slice.lanes);
        if (!slice.feeding || more <= 0 || stop.requested) continue;
        free -= more;
        slice.lanes += more;
        void tell<Grant>(id, GRANT_SIGNAL, { lanes: slice.lanes });
      }
      while (free > 0 && !stop.requested && (returned.length > 0 || (cursor < total && load() < 1))) {
        void runSlice(returned.shift() ?? { first: cursor, end: total });
      }
      changed = false;
      if (open.size > 0) await condition(() => changed);
    } while (changed);

    join(outer.thread, { ...scope.thread, dropped: [] });
    if (failure !== undefined) throw failure;
    if (cursor < total || returned.length > 0) stop.check();
  });
}
