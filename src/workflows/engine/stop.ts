import { QanatError } from '../../common/errors.ts';

/**
 * A request that some steps should end. Qanat does not use Temporal's cancellation scopes for this, because a cancelled
 * activity is not retried: its outcome would be lost with its worker.
 */
export class Stop {
  /** No further step begins. */
  requested = false;
  /** Effects in flight are killed, too. */
  now = false;
  /** Its reason is no failure, so nothing is undone: see `keepsWork` in errors.ts. */
  keepsWork = false;
  private readonly listeners = new Set<(now: boolean) => void>();

  request(now = false, keepsWork = false): void {
    if (this.requested && !now) return;
    this.keepsWork ||= keepsWork;
    this.requested = true;
    this.now ||= now;
    for (const listener of [...this.listeners]) listener(now);
  }

  /** Throws at a step boundary that must not be crossed. */
  check(): void {
    if (this.requested) throw new QanatError('cancelled', 'The run was cancelled.');
  }

  /** Calls `listener` on every later request, until the function that it returns is called. */
  listen(listener: (now: boolean) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Runs `body` under a stop that follows this one and can also be requested alone. */
  async within<T>(body: (inner: Stop) => Promise<T>): Promise<T> {
    const inner = new Stop();
    if (this.requested) inner.request(this.now, this.keepsWork);
    return body(inner).finally(this.listen((now) => inner.request(now, this.keepsWork)));
  }

  /** Runs clean-up, which only a further request to stop at once can end. */
  async duringCleanUp<T>(body: (inner: Stop) => Promise<T>): Promise<T> {
    const inner = new Stop();
    return body(inner).finally(this.listen((now) => now && inner.request(true)));
  }
}
