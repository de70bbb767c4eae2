import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { messageOf, QanatError } from '../../../common/errors.ts';
import { codeOf } from '../../../system/files.ts';
import { type Bounds, hiddenFromUntrusted, isInProject, namesTo } from '../../sandbox/bounds.ts';
import { isWithin, realPath } from '../../sandbox/paths.ts';
import { isGuarded } from '../../sandbox/protected-paths.ts';

export const pathArgument = z
  .string()
  .min(1)
  .refine((path) => !path.includes('\0'), 'a path cannot hold a NUL character')
  .describe('Relative to the working folder');

const REASONS: Record<string, string> = {
  ENOENT: 'it does not exist',
  ENOTDIR: 'a file is where a folder should be',
  EEXIST: 'a file is where a folder should be',
  EISDIR: 'it is a folder',
  EACCES: 'permission denied',
  ELOOP: 'its symlinks form a loop',
  ENAMETOOLONG: 'its name is too long',
};

/** Gives a test for the resolved paths that a tool may read. */
export function visibleWithin(bounds: Bounds): (path: string) => boolean {
  const isHidden = bounds.untrusted ? hiddenFromUntrusted(bounds) : () => false;
  return (path) => isInProject(path, bounds) && !namesTo(path, bounds).includes('.qanat') && !isHidden(path);
}

/**
 * Resolves a path, refuses it if it is out of bounds, and hands it to `use`. To `delete` a symlink is to delete the link.
 * Errors of the file system are put in words, about the path as it was given.
 */
export function withPath<T>(
  given: string,
  bounds: Bounds,
  action: 'read' | 'write' | 'delete',
  use: (path: string) => T,
): T {
  const refuse = (why: string) => new QanatError('denied', `Cannot ${action} ${given}: ${why}.`);
  const untrusted = 'a model, or a definition sent over MCP,';
  try {
    const named = resolve(bounds.cwd, given);
    const path = action === 'delete' ? join(realPath(dirname(named)), basename(named)) : realPath(named);
    if (!visibleWithin({ ...bounds, untrusted: false })(path))
      throw refuse('file tools stay in the project and run.dir, with symlinks resolved, and out of .qanat/');
    if (bounds.untrusted && [named, path].some(hiddenFromUntrusted(bounds)))
      throw refuse(`${untrusted} may not touch .env* or other files that hold keys`);
    if (bounds.runDirOnly && action !== 'read' && !isWithin(bounds.runDir, path))
      throw refuse(
        'a definition sent over MCP may write only in run.dir, unless the server was started as `qanat mcp --allow-writes`',
      );
    if (bounds.untrusted && action !== 'read' && isGuarded(path, bounds))
      throw refuse(`${untrusted} may not change qanat.yaml, pipelines/, .git/, git's hooks or an MCP server's program`);
    return use(path);
  } catch (cause) {
    if (cause instanceof QanatError) throw cause;
    const reason = REASONS[codeOf(cause) ?? ''] ?? messageOf(cause);
    throw new QanatError('tool', `Cannot ${action} ${given}: ${reason}.`, {}, { cause });
  }
}
