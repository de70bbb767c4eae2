/**
 * A child workflow that works through a slice of a fan-out in lanes: each lane takes the next entry when it is free.
 * Once no entry is left, it hands its idle lanes back, so that a slow entry holds up nothing but its own lane.
 */
import { condition, workflowInfo } from '@temporalio/workflow';
import type { QanatError } from '../../common/errors.ts';
import { expected, worse } from '../failure.ts';
import { load } from '../history.ts';
import { definePart } from '../part.ts';
import type { Scope } from '../scope.ts';
import { hear, tell } from '../signals.ts';
import { fork, join } from '../thread.ts';
import { countItems } from '../trace.ts';
import { type Batch, runEntry, type Stretch, weigher } from './entries.ts';

/** `maxParallel` is the number of lanes that it starts with. */
export type Slice = Stretch & { /** Entries beyond it are waiting for lanes. */ more: boolean };

/** To a slice: the lanes that it has been given in all. */
export const GRANT_SIGNAL = 'grant';
export type Grant = { lanes: number };
/** From a slice: it begins no more than the entries it has `taken`, and has let go of `lanes` in all. */
export const RELEASE_SIGNAL = 'release';
export type Release = { id: string; taken: number; lanes: number };

/** It stops taking entries before its history is full, which leaves room for those in flight. */
const MAX_LOAD = 0.7;
const FIRST_RELEASE_MS = 100;
const MAX_RELEASE_MS = 2000;

export const slice = definePart((job: Slice, outer: Scope) =>
  outer.stop.within(async (stop): Promise<Batch> => {
    const scope = { ...outer, stop };
    const batch: Batch = { results: [], drops: [] };
    const origin = fork(scope.thread);
    const weigh = weigher(scope);
    const lanes = { given: 0, idle: 0 };
    let taken = 0;
    let failure: QanatError | undefined;

    const runLane = async () => {
      let workspace = scope.charter.portable ? undefined : origin.workspace;
      while (lanes.idle === 0 && taken < job.entries.length && !stop.requested && load() < MAX_LOAD) {
        const offset = taken++;
        const thread = { ...fork(origin, job.do && JSON.stringify(job.entries[offset])), workspace };
        if (job.do && scope.charter.real) thread.firstCall = job.first + offset;
        try {
          await runEntry(job, offset, scope, thread, batch);
          weigh(batch.results[offset]);
          countItems(scope, 1);
        } catch (error) {
          failure = worse(failure, expected(error));
          stop.request();
        }
        join(scope.thread, thread);
        workspace = thread.workspace;
      }
      lanes.idle++;
    };
    const grant = ({ lanes: total }: Grant) => {
      for (; lanes.given < total; lanes.given++) void runLane();
    };
    grant({ lanes: job.maxParallel });
    hear(GRANT_SIGNAL, grant);

    const isOver = () => lanes.idle === lanes.given;
    for (let released = 0, delayMs = FIRST_RELEASE_MS; !isOver(); delayMs = Math.min(2 * delayMs, MAX_RELEASE_MS)) {
      const isWanted = () => (job.more || taken < job.entries.length) && !stop.requested;
      await condition(() => isOver() || (lanes.idle > released && isWanted()));
      if (isOver() || (await condition(isOver, delayMs))) break;
      released = lanes.idle;
      const { workflowId: id, parent } = workflowInfo();
      await tell<Release>(parent?.workflowId as string, RELEASE_SIGNAL, { id, taken, lanes: released });
    }

    if (failure !== undefined) throw failure;
    if (taken < job.entries.length) stop.check();
    return batch;
  }),
);
