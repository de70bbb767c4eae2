import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ProcessMark } from '../project/server-record.ts';

/** False of a zombie, and of another process that has been given the same pid. */
export function isRunning({ pid, mark }: ProcessMark): boolean {
  try {
    const command =
      process.platform === 'linux'
        ? readFileSync(`/proc/${pid}/cmdline`, 'utf8')
        : execFileSync('ps', ['-ww', '-o', 'command=', '-p', String(pid)], { encoding: 'utf8' });
    return command.includes(mark);
  } catch {
    return false;
  }
}

/** Asks a process to end, kills it after `graceMs`, and waits until it is gone. */
export async function endProcess(target: ProcessMark, graceMs: number): Promise<void> {
  const deadline = Date.now() + graceMs;
  signal(target, 'SIGTERM');
  while (isRunning(target)) {
    if (Date.now() >= deadline) signal(target, 'SIGKILL');
    await sleep(20);
  }
}

function signal(target: ProcessMark, name: NodeJS.Signals): void {
  try {
    if (isRunning(target)) process.kill(target.pid, name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}
