/**
 * Decides when each request to a model may go. All its callers on a worker stand in one queue, which keeps to the
 * model's `limits`, and which a 429 pauses. After a pause the first request goes alone, and the gaps then shrink.
 */
import { join } from 'node:path';
import { messageOf, QanatError } from '../../common/errors.ts';
import { sha256 } from '../../system/hash.ts';
import type { EffectContext } from '../effects/performer.ts';
import type { Failure } from './failure.ts';
import { addressOf } from './providers.ts';
import type { Model } from './resolve.ts';
import { type Limits, SharedLimits } from './shared-limits.ts';

/** For a server that does not say how long to wait. */
const PAUSE_MS = { first: 250, least: 50, most: 5_000 };
/** A server that still refuses after a whole quota window may be counting the refused requests too. */
const WINDOW_MS = 65_000;
const GIVE_UP = { afterMs: 120_000, afterPauses: 6, longestWaitMs: 10 * 60_000 };
const FALL_BACK = { afterPauses: 3, longestWaitMs: 30_000 };
const FIRST_GAP_MS = 60;
const GAP_DECAY = 0.8;

export interface Demand {
  limits?: Limits;
  /** Estimates, for `tokens_per_minute`. */
  promptTokens: number;
  replyTokens: number;
  hasFallback: boolean;
  signal: AbortSignal;
}

/** The right to send one request. Exactly one of its methods must be called. */
export interface Permit {
  /** @param tokens all that it used. NaN if the server did not say. */
  answered(tokens: number): void;
  /** Gives the failure as the caller is to treat it. With the cause `rate`, it asks for another permit. */
  failed(failure: Failure): Failure;
}

type Waiter = Demand & { resolve(result: Permit | Failure): void };

interface Pause {
  until: number;
  failure: Failure;
  /** When the series of pauses began in which each first request was refused, and how long the series before it was. */
  began: number;
  expectedMs: number;
  /** When its first request went. */
  endedAt?: number;
}

const limiters = new WeakMap<object, Map<string, Limiter>>();

export class Limiter {
  /** Why its callers wait, for people. */
  status = '';
  private queue: Waiter[] = [];
  private timer?: NodeJS.Timeout;
  private pause?: Pause;
  private gap = { until: 0, ms: 0 };
  /** Since the last request that was answered. */
  private refused?: { since: number; pauses: number };
  /** By how much the last request's tokens were more than the estimate of its prompt. */
  private extraTokens?: number;

  constructor(
    private readonly name: string,
    private readonly shared: Pick<SharedLimits, 'take' | 'release'>,
  ) {}

  static of(model: Model, workspace: EffectContext['workspace']): Limiter {
    const key = sha256(JSON.stringify([model.name, addressOf(model), model.model])).slice(0, 16);
    const known = limiters.get(workspace.liveness) ?? new Map<string, Limiter>();
    const file = join(workspace.project.stateDir, 'limits', key);
    const limiter = known.get(key) ?? new Limiter(model.name, new SharedLimits(file, workspace.liveness));
    limiters.set(workspace.liveness, known.set(key, limiter));
    return limiter;
  }

  /** Gives a failure if the model is not worth waiting for. */
  acquire(demand: Demand): Promise<Permit | Failure> {
    const { signal, hasFallback } = demand;
    signal.throwIfAborted();
    if (hasFallback && this.isLongPause()) return Promise.resolve(this.unusable());
    return new Promise((resolve, reject) => {
      const leave = () => {
        this.queue = this.queue.filter((each) => each !== waiter);
        reject(signal.reason);
        this.serve();
      };
      const waiter: Waiter = {
        ...demand,
        resolve(result) {
          signal.removeEventListener('abort', leave);
          resolve(result);
        },
      };
      signal.addEventListener('abort', leave);
      if (this.queue.push(waiter) === 1) this.serve();
    });
  }

  private serve(): void {
    clearTimeout(this.timer);
    for (let waiter = this.queue[0]; waiter !== undefined; waiter = this.queue[0]) {
      const { limits, promptTokens, replyTokens } = waiter;
      const tokens = promptTokens + (this.extraTokens ?? replyTokens);
      const pausedMs = Math.max(this.pause?.until ?? 0, this.gap.until) - Date.now();
      let waitMs = pausedMs;
      try {
        if (waitMs <= 0 && limits) waitMs = this.shared.take(limits, tokens);
      } catch (cause) {
        const error = new QanatError('setup', `The limits of ${this.name} cannot be kept: ${messageOf(cause)}`);
        this.dismiss(() => true, { cause: 'final', error });
        return;
      }
      if (waitMs > 0) {
        this.status = `waits for ${pausedMs > 0 ? `${this.name}, which answered 429` : `the limits of ${this.name}`}`;
        this.timer = setTimeout(() => this.serve(), waitMs);
        return;
      }
      this.queue.shift();
      waiter.resolve(this.permit(waiter, tokens));
    }
  }

