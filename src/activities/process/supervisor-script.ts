/**
 * What a supervisor's `sh` is told. It must work in dash and in the bash 3.2 of macOS.
 *
 * A command writes into FIFOs, on which `> /dev/stdout` works, and two long-lived `cat`s copy them into the spool. When
 * the command exits, the supervisor writes an end mark behind its output, closes the FIFOs and opens the other pair.
 * That succeeds once the `cat`s have seen the first pair end, so a supervisor whose command left a process holding its
 * output never reports ready, and no later command can get that process's output.
 */
import { QanatError } from '../../common/errors.ts';
import { LIMITS } from '../../common/limits.ts';
import type { Command } from '../effects/work.ts';
import { endMark } from './spool.ts';

/** A `cat` is told all the FIFOs it will ever read when it starts. */
export const MAX_COMMANDS = 1000;
/** The spool is emptied only when it has grown past this, because a truncation costs more than most commands. */
export const KEPT_BYTES = 256 * 1024;
/** In blocks of 512 bytes: a little over the limit, so that a reader sees that the limit was passed. */
const SPOOL_BLOCKS = (LIMITS.valueBytes + 2 * KEPT_BYTES) / 512;

/** A `cat` that has no room to write ends its supervisor too, or a worker would wait for that output for ever. */
const copier = (fifo: string, spool: string) =>
  `(trap '' USR1; ulimit -c 0; ulimit -f ${SPOOL_BLOCKS}; cat ${`${fifo}0 ${fifo}1 `.repeat(MAX_COMMANDS / 2 + 1)}; kill -s USR1 0) </dev/null >>${spool} 8>&- 9>&- &`;

/** Where sh is bash, a script cannot export these. */
const BASH_VARIABLE = /^(E?UID|PPID|SHELLOPTS|BASHOPTS)$/;
const LOCALE_VARIABLE = /^(LANG|LC_ALL|LC_CTYPE)$/;

const REDIRECTIONS = '<"$1" >&6 2>&7 6>&- 7>&- 8>&- 9>&-';

/**
 * Prints the pids of the supervisor and its copiers once it can take a command.
 *
 * - The FIFOs are held open while they are removed, or a `cat` that is waiting to open one would wait for ever.
 * - Each command gets its own process group. Without `setsid`, job control does that. It is on only while the command is
 *   forked: the copiers must stay in the supervisor's group, and `wait` must not return for a command that is paused.
 * - The first line of `run` is the supervisor's half of the protocol in runner.ts.
 */
export const prelude = (dir: string): string => `
cd ${quote(dir)} && mkfifo alive o0 o1 e0 e1 || exit
exec 8<>alive 9>>started 2>/dev/null
trap : PIPE
trap '[ -z "$child" ] || wait $child; exit' USR1
trap 'rm -f o0 o1 e0 e1 3<>o0 4<>o1 5<>e0 9<>e1' EXIT
${copier('o', 'stdout')}
copier=$!
${copier('e', 'stderr')}
exec 6>o0 7>e0
if setsid=$(command -v setsid); then
  start() { (job) ${REDIRECTIONS}; }
else
  start() { set -m; (job) ${REDIRECTIONS} & child=$!; set +m; wait $child; }
fi
run() {
  printf . >&9 && [ -e open ] || { : >refused; exit; }
  start "$1"
  printf '%s%s\\n' $3 $? >&6; printf %s $3 >&7
  exec 6>&- 7>&-; exec 6>o$2 7>e$2; echo ready
}
echo $$ $copier $!
`;

/**
 * One compound command, so that nothing of it runs if the worker dies while sending it. `job` runs in a subshell, so
 * its variables and its folder reach no later command.
 */
export function jobScript(
  { argv, env, cwd }: Command,
  stdinFile: string,
  runner: { id: string; number: number },
): string {
  const named = (pattern: RegExp) => Object.keys(env).filter((name) => pattern.test(name));
  const assignments = (names: string[]) => names.map((name) => quote(`${name}=${env[name]}`)).join(' ');
  const exporting = (names: string[]) => (names.length > 0 ? `export ${assignments(names)}; ` : '');
  // To load a locale would double the time that `setsid` takes. So a script of sh sets its own, in its first line.
  const late = argv.slice(0, 3).join(' ') === '/bin/sh -c --' ? named(LOCALE_VARIABLE) : [];
  const words = argv.map((word, index) => quote(index === 3 ? exporting(late) + word : word));
  const own = named(BASH_VARIABLE);
  if (own.length > 0) words.unshift('/usr/bin/env', assignments(own));
  const variables = exporting(Object.keys(env).filter((name) => !late.includes(name) && !own.includes(name)));
  return `{ job() { set -- $setsid ${words.join(' ')}; cd ${quote(cwd)} || exit 126; unset PATH OLDPWD; ${variables}exec "$@"; }
run ${stdinFile} ${runner.number % 2} ${endMark(runner)}; }
`;
}

function quote(text: string): string {
  if (text.includes('\0')) throw new QanatError('shell', 'A command and its variables cannot hold a NUL character.');
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
