/**
 * Only a mount can stop a path from being created, and a mount needs something to cover. So a guarded path that is
 * missing gets a harmless placeholder for as long as any untrusted command runs. Removing one would lift the mount in every
 * sandbox, so each holds a shared lock, which the kernel frees however the command ends.
 *
 * The scripts run outside the sandbox: `command -p` keeps them from any program that was put on PATH from inside.
 */
import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { type Guarded, stateFolder } from './bounds.ts';

/** Both the lock and the list of the placeholders that exist. */
const listFile = (root: string) => join(stateFolder(root), 'placeholders');

const PLACE = `
exec 9>>"$1" && command -p flock -s 9 || exit 126
shift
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
"$@" 9>&-
exit $?`;

/** A placeholder that someone has filled in the meantime is theirs, and stays. */
const CLEAR = `
exec 9>>"$1" && flock -xn 9 || exit 0
xargs -0 sh -c 'for path; do
  if [ -d "$path" ]; then rmdir "$path"; elif [ ! -s "$path" ] || [ "$(cat "$path")" = . ]; then rm -f "$path"; fi
done' sh <"$1"
true >"$1"`;

/** Wraps a sandbox's command line so that every guarded path exists while it runs. */
export function withPlaceholders(root: string, guarded: Guarded[], argv: string[]): string[] {
  const wanted = guarded.flatMap(({ path, placeholder }) => (placeholder ? [placeholder, path] : []));
  return ['/bin/sh', '-c', PLACE, 'qanat-sandbox', listFile(root), ...wanted, '--', ...argv];
}

/** Removes the placeholders, unless an untrusted command still runs. The last one to end does it then. */
export async function clearPlaceholders(root: string): Promise<void> {
  if (!statSync(listFile(root), { throwIfNoEntry: false })?.size) return;
  await promisify(execFile)('/bin/sh', ['-c', CLEAR, 'sandbox', listFile(root)], { env: { PATH: '/usr/bin:/bin' } });
}
