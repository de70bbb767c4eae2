/** Reads the files that a definition names with `!file` or `@file`. */
import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { type Include, Source } from '../../dsl/load/source.ts';
import { readTextFile } from '../../system/files.ts';

/** What is included goes into the run's history, so it must not be a file of secrets. */
const PRIVATE = /^(\.env.*|\.qanat|\.git)$/i;

/**
 * @param definition its file, from the project's root.
 * @param sent the texts that came with the request. They win over the disk.
 */
export function includeFor(root: string, definition: string, sent: Record<string, string> = {}): Include {
  const folder = dirname(resolve(root, definition));
  return (given) => {
    const path = resolve(folder, given);
    const file = relative(root, path);
    return new Source(own(sent, file) ?? read(path, file, [root, folder]), file);
  };
}

function read(path: string, file: string, folders: string[]): string {
  if (!existsSync(path)) return readTextFile(path, file);
  const refuse = (why: string) => new QanatError('invalid', `Cannot read ${file}: ${why}.`);
  const real = realpathSync(path);
  const names = folders
    .filter((folder) => existsSync(folder))
    .map((folder) => relative(realpathSync(folder), real))
    .find((inner) => !isAbsolute(inner) && inner.split(sep)[0] !== '..')
    ?.split(sep);
  if (!names)
    throw refuse("an included file stays in the project and in the definition's folder, with symlinks resolved");
  if (names.some((name) => PRIVATE.test(name))) throw refuse('a definition cannot include .env*, .git/ or .qanat/');
  const stats = statSync(real);
  if (!stats.isFile()) throw refuse('it is not a regular file');
  if (stats.size > LIMITS.definitionBytes)
    throw refuse(`it is over the size limit of ${formatBytes(LIMITS.definitionBytes)}`);
  return readTextFile(real, file);
}
