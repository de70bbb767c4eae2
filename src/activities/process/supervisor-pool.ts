import type { Liveness } from './liveness.ts';
import { Supervisor } from './supervisor.ts';

const MAX_IDLE = 64;
const IDLE_MS = 30_000;

/** Idle supervisors. Starting a process from a worker costs more than most commands do, so supervisors are reused. */
export class SupervisorPool {
  private idle: Supervisor[] = [];
  private readonly timer = setTimeout(() => this.empty(), IDLE_MS).unref();

  constructor(private readonly liveness: Liveness) {}

  take(): Supervisor {
    for (let next = this.idle.pop(); next !== undefined; next = this.idle.pop()) {
      if (next.state === 'ready') return next;
      next.retire();
    }
    return new Supervisor(this.liveness);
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
