import type { Liveness } from './liveness.ts';
import { Supervisor } from './supervisor.ts';

const MAX_IDLE = 64;
const IDLE_MS = 30_000;

/** Idle supervisors. Starting a process from a worker costs more than most commands do, so supervisors are reused. */
export class SupervisorPool {
  private idle: Supervisor[] = [];
  private readonly timer = setTimeout(() => this.empty(), IDLE_MS).unref();

  constructor(private readonly liveness: Liveness) {}

  take(sandbox: string[] = []): Supervisor {
    const at = this.idle.findLastIndex(
      (next) => next.state === 'ready' && next.sandbox.join('\0') === sandbox.join('\0'),
    );
    return at < 0 ? new Supervisor(this.liveness, sandbox) : (this.idle.splice(at, 1)[0] as Supervisor);
  }

  /** Takes back a supervisor whose spool nobody needs any more. */
  giveBack(supervisor: Supervisor): void {
    if (supervisor.state !== 'ready' || supervisor.isSpent || this.idle.length >= MAX_IDLE) {
      supervisor.retire();
      return;
    }
    this.idle.push(supervisor);
    this.timer.refresh();
  }

  empty(): void {
    for (const supervisor of this.idle.splice(0)) supervisor.retire();
  }
}
