import { existsSync, lstatSync, readlinkSync, statSync } from 'node:fs';
import { type Bounds, envFiles, homeFolder, stateFolder } from './bounds.ts';
import { programFolders, writableFolders } from './environment.ts';
import type { Folders } from './folders.ts';
import { guardProject, type Mounts } from './guards.ts';
import { withPlaceholders } from './mount-placeholders.ts';
import { foldersBetween, isWithin, realPath } from './paths.ts';

/** Where the sandbox's own folders are seen from inside. None is in the project, where `find` would walk into it. */
export const SEEN_AT = { temp: '/tmp', cache: '/var/cache', home: '/var/sandbox' };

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

function cover(mounts: Mounts, path: string, folders: Folders): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  // An empty file hides nothing, and may be a placeholder that is gone by the time of the mount.
  if (stats && (stats.isDirectory() || stats.size > 0))
    mounts.set(realPath(path), ['--ro-bind', stats.isDirectory() ? folders.empty : folders.notice]);
}

function commonMounts({ root, runDir }: Bounds, folders: Folders): Mounts {
  return new Map([
    ['/dev', ['--dev']],
    ['/proc', ['--proc']],
    [SEEN_AT.temp, ['--bind', folders.temp]],
    [root, ['--bind', root]],
    [stateFolder(root), ['--ro-bind', folders.state]],
    [runDir, ['--bind', runDir]],
  ]);
}

/** The entries of the machine's /tmp that lead to these paths. They have to be put back into the run's own. */
function waysThroughTemp(paths: string[]): string[] {
  return [...new Set(paths.flatMap((path) => foldersBetween(SEEN_AT.temp, path).slice(0, 1)))];
}

/** A folder is mounted before anything in it. */
function toArguments(mounts: Mounts, cwd: string): string[] {
  const ordered = [...mounts].sort(([a], [b]) => a.length - b.length);
  return ['--unshare-pid', '--cap-drop', 'ALL', '--chdir', cwd, ...ordered.flatMap(([path, how]) => [...how, path])];
}

/** The machine as it is, but read-only. Nothing is tied to the parent, so a child in the background lives on. */
export function wrapTrusted(program: string, argv: string[], bounds: Bounds, folders: Folders): string[] {
  const writable = writableFolders(bounds).filter((path) => existsSync(path));
  const programs = programFolders(bounds, (path) => isWithin(SEEN_AT.temp, path));
  const mounts: Mounts = new Map([['/', ['--ro-bind', '/']]]);
  mounts.set(SEEN_AT.cache, ['--bind', folders.cache]);
  const home = homeFolder(bounds.settings);
  const shown = [bounds.root, ...programs, ...(home.startsWith(`${SEEN_AT.temp}/`) ? [home] : [])];
  for (const path of shown.map((path) => waysThroughTemp([path])[0] ?? path))
    if (!writable.some((folder) => isWithin(folder, path))) mounts.set(path, ['--ro-bind-try', path]);
  for (const [path, how] of commonMounts(bounds, folders)) mounts.set(path, how);
  for (const path of writable) mounts.set(path, ['--bind', path]);
  for (const path of envFiles(bounds)) cover(mounts, path, folders);
  const network = bounds.settings.config.shell.network ? [] : ['--unshare-net'];
  return [program, ...network, ...toArguments(mounts, bounds.cwd), '--', ...argv];
}

/** An empty machine, into which only the system's folders, the programs on PATH and the project are brought. */
export async function wrapUntrusted(
  program: string,
  argv: string[],
  bounds: Bounds,
  folders: Folders,
): Promise<string[]> {
  const guards = await guardProject(bounds, folders);
  const home = realPath(homeFolder(bounds.settings));
  const isSystem = (path: string) => SYSTEM.some((folder) => isWithin(folder, path));
  const homeIsSystem = isSystem(home) && !isWithin(bounds.root, home);
  const programs = programFolders(bounds, (path) => !isSystem(path) || (homeIsSystem && isWithin(home, path)));
  // The operator's commands mount these in the same /tmp. Covered here, none can be replaced by a symlink.
  const theirs = [home, ...writableFolders(bounds)].filter((path) => !isWithin(bounds.root, path));
  const ways = waysThroughTemp([bounds.root, ...programs, ...theirs.map((path) => `${path}/-`)]);
  const emptied = [...ways, ...(homeIsSystem ? [home] : [])];

  const mounts: Mounts = new Map([[SEEN_AT.home, ['--bind', folders.home]]]);
  for (const path of SYSTEM) {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats) mounts.set(path, stats.isSymbolicLink() ? ['--symlink', readlinkSync(path)] : ['--ro-bind', path]);
  }
  for (const path of programs) mounts.set(path, ['--ro-bind', path]);
  for (const path of emptied) mounts.set(path, ['--tmpfs']);
  if (process.getuid?.() === 0) for (const path of SYSTEM_KEYS) cover(mounts, path, folders);
  for (const path of envFiles(bounds).filter(isSystem)) cover(mounts, path, folders);
  for (const [path, how] of [...commonMounts(bounds, folders), ...guards.mounts]) mounts.set(path, how);

  const expected = [...guards.expected.values()].map((identity) => `${identity} `).join('');
  return withPlaceholders(bounds.root, guards.guarded, [
    program,
    ...['--unshare-net', '--unshare-ipc', '--die-with-parent', '--as-pid-1'],
    ...toArguments(mounts, bounds.cwd),
    ...[...emptied, '/'].flatMap((path) => ['--remount-ro', path]),
    ...['--', '/bin/sh', '-c', FIRST_PROCESS, 'qanat-sandbox', expected, String(guards.expected.size)],
    ...guards.expected.keys(),
    ...argv,
  ]);
}
