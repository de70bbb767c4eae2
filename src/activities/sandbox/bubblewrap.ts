/** The two sandboxes of Linux: one that all the operator's commands share, and one for each untrusted command. */

import { existsSync, lstatSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { memoise } from '../../common/memoise.ts';
import { CODING_AGENT_MARK } from '../../system/peers.ts';
import { supervisorFolders } from '../process/supervisor.ts';
import { type Bounds, envFiles, homeFolder, stateFolder, workRoot } from './bounds.ts';
import { programFolders, writableFolders } from './environment.ts';
import { besideRunDir, cacheFolder, scratchRoot, scriptsFolder, tempFolder, untrustedHome } from './folders.ts';
import { guardProject, hiding, type Mounts, UNREADABLE } from './guards.ts';
import { withPlaceholders } from './mount-placeholders.ts';
import { isWithin, realPath } from './paths.ts';

/** Where untrusted code sees its home folder. It is not in the project, where `find` would walk into it. */
export const UNTRUSTED_HOME = '/var/sandbox';
/** Where the links in the operator's view of .qanat/ lead. */
const LINKED = '/.qanat-sandbox';
/** The entries of .qanat/ that give a command the rights of the project's owner, or the data of other runs. */
const REFUSED = ['key', 'server', 'values', 'daemon'];

/** All that untrusted code sees of the machine. Sockets, other projects and people's files are elsewhere. */
const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/etc', '/opt', '/nix/store', '/sys'];
/** A worker that runs as root owns these, so dropping its capabilities does not close them. */
const SYSTEM_KEYS = ['/etc/shadow', '/etc/shadow-', '/etc/gshadow', '/etc/ssh', '/etc/ssl/private'];

/** The first process of untrusted code. When it ends, the kernel ends whatever the command left running. */
const FIRST_PROCESS = `
expected=$1 count=$2
shift 2
while [ "$count" -gt 0 ]; do
  expected=\${expected#"$(command -p stat -c %d:%i -- "$1") "} count=$((count - 1))
  shift
done
[ -z "$expected" ] || { echo "$0: the project changed while the sandbox was being set up" >&2; exit 126; }
"$@"
exit $?`;

/** The machine's own paths, read-only. */
function machineMounts(paths: string[]): Mounts {
  const mounts: Mounts = new Map();
  for (const path of paths) {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats) mounts.set(path, stats.isSymbolicLink() ? ['--symlink', readlinkSync(path)] : ['--ro-bind-try', path]);
  }
  return mounts;
}

/** Those of `/`, by the time at which that last changed. */
const topMounts = memoise(() =>
  machineMounts(
    readdirSync('/')
      .map((name) => `/${name}`)
      .filter((path) => path !== LINKED),
  ),
);

/** Covers .qanat/, but for the entries that make git leave it alone. */
function stateMounts(root: string): Mounts {
  const state = stateFolder(root);
  return new Map([[state, ['--tmpfs']], ...machineMounts([join(state, '.gitignore'), join(state, '.git')])]);
}

/** What an isolated step sees of the project: all of it read-only, but for its own worktree. */
function worktreeMounts(bounds: Bounds): Mounts {
  const { root, runDirOnly, worktrees = [] } = bounds;
  const open = runDirOnly ? [] : [workRoot(bounds)];
  return new Map([
    ...[root, ...worktrees.map(dirname)].map((path): [string, string[]] => [path, ['--ro-bind', path]]),
    ...open.map((path): [string, string[]] => [path, ['--bind', path]]),
  ]);
}

/** A folder is mounted before anything in it. A tmpfs ends read-only, since what is written to it would be lost. */
function toArguments(mounts: Mounts): string[] {
  const ordered = [...mounts].sort(([a], [b]) => a.length - b.length);
  const inMemory = ordered.flatMap(([path, [how]]) => (how === '--tmpfs' ? [path] : []));
  return [
    ...['--cap-drop', 'ALL'],
    ...ordered.flatMap(([path, how]) => [...how, path]),
    ...[...inMemory, '/'].flatMap((path) => ['--remount-ro', path]),
  ];
}

/**
 * The machine as it is, but read-only outside the project, /tmp and `shell.writable`. Nothing in it depends on the run,
 * unless its step is isolated.
 *
 * Commands such as `find .`, `tar` and `grep -r` walk into .qanat/. A folder that refused them would fail them all, and
 * the journal and the cache would fill their results. But they do not follow links, so those entries are links.
 */
