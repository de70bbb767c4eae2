import { statSync } from 'node:fs';
import { ignoreErrno } from '../../system/files.ts';
import type { Liveness } from './liveness.ts';
import { Supervisor } from './supervisor.ts';

const MAX_IDLE = 64;
const IDLE_MS = 30_000;

/** Idle supervisors. Starting a process or a sandbox costs more than most commands do, so supervisors are reused. */
export class SupervisorPool {
  /** The one that has been idle for longest comes first. */
  private readonly idle: Supervisor[] = [];
  private readonly timer = setTimeout(() => this.empty(), IDLE_MS).unref();

  constructor(private readonly liveness: Liveness) {}

  /** A supervisor that is ready, and runs under the command line `sandbox`. */
  async take(sandbox: string[] = []): Promise<Supervisor> {
    const view = viewOf(sandbox);
    for (;;) {
      const at = this.idle.findLastIndex((supervisor) => supervisor.view === view);
      if (at < 0) break;
      const [supervisor] = this.idle.splice(at, 1) as [Supervisor];
      if (supervisor.isUsable) return supervisor;
      supervisor.retire();
    }
    const supervisor = new Supervisor(this.liveness, view);
    await supervisor.launch(sandbox).catch((error) => {
      supervisor.retire();
      throw error;
    });
    return supervisor;
  }

  /** Takes back a supervisor whose folder nobody needs any more. */
  giveBack(supervisor: Supervisor): void {
    if (supervisor.state !== 'ready') supervisor.retire();
    else if (this.idle.push(supervisor) > MAX_IDLE) this.idle.shift()?.retire();
    this.timer.refresh();
  }

  empty(): void {
    for (const supervisor of this.idle.splice(0)) supervisor.retire();
  }
}

/**
 * A mount keeps showing the folder that it was made from, even after another has taken that folder's name. So two
 * sandboxes are the same only if each path that they bind is still the same file. An inode's number can be used again,
 * but not with the same time of birth. For the many read-only entries of `/`, its own time stands.
 */
function viewOf(sandbox: string[]): string {
  const paths = sandbox.filter((_, at) => sandbox[at - 1] === '--bind' || sandbox[at - 1] === '--ro-bind');
  const files = paths.map((path) => {
    const stats = ignoreErrno(['ENOTDIR', 'EACCES'], () => statSync(path, { throwIfNoEntry: false }));
    return stats && `${stats.dev}:${stats.ino}:${stats.birthtimeMs}`;
  });
  return [...sandbox, ...files, statSync('/').mtimeMs].join('\0');
}
