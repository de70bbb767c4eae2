import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { messageOf, QanatError } from '../../../common/errors.ts';
import { codeOf } from '../../../system/files.ts';
import { type Bounds, hiddenFromUntrusted, isInProject, mayWrite, namesTo } from '../../sandbox/bounds.ts';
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

type Action = 'read' | 'write' | 'delete';

/** Throws `denied` if a path is out of bounds. `paths` has the resolved one, and then any other name for it. */
export function checkAccess(given: string, paths: [string, ...string[]], bounds: Bounds, action: Action): void {
  const [path] = paths;
  const refuse = (why: string) => new QanatError('denied', `Cannot ${action} ${given}: ${why}.`);
  const untrusted = 'a model, or a definition sent over MCP,';
  if (!visibleWithin({ ...bounds, untrusted: false })(path))
    throw refuse('file tools stay in the project and run.dir, with symlinks resolved, and out of .qanat/');
  if (bounds.untrusted && paths.some(hiddenFromUntrusted(bounds)))
    throw refuse(`${untrusted} may not touch .env* or other files that hold keys`);
  if (action === 'read') return;
  if (bounds.runDirOnly && !isWithin(bounds.runDir, path))
    throw refuse(
      'a definition sent over MCP may write only in run.dir, unless the server was started as `qanat mcp --allow-writes`',
    );
  if (!mayWrite(path, bounds)) throw refuse('an isolated step may write only in its worktree and in run.dir');
  if (bounds.untrusted && isGuarded(path, bounds))
    throw refuse(`${untrusted} may not change qanat.yaml, pipelines/, .git/, git's hooks or an MCP server's program`);
}

/**
 * Resolves a path, refuses it if it is out of bounds, and hands it to `use`. To `delete` a symlink is to delete the link.
 * Errors of the file system are put in words, about the path as it was given.
 */
export function withPath<T>(given: string, bounds: Bounds, action: Action, use: (path: string) => T): T {
  try {
    const named = resolve(bounds.cwd, given);
    const path = action === 'delete' ? join(realPath(dirname(named)), basename(named)) : realPath(named);
    checkAccess(given, [path, named], bounds, action);
    return use(path);
  } catch (cause) {
    if (cause instanceof QanatError) throw cause;
    const reason = REASONS[codeOf(cause) ?? ''] ?? messageOf(cause);
    throw new QanatError('tool', `Cannot ${action} ${given}: ${reason}.`, {}, { cause });
  }
}
