/**
 * How any worker, without a lock, stops a supervisor from starting a command. It uses three files in the supervisor's
 * folder:
 *
 *   started   the supervisor adds a byte before each command,
 *   open      and then runs the command only if this file is still there;
 *   refused   otherwise it makes this one, and exits.
 *
 * A worker removes `open`, and then counts the bytes. So either it sees the command's byte, or the command never runs.
 */
import * as fs from 'node:fs';
import { ignoreErrno } from '../../system/files.ts';

/** The supervisor that is given a command, and where in its spool the output begins. */
export interface Runner {
  id: string;
  pid: number;
  /** The pids of the two processes that copy output into the spool. */
  copiers?: number[];
  /** 1 for the supervisor's first command, and so on. Format 1 had none, and named a runner only once it had started. */
  number?: number;
  timeoutMs: number;
  stdout: number;
  stderr: number;
}

const startsIn = (dir: string) => fs.statSync(`${dir}/started`, { throwIfNoEntry: false });

/** False only if the folder proves that it has not. */
export function mayHaveStarted(dir: string, { number }: Runner): boolean {
  const count = startsIn(dir)?.size;
  if (number === undefined || count === undefined) return true;
  return count > number || (count === number && !fs.existsSync(`${dir}/refused`));
}

/** After this the supervisor starts no command. Gives the number of the last one that it may have started. */
export function closeSupervisor(dir: string): number | undefined {
  ignoreErrno(['ENOENT'], () => fs.unlinkSync(`${dir}/open`));
  return startsIn(dir)?.size;
}

/** When the supervisor's latest command started, or 0. */
export function startTime(dir: string): number {
  return startsIn(dir)?.mtimeMs ?? 0;
}

/** Moves the start past a time in which the machine slept, for workers that start later and cannot know of it. */
export function setStartTime(dir: string, time: number): void {
  ignoreErrno(['ENOENT', 'EPERM'], () => fs.utimesSync(`${dir}/started`, time / 1000, time / 1000));
}
