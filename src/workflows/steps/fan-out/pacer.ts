/**
 * Keeps the starts of a slice's items, and of their retries, apart. Temporal's timers are not exact below a second, and
 * each adds to the history. So the workflow only picks the moment, and the worker waits out the last second or so.
 */
import type { Body, Scope } from '../../engine/engine.ts';
import { EVENTS_PER_CALL } from '../../engine/history.ts';

/** What a slice is told of the `rate` of its fan-out. It gets the share that matches its share of the slots. */
export interface SliceRate {
  intervalMs: number;
  allSlots: number;
  notBefore: number;
}

/** The longest wait that is left to the worker, and what is left to it after a timer. */
const LEAD_MS = 1200;
const AFTER_TIMER_MS = 200;

export class Pacer {
  /** In order. Those that are too old to delay another are forgotten. */
  private starts: number[] = [];
  private queue: Promise<unknown> = Promise.resolve();
  private hasChanged = false;

  constructor(
    private readonly rate: SliceRate,
    private readonly loop: string,
    private readonly slots: () => number,
  ) {}

  /** Runs one attempt when the rate allows. One that performs nothing, such as a reused item, gives its moment back. */
  async run<T>(scope: Scope, body: Body<T>): Promise<T> {
    const reserving = this.queue.then(() => this.reserve(scope));
    this.queue = reserving.catch(() => {});
    const at = await reserving;
    const { loop, rate } = this;
    const pace: Scope['pace'] = { loop, start: `${scope.path}#${scope.attempt}`, at, intervalMs: rate.intervalMs };
    try {
      return await body({ ...scope, pace });
    } finally {
      if (pace.use === 'free') {
        this.starts = this.starts.filter((start) => start !== at);
        this.hasChanged = true;
      }
    }
  }

  private async reserve({ engine, stop }: Scope): Promise<number> {
    for (;;) {
      stop.check();
      const now = engine.now();
      const gap = (this.rate.intervalMs * this.rate.allSlots) / this.slots();
      this.starts = this.starts.filter((start) => start + gap > now);
      let at = Math.max(now, this.rate.notBefore);
      for (const start of this.starts) if (at > start - gap && at < start + gap) at = start + gap;
      if (at - now <= LEAD_MS) {
        this.starts = [...this.starts, at].sort((a, b) => a - b);
        return at;
      }
      this.hasChanged = false;
      engine.history.add(EVENTS_PER_CALL);
      await engine.until(() => this.hasChanged || stop.requested, Math.ceil(at - now - AFTER_TIMER_MS));
    }
  }
}
