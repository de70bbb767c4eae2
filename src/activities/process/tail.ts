/** What running commands have written last, for a terminal on the same workspace. */
import { closeSync, fstatSync, openSync, readdirSync, readFileSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { ignoreErrno } from '../../system/files.ts';
import { processesFolder } from './liveness.ts';
import type { Runner } from './spool.ts';

export const RUNNING_FILE = 'running';
export type Running = Pick<Runner, 'stdout' | 'stderr'> & { run: string; step: string };

const TAIL_BYTES = 1024;

/** By step. A spool is not masked, so a command that was handed a secret is never marked as running. */
export function lastLines(stateDir: string, runId: string): Map<string, string> {
  const folder = processesFolder(stateDir);
  const lines = new Map<string, string>();
  for (const id of ignoreErrno(['ENOENT'], () => readdirSync(folder)) ?? []) {
    // A command may end, and its folder go, at any moment.
    ignoreErrno(['ENOENT'], () => {
      const running: Partial<Running> = JSON.parse(readFileSync(join(folder, id, RUNNING_FILE), 'utf8') || '{}');
      if (running.run !== runId) return;
      const tails = (['stdout', 'stderr'] as const)
        .map((name) => tailOf(join(folder, id, name), running[name]))
        .filter(({ line }) => line);
      const [latest] = tails.sort((a, b) => b.written - a.written);
      if (latest !== undefined) lines.set(running.step as string, latest.line);
    });
  }
  return lines;
}

function tailOf(path: string, start = 0): { line: string; written: number } {
  const file = openSync(path, 'r');
  const { size, mtimeMs } = fstatSync(file);
  const buffer = Buffer.alloc(TAIL_BYTES);
  const length = readSync(file, buffer, 0, TAIL_BYTES, Math.max(start, size - TAIL_BYTES));
  closeSync(file);
  const text = buffer.toString('utf8', 0, length).replace(/qanat-end-.*/s, '');
  return {
    line:
      text
        .trimEnd()
        .split(/[\r\n]/)
        .at(-1) ?? '',
    written: mtimeMs,
  };
}
