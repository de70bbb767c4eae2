/**
 * A coding agent has its user's uid and the machine's network, so to the forwarder it looks like the project's owner.
 * What tells it apart is its namespace of process ids, which it cannot leave. So while any coding agent runs, in any
 * project, a connection is taken only from a process that is known to be in the server's own namespace.
 */
import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { ignoreErrno } from '../system/files.ts';
import { CODING_AGENT_MARK } from '../system/peers.ts';

/** Answers each inode of a socket on stdin with a line. */
const FINDER = String.raw`
own=$(readlink /proc/self/ns/pid)
while read -r inode; do
  answer=no
  for file in $(find /proc/[0-9]*/fd -lname "socket:\[$inode\]"); do
    [ "$(readlink "$(dirname "$file")/../ns/pid")" = "$own" ] && answer=yes
  done
  echo $answer
done`;

/** The forwarder may be in a user namespace, from where it cannot see the files of other processes. So this runs beside it. */
export function startFinder(): ChildProcessByStdio<Writable, Readable, null> {
  const env = { PATH: `/usr/bin:/bin:${process.env.PATH}` };
  const finder = spawn('/bin/sh', ['-c', FINDER], { cwd: '/', env, detached: true, stdio: ['pipe', 'pipe', 'ignore'] });
  finder.unref();
  return finder;
}

/** The mark is in the command line of the agent's sandbox, which the agent can neither change nor outlive. */
export function isCodingAgentRunning(): boolean {
  const commandOf = (pid: string) =>
    ignoreErrno(['ENOENT', 'ESRCH', 'EACCES', 'EPERM'], () => readFileSync(`/proc/${pid}/cmdline`));
  return readdirSync('/proc').some(
    (pid) => /^\d+$/.test(pid) && commandOf(pid)?.includes(CODING_AGENT_MARK.join('\0')),
  );
}

/** Gives the test of whether a socket belongs to a process outside every sandbox. Without a finder, none does. */
export function finderAt(input: number, output: number): (inode: string) => Promise<boolean> {
  const questions = new Socket({ fd: input, readable: false }).on('error', () => {});
  const answers = createInterface(new Socket({ fd: output, writable: false }))[Symbol.asyncIterator]();
  return async (inode) => {
    questions.write(`${inode}\n`);
    return (await answers.next()).value === 'yes';
  };
}