export function operatorSandbox(program: string, bounds: Bounds): string[] {
  const { root, settings } = bounds;
  const state = stateFolder(root);
  const mounts = new Map(topMounts(String(statSync('/').mtimeMs)));
  const entries = [...mounts.keys()];
  const open = [root, realPath('/tmp'), ...writableFolders(bounds)].filter((path) => existsSync(path));
  const writable = open.flatMap((path) => (path === '/' ? entries.filter((entry) => entry === realPath(entry)) : path));
  const linked = [cacheFolder(root), ...supervisorFolders(state)];
  const scratch = scratchRoot(root);

  for (const path of [...writable, scratch]) mounts.set(path, ['--bind', path]);
  mounts.set('/dev', ['--dev-bind', '/dev']).set('/proc', ['--proc']);
  if (bounds.worktrees) for (const [path, how] of worktreeMounts(bounds)) mounts.set(path, how);
  for (const [path, how] of stateMounts(root)) mounts.set(path, how);
  for (const path of linked) {
    const target = join(LINKED, basename(path));
    mounts.set(target, ['--bind', path]).set(path, ['--symlink', target]);
  }
  mounts.set(join(LINKED, 'refused'), UNREADABLE);
  for (const name of REFUSED) mounts.set(join(state, name), ['--symlink', join(LINKED, 'refused')]);

  const network = settings.config.shell.network ? [] : ['--unshare-net'];
  return [program, ...network, ...toArguments(mounts), '--'];
}

/** The program and the state folder of a coding agent, and the file that names the machine's DNS servers. */
function agentMounts({ codingAgent, root }: Bounds): Mounts {
  if (codingAgent === undefined) return new Map();
  const { readable, writable } = codingAgent;
  // What is in the project is in sight already, and has its own guards.
  const isElsewhere = (path: string) => !isWithin(root, path) || writable.some((folder) => isWithin(folder, path));
  const seen = [realPath('/etc/resolv.conf'), ...readable].filter(isElsewhere);
  return new Map([
    ...writable.map((path): [string, string[]] => [path, ['--bind', path]]),
    ...seen.map((path): [string, string[]] => [path, ['--ro-bind-try', path]]),
  ]);
}

/** An empty machine, into which only the system's folders, the programs on PATH and the project are brought. */
export async function wrapUntrusted(program: string, argv: string[], bounds: Bounds): Promise<string[]> {
  const { root, runDir } = bounds;
  const guards = await guardProject(bounds);
  const home = realPath(homeFolder(bounds.settings));
  const isSystem = (path: string) => SYSTEM.some((folder) => isWithin(folder, path));
  const homeIsSystem = isSystem(home) && !isWithin(root, home);
  const programs = programFolders(bounds, (path) => !isSystem(path) || (homeIsSystem && isWithin(home, path)));
  // A mount point in its own /tmp could be replaced by a symlink, so the way to each is covered.
  const opened = agentMounts(bounds);
  const ways = [root, ...programs, ...opened.keys()].flatMap((path) => /^\/tmp\/[^/]+(?=\/)/.exec(path)?.[0] ?? []);

  const mounts = machineMounts(SYSTEM);
  for (const path of [...programs, scriptsFolder(bounds)]) mounts.set(path, ['--ro-bind', path]);
  for (const path of [...ways, ...(homeIsSystem ? [home] : [])]) mounts.set(path, ['--tmpfs']);
  for (const path of [...(process.getuid?.() === 0 ? SYSTEM_KEYS : []), ...envFiles(bounds).filter(isSystem)]) {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats) mounts.set(realPath(path), hiding(stats.isDirectory(), root));
  }
  mounts.set('/dev', ['--dev']).set('/proc', ['--proc']);
  mounts.set('/tmp', ['--bind', besideRunDir(bounds, 'sandbox/tmp')]);
  mounts.set(UNTRUSTED_HOME, ['--bind', untrustedHome(bounds)]);
  mounts.set(root, [bounds.runDirOnly ? '--ro-bind' : '--bind', root]);
  for (const path of [runDir, tempFolder(bounds)]) mounts.set(path, ['--bind', path]);
  if (bounds.worktrees) for (const [path, how] of worktreeMounts(bounds)) mounts.set(path, how);
  for (const [path, how] of [...stateMounts(root), ...guards.mounts, ...opened]) mounts.set(path, how);

  const expected = [...guards.expected.values()].map((identity) => `${identity} `).join('');
  return withPlaceholders(root, guards, [
    program,
    ...(bounds.codingAgent ? CODING_AGENT_MARK : ['--unshare-net']),
    ...['--unshare-pid', '--unshare-ipc', '--die-with-parent', '--as-pid-1', '--chdir', bounds.cwd],
    ...toArguments(mounts),
    ...['--', '/bin/sh', '-c', FIRST_PROCESS, 'qanat-sandbox', expected, String(guards.expected.size)],
    ...guards.expected.keys(),
    ...argv,
  ]);
}
