/**
 * Tells whether a worker or a supervisor is alive, without trusting a pid. Each has a folder with a FIFO that it keeps
 * open: the kernel closes it when the process dies, and not when it is merely paused. A FIFO says nothing to another
 * machine, so a worker also touches its folder every second.
 */
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { ignoreErrno } from '../../system/files.ts';
import { sha256 } from '../../system/hash.ts';
import { AwakeClock } from './clock.ts';

const BEAT_MS = 1000;
const STALE_MS = 15_000;

export const processesFolder = (stateDir: string): string => join(stateDir, 'processes');

/** A worker's id is `<boot>-<pid namespace>-<random>`. A supervisor's is its worker's, a dot, and its own part. */
export class Liveness {
  readonly id = `${machine()}-${randomBytes(6).toString('hex')}`;
  readonly clock = new AwakeClock();
  readonly folder: string;
  private readonly fifo: number;
  private readonly beat: NodeJS.Timeout;

  constructor(stateDir: string) {
    this.folder = processesFolder(stateDir);
    const own = this.dirOf(this.id);
    fs.mkdirSync(own, { recursive: true });
    execFileSync('mkfifo', [join(own, 'alive')]);
    this.fifo = fs.openSync(join(own, 'alive'), fs.constants.O_RDWR);
    this.beat = setInterval(() => {
      const now = new Date(this.clock.tick());
      fs.utimes(own, now, now, () => {});
    }, BEAT_MS).unref();
  }

  dirOf(id: string): string {
    return join(this.folder, id);
  }

  isAlive(id: string): boolean {
    if (!this.sharesBoot(id)) return !this.isSilent(id);
    const flags = fs.constants.O_WRONLY | fs.constants.O_NONBLOCK;
    const fifo = ignoreErrno(['ENXIO', 'ENOENT'], () => fs.openSync(join(this.dirOf(id), 'alive'), flags));
    if (fifo !== undefined) fs.closeSync(fifo);
    return fifo !== undefined;
  }

  /** The worker, or the supervisor's worker, has not touched its folder for a while: it is dead, paused or cut off. */
  isSilent(id: string, staleMs = STALE_MS): boolean {
    const touched = fs.statSync(this.dirOf(workerOf(id)), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return this.clock.since(touched) > staleMs;
  }

  /** If not, files that it wrote without a sync may have been lost. */
  sharesBoot(id: string): boolean {
    return id.split('-')[0] === this.id.split('-')[0];
  }

  /** Its pids mean the same here. */
  sharesPids(id: string): boolean {
    return id.startsWith(this.id.slice(0, this.id.lastIndexOf('-') + 1));
  }

  close(): void {
    clearInterval(this.beat);
    fs.closeSync(this.fifo);
    fs.rmSync(this.dirOf(this.id), { recursive: true, force: true });
  }
}

export function workerOf(id: string): string {
  return id.split('.')[0] as string;
}

function machine(): string {
  const [boot, pids] =
    process.platform === 'linux'
      ? [fs.readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'), fs.readlinkSync('/proc/self/ns/pid')]
      : [execFileSync('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid'], { encoding: 'utf8' }), ''];
  return `${sha256(boot).slice(0, 10)}-${sha256(pids).slice(0, 6)}`;
}
