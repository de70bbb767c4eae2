/**
 * Only a mount can stop a path from being created, and a mount needs something to cover. So a guarded path that is
 * missing gets a harmless placeholder for as long as any untrusted command runs. Removing one would lift the mount in every
 * sandbox, so each holds a shared lock, which the kernel frees however the command ends.
 *
 * For the same time, the hidden files that git tracks are marked `skip-worktree`, so that git inside the sandbox takes
 * them for unchanged.
 *
 * The scripts run outside the sandbox: `command -p` keeps them from any program that was put on PATH from inside.
 */
import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { stateFolder } from './bounds.ts';
import { emptyFolder } from './folders.ts';
import type { Guards } from './guards.ts';

/** Both the lock and the list of the placeholders that exist. */
const listFile = (root: string) => join(stateFolder(root), 'placeholders');

/**
 * Sets or clears the mark of the files that are listed on stdin. Git gets an empty work tree and no hooks, so that it runs
 * nothing of the project's. Another git may hold the index for a moment.
 */
const MARK = `
list=$1 root=$2 empty=$3
shift 3
index() {
  command -p git -C "$empty" --git-dir="$root/.git" --work-tree=. --literal-pathspecs -c core.fsmonitor=false -c core.hooksPath=/dev/null "$@"
}
mark() {
  for try in 1 2 3 4 5 6 7 8 9 10; do
    index update-index -z "$1" --stdin <"$2" 2>/dev/null && return
    command -p sleep 0.3
  done
  return 1
}`;

const PLACE = `${MARK}
exec 9>>"$list" && command -p flock -s 9 || exit 126
while [ "$1" != -- ]; do
  if [ ! -e "$2" ] && [ ! -L "$2" ]; then
    printf '%s\\0' "$2" >&9
    case $1 in
      folder) command -p mkdir -p "$2" ;;
      empty) true >>"$2" ;;
      dot) (set -C; echo . >"$2") 2>/dev/null ;;
    esac
  fi
  shift 2
done
shift
hidden=$1
shift
if [ -n "$hidden" ]; then (
  command -p flock 8
  set -f
  IFS='
'
  index ls-files -zt -- $hidden 2>/dev/null | command -p sed -zn 's/^H //p' >"$list.new"
  [ -s "$list.new" ] || exit 0
  command -p cat "$list.new" >&8
  mark --skip-worktree "$list.new"
) 8>>"$list.marked" || { echo "$0: git's index is locked. If no git is running, remove .git/index.lock." >&2; exit 126; }
fi
"$@" 9>&-
exit $?`;

/** A placeholder that someone has filled in the meantime is theirs, and stays. */
const CLEAR = `${MARK}
exec 9>>"$list" && flock -xn 9 || exit 0
xargs -0 sh -c 'for path; do
  if [ -d "$path" ]; then rmdir "$path"; elif [ ! -s "$path" ] || [ "$(cat "$path")" = . ]; then rm -f "$path"; fi
done' sh <"$list"
true >"$list"
[ -s "$list.marked" ] || exit 0
index ls-files -z | grep -zFxe "$(tr '\\0' '\\n' <"$list.marked")" >"$list.new"
mark --no-skip-worktree "$list.new" && true >"$list.marked"
exit 0`;

const shellArguments = (script: string, root: string) => [
  '-c',
  script,
  'qanat-sandbox',
  listFile(root),
  root,
  emptyFolder(root),
];

/** Wraps a sandbox's command line so that every guarded path exists, and every hidden one is marked, while it runs. */
export function withPlaceholders(root: string, { guarded, hiddenFromGit }: Guards, argv: string[]): string[] {
  const wanted = guarded.flatMap(({ path, placeholder }) => (placeholder ? [placeholder, path] : []));
  const hidden = hiddenFromGit.map((path) => relative(root, path));
  return ['/bin/sh', ...shellArguments(PLACE, root), ...wanted, '--', hidden.join('\n'), ...argv];
}

/** Removes the placeholders and the marks, unless an untrusted command still runs. The last one to end does it then. */
export async function clearPlaceholders(root: string): Promise<void> {
  if (![listFile(root), `${listFile(root)}.marked`].some((file) => statSync(file, { throwIfNoEntry: false })?.size))
    return;
  await promisify(execFile)('/bin/sh', shellArguments(CLEAR, root), { env: { PATH: '/usr/bin:/bin' } });
}
