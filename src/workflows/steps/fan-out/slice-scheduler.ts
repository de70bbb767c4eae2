/** Cuts a fan-out into slices, one for each child workflow, and shares its `max_parallel` slots among them. */
import { fork, join } from '../../engine/branch.ts';
import type { Scope } from '../../engine/engine.ts';
import { isInline } from '../../engine/history.ts';
import type { Pool } from '../../engine/pool.ts';
import { takeItems } from '../rounds.ts';
import {
  addResults,
  checkFailures,
  type EntryRange,
  type RangeResult,
  sizeChecker,
  stepsOf,
  subRange,
} from './entries.ts';
import type { SliceRate } from './pacer.ts';
import { GRANT_SIGNAL, type Grant, RELEASE_SIGNAL, type Release, type Slice } from './slice.ts';

const SLICE_ENTRIES = 1000;
/** Bounds what one workflow task can schedule, and spreads a wide fan-out over several workers. */
const SLICE_SLOTS = 50;
/** Without storage, each entry in flight may put megabytes into the history. */
const INLINE_SLICE_SLOTS = 8;
const MAX_SLICES = 100;

interface Span {
  first: number;
  end: number;
}

interface OpenSlice extends Span {
  slots: number;
  released: number;
  /** It may still start entries, so it can use more slots. */
  isTaking: boolean;
}

/** Runs entries until none is left or the history is full, and puts their results into `done`. */
export function scheduleSlices(range: EntryRange, outer: Scope, done: RangeResult): Promise<void> {
  return outer.stop.within((stop) =>
    new SliceScheduler(range, { ...outer, stop, branch: fork(outer.branch) }, outer.branch, done).run(),
  );
}

class SliceScheduler {
  private readonly open = new Map<string, OpenSlice>();
  /** Entries that a slice was given and did not take. */
  private readonly returned: Span[] = [];
  /** The first entry that no slice has been given. */
  private cursor = 0;
  private hasChanged = false;
  /** With a rate: when the latest slice could start its first item. */
  private lastStart = 0;
  private readonly sliceSlots: number;
  private readonly allSlots: number;
  private freeSlots: number;
  private readonly pool: Pool;
  private readonly checkSize: (value: unknown) => void;

  constructor(
    private readonly range: EntryRange,
    private readonly scope: Scope,
    /** Slices are forked from the scope's branch and joined into this one, so that none affects what another reuses. */
    private readonly into: Scope['branch'],
    private readonly done: RangeResult,
  ) {
    this.sliceSlots = isInline(scope.config.context) ? INLINE_SLICE_SLOTS : SLICE_SLOTS;
    this.allSlots = Math.min(range.maxParallel, range.entries.length, this.sliceSlots * MAX_SLICES);
    this.freeSlots = this.allSlots;
    this.pool = scope.engine.pool(scope.stop, 0, () => undefined);
    this.checkSize = sizeChecker(scope);
  }

  async run(): Promise<void> {
    const { engine, stop, branch } = this.scope;
    const total = this.range.entries.length;
    const stopListening = engine.onSignal<Release & { id: string }>(RELEASE_SIGNAL, ({ id, taken, lanes }) => {
      const slice = this.open.get(id);
      if (slice !== undefined) this.release(slice, taken, lanes);
    });
    const hasEntries = () => this.returned.length > 0 || (this.cursor < total && !engine.history.isFull());
    do {
      if (!stop.requested) this.grantFreeSlots();
      while (this.freeSlots > 0 && !stop.requested && hasEntries()) {
        this.startSlice(this.returned.shift() ?? { first: this.cursor, end: total });
      }
      this.hasChanged = false;
      if (!this.pool.isIdle) await engine.until(() => this.hasChanged);
    } while (this.hasChanged);

    stopListening();
    join(this.into, { ...branch, dropped: [] });
    this.pool.check(this.cursor < total || this.returned.length > 0);
  }

  private grantFreeSlots(): void {
    for (const [child, slice] of this.open) {
      const more = Math.min(this.freeSlots, Math.min(this.sliceSlots, slice.end - slice.first) - slice.slots);
      if (!slice.isTaking || more <= 0) continue;
      this.freeSlots -= more;
      slice.slots += more;
      void this.scope.engine.signal({ child }, GRANT_SIGNAL, { lanes: slice.slots } satisfies Grant);
    }
  }

  private startSlice({ first, end }: Span): void {
    const { range, scope, done, sliceSlots, allSlots } = this;
    const total = range.entries.length;
    // A slice gets the share of the remaining entries that matches its share of the free slots. Format 1 counted all slots.
    const among = scope.config.context.format === undefined ? allSlots : this.freeSlots;
    const share = Math.ceil(((total - first) * Math.min(sliceSlots, among)) / among);
    const count = Math.min(end - first, SLICE_ENTRIES, Math.max(share, sliceSlots));
    const entries = takeItems<unknown>(range.entries, first, count, scope);
    if (first === this.cursor) this.cursor += entries.length;
    else if (first + entries.length < end) this.returned.push({ first: first + entries.length, end });
    const slots = Math.min(this.freeSlots, sliceSlots, entries.length);
    const slice: OpenSlice = { first, end: first + entries.length, slots, released: 0, isTaking: true };
    const id = scope.engine.newChildId();
    this.freeSlots -= slots;
    this.open.set(id, slice);

    const more = this.cursor < total || this.returned.length > 0;
    const job = { ...subRange(range, first, entries, done), maxParallel: slots, more } as Slice;
    if (range.intervalMs !== undefined) job.rate = this.rateFor(job, range.intervalMs);
    const title = range.do ? `items ${job.first} to ${job.first + entries.length - 1}` : `${entries.length} branches`;
    const child = { job, scope, id, title, steps: stepsOf(job), into: this.into };
    void this.pool.start<RangeResult>({
      run: () => scope.engine.runChild(range.do ? 'forEach' : 'parallel', child),
      succeeded: (result) => {
        this.release(slice, result.results.length, slice.slots);
        addResults(done, first, result);
        scope.engine.records.countItems(scope, result.results.length);
        this.checkSize(result);
        checkFailures(range, done);
      },
      ended: () => {
        this.open.delete(id);
        this.hasChanged = true;
      },
    });
  }

  private rateFor({ first }: Slice, intervalMs: number): SliceRate {
    const now = this.scope.engine.now();
    this.lastStart = first === 0 ? now : Math.max(now, this.lastStart) + intervalMs;
    return { intervalMs, allSlots: this.allSlots, notBefore: this.lastStart };
  }

  private release(slice: OpenSlice, taken: number, slots: number): void {
    if (slice.first + taken < slice.end) this.returned.push({ first: slice.first + taken, end: slice.end });
    this.freeSlots += Math.max(0, slots - slice.released);
    Object.assign(slice, { end: slice.first + taken, released: Math.max(slots, slice.released), isTaking: false });
    this.hasChanged = true;
  }
}
