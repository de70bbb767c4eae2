/** Which program runs the text of a command. */
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import { createFileOnce } from '../../system/files.ts';
import { sha256 } from '../../system/hash.ts';
import type { Bounds } from '../sandbox/bounds.ts';
import { scriptsFolder } from '../sandbox/folders.ts';

const STRICT = ['-eo', 'pipefail'];
const STRICT_BASH = ['bash', '--norc', ...STRICT];

export function shellArgv(script: string, strict = false): string[] {
  return [...(strict ? STRICT_BASH : ['/bin/sh']), '-c', '--', script];
}

/**
 * A script that starts with `#!` goes into a file, which that line's program is given, so stdin stays free for data.
 * `strict` means the same for a shell that it names as for any command. Another language has its own rules for errors.
 */
export function scriptArgv(script: string, bounds: Bounds, strict = false): string[] {
  const line = /^#!(.*)/.exec(script)?.[1]?.trim();
  if (line === undefined) return shellArgv(script, strict);
  if (line === '') throw new QanatError('shell', 'The command starts with #!, but that line names no program.');
  // Linux would pass all the words as one and macOS each by itself. What follows -S is for `env` to split.
  const words = /^(\S*\benv)\s+(-S.*)/.exec(line)?.slice(1) ?? line.split(/\s+/);
  const program = basename(/^(?:\S*\benv\s+(?:-S\s*)?(?:\w+=\S*\s+)*)?(\S+)/.exec(line)?.[1] ?? '');

  const file = join(scriptsFolder(bounds), sha256(script).slice(0, 16));
  if (!existsSync(file)) createFileOnce(file, script);
  const options = words.filter((word) => /^-[a-z]+$/.test(word));
  if (strict && /^(sh|dash)$/.test(program)) return [...STRICT_BASH, ...options, file];
  return [...words, ...(strict && /^(bash|zsh|ksh)$/.test(program) ? STRICT : []), file];
}