  private permit({ limits, promptTokens, hasFallback }: Waiter, tokens: number): Permit {
    const now = Date.now();
    if (this.pause && now - this.pause.until > WINDOW_MS) this.forget();
    const { pause } = this;
    const isFirst = pause !== undefined && pause.endedAt === undefined;
    if (isFirst) pause.endedAt = now;
    this.gap = { until: now + Math.floor(this.gap.ms), ms: this.gap.ms * GAP_DECAY };
    const release = (used: number) => {
      if (limits) this.shared.release(limits, tokens, used);
      this.serve();
    };
    return {
      answered: (used) => {
        this.refused = undefined;
        if (!Number.isNaN(used)) this.extraTokens = Math.max(0, used - promptTokens);
        release(Number.isNaN(used) ? tokens : used);
      },
      failed: (failure) => {
        const result = failure.cause === 'rate' ? this.slowDown(failure, pause, isFirst) : failure;
        release(tokens);
        return result.cause === 'rate' && hasFallback && this.isLongPause() ? this.unusable() : result;
      },
    };
  }

  /** @param sentAfter the last pause before the refused request. With `wasFirst`, no other went before it. */
  private slowDown(failure: Failure, sentAfter: Pause | undefined, wasFirst: boolean): Failure {
    const now = Date.now();
    const { waitMs = 0 } = failure;
    if (this.pause !== undefined && this.pause !== sentAfter) {
      // It was sent before the news of this pause came, so it says nothing new but how long to wait.
      this.pause.until = Math.max(this.pause.until, now + waitMs);
    } else {
      const lastMs = sentAfter ? (sentAfter.endedAt ?? now) - sentAfter.began : 0;
      const { began, expectedMs } = sentAfter && wasFirst ? sentAfter : { began: now, expectedMs: lastMs };
      this.pause = { until: now + (waitMs || guessPause(now - began, expectedMs)), failure, began, expectedMs };
      this.refused = { since: this.refused?.since ?? now, pauses: (this.refused?.pauses ?? 0) + 1 };
      this.gap = { until: 0, ms: FIRST_GAP_MS };
    }

    const { since = now, pauses = 0 } = this.refused ?? {};
    if (waitMs > GIVE_UP.longestWaitMs || (now - since > GIVE_UP.afterMs && pauses >= GIVE_UP.afterPauses)) {
      const why =
        waitMs > GIVE_UP.longestWaitMs
          ? 'It asks for a wait of over 10 minutes'
          : 'It has refused every request for 2 minutes';
      const message = `${failure.error.message} ${why}, so its quota seems to be used up. When there is more, run qanat retry.`;
      const exhausted: Failure = { cause: 'unusable', error: new QanatError('setup', message) };
      this.forget();
      this.dismiss(() => true, exhausted);
      return exhausted;
    }
    if (this.isLongPause()) this.dismiss(({ hasFallback }) => hasFallback, this.unusable());
    return failure;
  }

  private isLongPause(): boolean {
    const leftMs = (this.pause?.until ?? 0) - Date.now();
    return leftMs > FALL_BACK.longestWaitMs || (leftMs > 0 && (this.refused?.pauses ?? 0) >= FALL_BACK.afterPauses);
  }

  private unusable(): Failure {
    return { cause: 'unusable', error: (this.pause as Pause).failure.error };
  }

  private dismiss(isLeaving: (waiter: Waiter) => boolean, failure: Failure): void {
    for (const waiter of this.queue.filter(isLeaving)) waiter.resolve(failure);
    this.queue = this.queue.filter((waiter) => !isLeaving(waiter));
  }

  private forget(): void {
    this.pause = undefined;
    this.refused = undefined;
  }
}

/** A server will probably refuse for as long as it did last time, so requests try often near that moment. */
function guessPause(elapsedMs: number, expectedMs: number): number {
  if (elapsedMs > WINDOW_MS) return WINDOW_MS;
  const isExpected = elapsedMs < 1.2 * expectedMs;
  const ms = isExpected ? Math.max(0.8 * expectedMs - elapsedMs, 0.1 * expectedMs) : elapsedMs || PAUSE_MS.first;
  return Math.min(Math.max(ms, PAUSE_MS.least), PAUSE_MS.most);
}
