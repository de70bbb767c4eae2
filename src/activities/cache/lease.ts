/** Makes equal calls run one at a time, on all the workers that share a cache. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { CacheStore } from '../../client/storage/store.ts';
import { pollDelay } from '../journal/attempt.ts';

const RENEW_MS = 2000;
/** A lease that a waiter has seen unchanged for this long has lost its worker. No two clocks have to agree on that. */
const EXPIRY_MS = 10_000;

/**
 * The lease on one key, as one effect sees it. Its text names the effect, so the worker that adopts the effect after a
 * crash holds it too. An expired lease is not replaced, which two could do at once: the next number is taken instead.
 */
export class Lease {
  /** The `id` of the last effect that this one has waited for. */
  waitedFor?: string;
  private number = 0;
  private timer?: NodeJS.Timeout;
  private renewing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: CacheStore,
    readonly key: string,
    private readonly id: string,
  ) {}

  get isHeld(): boolean {
    return this.timer !== undefined;
  }

  async tryTake(): Promise<boolean> {
    const { store, id } = this;
    const name = this.nameOf(this.number);
    if (!(await store.create(name, id))) {
      this.waitedFor = (await store.get(name))?.split(' ')[0] ?? this.waitedFor;
      if (this.waitedFor !== id) return false;
    }
    // If a renewal fails, an equal call may run as well. That costs time, and gives no wrong result.
    this.timer = setInterval(() => {
      this.renewing = this.renewing.then(() => store.put(name, `${id} ${Date.now()}`)).catch(() => {});
    }, RENEW_MS).unref();
    return true;
  }

  /** Waits until the lease is released or has expired, or until `shouldStop`. */
  async wait(shouldStop: () => boolean): Promise<void> {
    let [seen, unchangedMs] = ['', 0];
    for (let polls = 0; !shouldStop(); polls++) {
      const text = await this.store.get(this.nameOf(this.number));
      if (text === undefined) return;
      if (text !== seen) [seen, unchangedMs] = [text, 0];
      this.waitedFor = text.split(' ')[0];
      if (unchangedMs >= EXPIRY_MS) return void this.number++;
      await sleep(pollDelay(polls));
      unchangedMs += pollDelay(polls);
    }
  }

  /** If that fails, the lease expires. */
  async release(): Promise<void> {
    if (!this.isHeld) return;
    clearInterval(this.timer);
    this.timer = undefined;
    await this.renewing;
    for (let number = 0; number <= this.number; number++) await this.store.delete(this.nameOf(number)).catch(() => {});
  }

  private nameOf(number: number): string {
    return `${this.key}.lease-${number}`;
  }
}
