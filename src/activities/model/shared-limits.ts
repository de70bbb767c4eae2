/** Keeps all the workers of a workspace within a model's `limits`, through one small file. */
import { mkdirSync, readFileSync, renameSync, rmdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { ignoreErrno } from '../../system/files.ts';
import type { Liveness } from '../process/liveness.ts';
import type { Model } from './resolve.ts';

export type Limits = NonNullable<Model['limits']>;

/** A little more than a minute, since requests do not reach a server as evenly as they leave. */
const MINUTE_MS = 62_000;
/** A request that has waited, and leaves this late because the worker is busy, does not delay the next. */
const CATCH_UP_MS = 250;
/** How soon it notices what another worker has changed. */
const POLL_MS = 200;
/** A lock is held for two file operations, so one of this age belongs to a worker that has died. */
const STALE_LOCK_MS = 2_000;

interface State {
  /** The times before which `requests_per_minute` and `tokens_per_minute` allow no further request. */
  requestsAt: number;
  tokensAt: number;
  /** The number of requests in flight, by worker. */
  running: Record<string, number>;
}

/** The gap after a request of this size, with which no minute has more than the limit. */
function gapMs(size: number, perMinute: number | undefined): number {
  return perMinute === undefined ? 0 : MINUTE_MS / Math.max(1, Math.floor(perMinute / size));
}

export class SharedLimits {
  private running = 0;
  private waitedAt = -Infinity;
  /** By how much the requests that have ended took more of `tokens_per_minute` than was estimated. Not saved yet. */
  private correctionMs = 0;

  constructor(
    private readonly file: string,
    private readonly liveness: Pick<Liveness, 'id' | 'isAlive'>,
  ) {}

  /** Counts a request that goes now, and gives 0. Or else gives the time after which to ask again. */
  take({ requests_per_minute, tokens_per_minute, concurrency = Infinity }: Limits, tokens: number): number {
    const waitMs = this.update((state) => {
      const now = Date.now();
      if (Object.values(state.running).reduce((sum, count) => sum + count, 0) >= concurrency) return POLL_MS;
      const dueMs = Math.max(requests_per_minute ? state.requestsAt : 0, tokens_per_minute ? state.tokensAt : 0) - now;
      if (dueMs > 0) this.waitedAt = now;
      if (dueMs > 0) return Math.min(Math.ceil(dueMs), POLL_MS);
      const earliest = now - this.waitedAt < POLL_MS + 2 * CATCH_UP_MS ? now - CATCH_UP_MS : now;
      state.requestsAt = Math.max(state.requestsAt, earliest) + gapMs(1, requests_per_minute);
      state.tokensAt = Math.max(state.tokensAt, earliest) + gapMs(tokens, tokens_per_minute);
      state.running[this.liveness.id] = this.running + 1;
      return 0;
    });
    if (waitMs === 0) this.running++;
    return waitMs ?? 1;
  }

  release({ tokens_per_minute }: Limits, estimated: number, used: number): void {
    this.running--;
    this.correctionMs += gapMs(used, tokens_per_minute) - gapMs(estimated, tokens_per_minute);
    this.save();
  }

  private save(): void {
    try {
      if (!this.update(() => true)) setTimeout(() => this.save(), 1).unref();
    } catch {
      // The reply is paid for, and must not be lost to a full disk. The next `take` saves this too, or reports the error.
    }
  }

  /** Undefined if another worker has the lock. */
  private update<T>(change: (state: State) => T): T | undefined {
    const { file, liveness } = this;
    const lock = `${file}.lock`;
    mkdirSync(dirname(file), { recursive: true });
    if (!ignoreErrno(['EEXIST'], () => mkdirSync(lock) ?? true)) {
      const age = Date.now() - (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Infinity);
      if (age > STALE_LOCK_MS) ignoreErrno(['ENOENT'], () => rmdirSync(lock));
      return undefined;
    }
    try {
      // After a power cut, the file may be empty.
      const saved = ignoreErrno(['ENOENT'], () => readFileSync(file, 'utf8'));
      const state: State = saved ? JSON.parse(saved) : { requestsAt: 0, tokensAt: 0, running: {} };
      for (const id of Object.keys(state.running)) if (!liveness.isAlive(id)) delete state.running[id];
      state.tokensAt += this.correctionMs;
      this.correctionMs = 0;
      state.running[liveness.id] = this.running;
      const result = change(state);
      const text = JSON.stringify(state);
      if (text !== saved) {
        writeFileSync(`${file}.${liveness.id}`, text);
        renameSync(`${file}.${liveness.id}`, file);
      }
      return result;
    } finally {
      ignoreErrno(['ENOENT'], () => rmdirSync(lock));
    }
  }
}
