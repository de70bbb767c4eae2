/** The two effects around an isolated step: one makes its worktree, and one finds what has changed in it. */
import { isUtf8 } from 'node:buffer';
import { join } from 'node:path';
import { messageOf, QanatError } from '../../common/errors.ts';
import type { WorktreeEffect } from '../../protocol/effects.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';
import type { Done } from '../effects/work.ts';
import { type Bounds, boundsOf, hiddenFromUntrusted, workRoot, worktreePath } from '../sandbox/bounds.ts';
import { isWithin } from '../sandbox/paths.ts';
import { createWorktree } from './create.ts';
import { entriesOf, type Git, privateGit, toText } from './git.ts';
import { gitDirOf } from './repository.ts';
import { scan } from './scan.ts';

/** The start of each file's part of a diff. No line of a file can look like it, since each has a sign before it. */
const FILE_START = /^(?<![^\n])(?=diff --git )/m;

async function create(bounds: Bounds, { effectId }: EffectContext): Promise<Done> {
  const id = effectId.slice(0, 12);
  await createWorktree(worktreePath(bounds, id), bounds);
  return { result: id };
}

async function findChanges(bounds: Bounds): Promise<Done> {
  const tree = workRoot(bounds);
  const git = privateGit(gitDirOf(tree), tree, bounds);
  const isHidden = hiddenFromUntrusted(bounds);
  await scan(git, tree, (name) => isHidden(join(tree, name)));
  const names = await git(['diff-index', '--cached', '-z', '--name-only', 'HEAD']);
  const files = entriesOf(names).map(toText);
  return { result: { diff: files.length > 0 ? await diffOf(git) : '', files } };
}

/** A value is UTF-8. So a file in another encoding is written as a binary one is, and keeps its bytes. */
async function diffOf(git: Git): Promise<string> {
  const args = ['diff-index', '--cached', '--patch', '--binary', '--find-renames', 'HEAD'];
  const isText = (bytes: string) => isUtf8(Buffer.from(bytes, 'latin1'));
  const diff = await git(args);
  if (isText(diff)) return toText(diff);
  const binary = (await git(['-c', 'diff.default.binary=true', ...args])).split(FILE_START);
  const parts = diff.split(FILE_START).map((part, index) => (isText(part) ? part : binary[index]));
  return toText(parts.join(''));
}

export const worktreePerformer: Performer<WorktreeEffect> = {
  input: ({ action }) => action,

  describe: ({ action }) => `${action} worktree`,

  // A second worktree would lack what the steps did in the first. So a retry makes one only if it is asked to.
  fields: ({ action }) => ({ access: action === 'create' ? 'write' : 'read' }),

  prepare(effect, context) {
    const bounds = boundsOf(effect, context, 'tool');
    if (isWithin(bounds.runDir, bounds.cwd))
      throw new QanatError('invalid', '`isolate` makes a worktree of the project, but the `cwd` here is in run.dir.');
    const run = () => (effect.action === 'create' ? create(bounds, context) : findChanges(bounds));
    const explain = (error: unknown) => {
      if (error instanceof QanatError) throw error;
      const what = effect.action === 'create' ? 'made' : 'compared with its start';
      throw new QanatError('setup', `The worktree could not be ${what}: ${messageOf(error)}`);
    };
    return { repeat: 'safe', run: () => run().catch(explain) };
  },

  checkResult() {},
};
