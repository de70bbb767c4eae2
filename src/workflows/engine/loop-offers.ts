/** Decides whether a worker may run ahead, and in which loop. See ../run-ahead.ts. */
import type { Json } from '../../common/json.ts';
import { sizeOf } from '../../common/size.ts';
import type { RestOfLoop } from '../../protocol/activities.ts';
import { type Effect, mayRunAhead } from '../../protocol/effects.ts';
import { inputOf } from './child-input.ts';
import type { LoopType, Rest } from './engine.ts';
import { isInline } from './history.ts';

/** An offer may be of no use, so one over `always` is made only once there were enough effects to pay for sending it. */
const OFFER_BYTES = { always: 256 * 1024, perEffect: 4 * 1024, most: 2 * 1024 * 1024 };

/** How many rounds of a loop to offer. One local activity has time for about this many of the quickest commands. */
export const OFFERED_ROUNDS = 250;

export class LoopOffers {
  /** The tasks that are running in pools. Any of them may stop the others, which a worker could not know. */
  concurrentTasks = 0;
  /** Of the outermost loop whose round has had no effect yet. */
  private loop?: { type: LoopType; rest: () => Rest };
  private items?: () => Rest | undefined;
  private effectsSinceOffer = 0;

  addLoop(type: LoopType, rest: () => Rest): () => void {
    const offer = { type, rest };
    this.loop ??= offer;
    return () => {
      if (this.loop === offer) this.loop = undefined;
    };
  }

  addItems(rest: () => Rest | undefined): void {
    this.items = rest;
  }

  /** Call it for every effect, since the offer of a loop holds only up to the next one. */
  takeLoop(effect: Effect): (() => RestOfLoop | undefined) | undefined {
    const { loop } = this;
    this.loop = undefined;
    this.effectsSinceOffer++;
    if (loop === undefined || this.concurrentTasks > 0 || !mayRunAhead(effect)) return undefined;
    return () => this.asData(loop.type, loop.rest());
  }

  takeItems(): RestOfLoop | undefined {
    const rest = this.items?.();
    return rest && this.asData('forEach', rest);
  }

  private asData(type: string, rest: Rest): RestOfLoop | undefined {
    const { context, stubs } = rest.scope.config;
    if (rest.scope.stop.requested || stubs || context.format === undefined || isInline(context)) return undefined;
    const input = inputOf(rest, rest.scope.branch);
    const { always, perEffect, most } = OFFER_BYTES;
    if (sizeOf(input as unknown as Json) > Math.min(most, always + perEffect * this.effectsSinceOffer))
      return undefined;
    this.effectsSinceOffer = 0;
    return { type, input };
  }
}
