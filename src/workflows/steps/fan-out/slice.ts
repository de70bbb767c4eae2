/**
 * A slice is a range of a fan-out that one child workflow runs, in the slots that its parent gives it. Once it has no
 * entry left to start, it gives its free slots back, so that a slow entry holds up nothing but its own slot.
 */
import type { Step } from '../../../dsl/plan.ts';
import { fork, join } from '../../engine/branch.ts';
import type { Scope } from '../../engine/engine.ts';
import type { Task } from '../../engine/pool.ts';
import { type EntryRange, entryScope, type RangeResult, runEntry, sizeChecker } from './entries.ts';
import { LookAhead, mayLookAhead } from './look-ahead.ts';
import { Pacer, type SliceRate } from './pacer.ts';

/** `maxParallel` is the number of slots that it starts with. With `more`, other entries are waiting for slots. */
export type Slice = EntryRange & { more: boolean; rate?: SliceRate };

// Histories hold these messages, which call the slots `lanes`.
/** To a slice: how many slots it has been given in all. */
export const GRANT_SIGNAL = 'grant';
export type Grant = { lanes: number };
/** From a slice: it starts no more than the entries that it has `taken`, and has given back this many slots in all. */
export const RELEASE_SIGNAL = 'release';
export type Release = { taken: number; lanes: number };

/** It stops taking entries when its history is this full, which leaves room for those in flight. */
const MAX_FULLNESS = 0.7;
/** More than one local activity has time or room for. */
const OFFERED_ITEMS = 600;
const FIRST_RELEASE_MS = 100;
const MAX_RELEASE_MS = 2000;

export function runSlice(slice: Slice, outer: Scope): Promise<RangeResult> {
  const { engine, config } = outer;
  return outer.stop.within(async (stop) => {
    const scope = { ...outer, stop };
    if (slice.rate) scope.pacer = new Pacer(slice.rate, `${scope.path}#${scope.attempt}`, () => pool.size);
    const done: RangeResult = { results: [], drops: [] };
    const origin = fork(scope.branch);
    const checkSize = sizeChecker(scope);
    /** In a portable run each slot chooses a workspace with its first effect, and later entries in the slot keep it. */
    const freeWorkspaces: (string | undefined)[] = [];
    let taken = 0;

    const nextEntry = (early?: Scope['early']): Task | undefined => {
      if (taken === slice.entries.length || engine.history.isFull(MAX_FULLNESS)) return undefined;
      const offset = taken++;
      const entry = scopeOfEntry(slice, offset, { ...scope, branch: origin, ...(early && { early }) });
      const { branch } = entry;
      if (config.portable) branch.workspace = freeWorkspaces.pop();
      return {
        run: () => runEntry(slice, offset, entry, done),
        succeeded() {
          checkSize(done.results[offset]);
          engine.records.countItems(scope, 1);
        },
        ended() {
          join(scope.branch, branch);
          if (config.portable) freeWorkspaces.push(branch.workspace);
        },
      };
    };
    const { do: step, maxParallel } = slice;
    const lookAhead = mayLookAhead(step, maxParallel, scope) ? new LookAhead(nextEntry, maxParallel, scope) : undefined;
    const pool = engine.pool(stop, maxParallel, lookAhead ? () => lookAhead.next() : nextEntry);
    if (hasOneEffect(step) && !slice.rate)
      engine.offerItems(() => {
        const entries = slice.entries.slice(taken, taken + OFFERED_ITEMS);
        if (entries.length === 0 || engine.history.isFull(MAX_FULLNESS)) return undefined;
        return {
          job: { ...slice, first: slice.first + taken, entries },
          scope: { ...scope, branch: origin },
          steps: [step],
        };
      });
    pool.fill();
    engine.onSignal<Grant>(GRANT_SIGNAL, ({ lanes }) => {
      pool.size = Math.max(pool.size, lanes);
      pool.fill();
    });

    const freeSlots = () => pool.size - pool.running;
    // With a rate it keeps its slots, or the next slice would start items between its own.
    const areSlotsWanted = () => !slice.rate && (slice.more || taken < slice.entries.length) && !stop.requested;
    // It waits a little before each release, since it may be about to end anyway.
    for (let released = 0, delayMs = FIRST_RELEASE_MS; !pool.isIdle; delayMs = Math.min(2 * delayMs, MAX_RELEASE_MS)) {
      await engine.until(() => pool.isIdle || (freeSlots() > released && areSlotsWanted()));
      if (pool.isIdle || (await engine.until(() => pool.isIdle, delayMs))) break;
      released = freeSlots();
      await engine.signal('parent', RELEASE_SIGNAL, { taken, lanes: released } satisfies Release);
    }
    pool.check(taken < slice.entries.length || Boolean(lookAhead?.waiting.length));
    return done;
  });
}

/** Gives an entry a branch of its own. */
export function scopeOfEntry(slice: Slice, offset: number, scope: Scope): Scope {
  const branch = fork(scope.branch, slice.do && JSON.stringify(slice.entries[offset]));
  if (slice.do && scope.config.real) branch.firstCall = slice.first + offset;
  return entryScope(slice, offset, { ...scope, branch });
}

/** If its effect succeeds, the item is done. So a worker can start the next in its slot. */
function hasOneEffect(step: Step | undefined): step is Step {
  return (step?.kind === 'shell' || step?.kind === 'tool') && !step.undo && !step.concurrency && !step.cache;
}
