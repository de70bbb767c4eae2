import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoreErrno } from './files.ts';

const REMEMBER_START_MS = 5_000;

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
  return startOf(pid) === started;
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

/** Undefined if there is no such process. Failing to find that out is an error, and no proof of a death. */
function startOf(pid: number): string | undefined {
  if (process.platform !== 'linux') return rememberedStart(pid);
  return ignoreErrno(['ENOENT', 'ESRCH', 'EACCES', 'EPERM'], () => startFromProc(pid));
}

function startFromProc(pid: number): string | undefined {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, threads, ticksSinceBoot] = [fields[0], fields[17], fields[19]];
  // Until its last thread is gone, a killed process still holds its ports and its database.
  if (state === 'Z' && Number(threads) <= 1) return undefined;
  return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}+${ticksSinceBoot}`;
}

const starts = new Map<number, { started?: string; at: number }>();

/** Running `ps` blocks this process, so its answer is kept for a while. No pid is used again that quickly. */
function rememberedStart(pid: number): string | undefined {
  // A process of another user is none of Qanat's.
  if (!ignoreErrno(['ESRCH', 'EPERM'], () => process.kill(pid, 0))) return void starts.delete(pid);
  const known = starts.get(pid);
  if (known && Date.now() - known.at < REMEMBER_START_MS) return known.started;
  const options = { encoding: 'utf8', env: { LC_ALL: 'C', TZ: 'UTC' } } as const;
  const { error, signal, stdout } = spawnSync('/bin/ps', ['-o', 'state=', '-o', 'lstart=', '-p', String(pid)], options);
  if (error || signal) {
    if (known) return known.started;
    throw error ?? new Error(`/bin/ps was ended by ${signal}.`);
  }
  const started = /^[^Z\s]\S*\s+(.+)/.exec(stdout.trim())?.[1];
  starts.set(pid, { started, at: Date.now() });
  return started;
}

/** The name of this process's user. In a container the user may have only a number. */
export function userName(): string {
  try {
    return userInfo().username;
  } catch {
    return `uid ${process.getuid?.()}`;
  }
}
