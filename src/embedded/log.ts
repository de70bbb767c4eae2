import { copyFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from '../project/project.ts';

const LOG_BYTES = 5 * 1024 * 1024;

/** The daemon and the server both append to it. */
export const logFile = (project: Project): string => join(project.stateDir, 'embedded.log');

/** Writes a line in the worker's log format, without loading the worker's logger. */
export function log(msg: string): void {
  process.stderr.write(`${JSON.stringify({ level: 30, time: Date.now(), msg })}\n`);
}

/** Copies and truncates, since a rename would leave the server writing to the old file. */
export function rotateLog(project: Project): void {
  const file = logFile(project);
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) < LOG_BYTES) return;
  try {
    copyFileSync(file, `${file}.1`);
  } finally {
    truncateSync(file);
  }
}
