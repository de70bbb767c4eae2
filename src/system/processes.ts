import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoreErrno } from './files.ts';

/** Identifies a process. The start time tells it from a later process with the same pid. */
export interface ProcessMark {
  pid: number;
  started: string;
}

export function markOf(pid: number): ProcessMark {
  return { pid, started: startOf(pid) ?? '' };
}

/** False for a zombie, and for another process that has been given the same pid. */
export function isRunning({ pid, started }: ProcessMark): boolean {
  const now = startOf(pid);
  return now !== undefined && now === started;
}

/** Asks a process to end, kills it after `graceMs`, and waits until it is gone. */
export async function endProcess(target: ProcessMark, graceMs: number): Promise<void> {
  const deadline = Date.now() + graceMs;
  if (graceMs > 0) for (const name of ['SIGTERM', 'SIGCONT'] as const) signal(target, name);
  while (isRunning(target)) {
    if (Date.now() >= deadline) signal(target, 'SIGKILL');
    await sleep(20);
  }
}

function signal(target: ProcessMark, name: NodeJS.Signals): void {
  if (isRunning(target)) ignoreErrno(['ESRCH'], () => process.kill(target.pid, name));
}

function startOf(pid: number): string | undefined {
  try {
    return process.platform === 'linux' ? startFromProc(pid) : startFromPs(pid);
  } catch {
    return undefined;
  }
}

function startFromProc(pid: number): string | undefined {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, threads, ticksSinceBoot] = [fields[0], fields[17], fields[19]];
  // Until its last thread is gone, a killed process still holds its ports and its database.
  if (state === 'Z' && Number(threads) <= 1) return undefined;
  return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}+${ticksSinceBoot}`;
}

function startFromPs(pid: number): string | undefined {
  const options = { encoding: 'utf8', env: { LC_ALL: 'C', TZ: 'UTC' } } as const;
  const line = execFileSync('/bin/ps', ['-o', 'state=', '-o', 'lstart=', '-p', String(pid)], options).trim();
  return line.startsWith('Z') ? undefined : line.replace(/^\S+\s+/, '');
}
