/**
 * The worker's own git. It runs outside the sandbox, on files that untrusted code may have written. So it has a git
 * folder that no command can write to, and reads no other settings: it has no hook, filter or monitor to run. It also
 * converts nothing, so a worktree and a diff hold the bytes that are on the disk.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { QanatError } from '../../common/errors.ts';
import { codeOf } from '../../system/files.ts';
import { type Bounds, homeFolder } from '../sandbox/bounds.ts';
import { pathOutside } from '../sandbox/paths.ts';

/** Gives git's stdout. In `input` and in the result each character is one byte, since a file's name may be any bytes. */
export type Git = (args: string[], input?: string) => Promise<string>;

type Project = Pick<Bounds, 'root' | 'settings'>;

const NO_SETTINGS = { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1', GIT_ATTR_NOSYSTEM: '1' };
const NO_CONVERSION = '* -text -filter -ident !eol !working-tree-encoding !diff\n';
const AUTHOR = ['-c', 'user.name=Qanat', '-c', 'user.email=qanat@localhost'];

export const toBytes = (text: string): string => Buffer.from(text).toString('latin1');
export const toText = (bytes: string): string => Buffer.from(bytes, 'latin1').toString();
/** The entries of what git prints with `-z`. */
export const entriesOf = (output: string): string[] => output.split('\0').slice(0, -1);
export const asInput = (entries: string[]): string => entries.map((entry) => `${entry}\0`).join('');

function gitIn(cwd: string, { root, settings }: Project, options: string[], variables: NodeJS.ProcessEnv): Git {
  const env = { PATH: pathOutside(root, settings.env.PATH), ...variables };
  return async (args, input = '') => {
    const child = spawn('git', [...options, ...args], { cwd, env });
    // A git that fails may not read its input.
    child.stdin.on('error', () => {}).end(input, 'latin1');
    const [[code], stdout, stderr] = await Promise.all([
      once(child, 'close'),
      buffer(child.stdout),
      buffer(child.stderr),
    ]).catch((error: unknown) => {
      throw codeOf(error) === 'ENOENT' ? new QanatError('setup', 'This step needs git, which is not on PATH.') : error;
    });
    if (code !== 0) throw new Error(stderr.toString().trim() || `git exited with code ${code}`);
    return stdout.toString('latin1');
  };
}

/** With the project's repository and the user's settings. It is only for asking, and never looks at a file's content. */
export function projectGit(project: Project): Git {
  const { XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = project.settings.env;
  const variables = { HOME: homeFolder(project.settings), XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL };
  return gitIn(project.root, project, ['-c', 'safe.directory=*', '-c', 'core.fsmonitor=false'], variables);
}

export function privateGit(gitDir: string, workTree: string, project: Project): Git {
  return gitIn(workTree, project, AUTHOR, { ...NO_SETTINGS, GIT_DIR: gitDir, GIT_WORK_TREE: workTree });
}

/** Makes a git folder, with these files in it. */
export async function initGit(gitDir: string, format: string, files: Record<string, string>, project: Project) {
  mkdirSync(gitDir, { recursive: true });
  const git = gitIn(dirname(gitDir), project, [], { ...NO_SETTINGS, GIT_DIR: gitDir });
  await git(['init', '--quiet', '--template=', `--object-format=${format}`]);
  mkdirSync(join(gitDir, 'info'));
  for (const [name, text] of Object.entries({ 'info/attributes': NO_CONVERSION, ...files }))
    writeFileSync(join(gitDir, name), text);
}
