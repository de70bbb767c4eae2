/**
 * A detached `sh` that runs one command after another for a worker, and outlives it.
 *
 * A command writes into FIFOs, on which `> /dev/stdout` works, and two long-lived `cat`s copy them into the spool. When
 * the command exits, the supervisor writes an end mark behind its output, closes the FIFOs and opens the other pair.
 * That succeeds once the `cat`s have seen the first pair end, so a supervisor whose command left a process holding its
 * output never reports ready, and no later command can get that process's output.
 */
import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { QanatError } from '../../common/errors.ts';
import { LIMITS } from '../../common/limits.ts';
import type { Command } from '../effects/work.ts';
import { type Liveness, processesFolder } from './liveness.ts';
import { endMark, type Runner, removeSpool } from './spool.ts';

/** A `cat` is told all the FIFOs it will ever read when it starts. */
const MAX_COMMANDS = 1000;
/** The spool is emptied only when it has grown past this, because a truncation costs more than most commands. */
const KEPT_BYTES = 256 * 1024;
/** In blocks of 512 bytes: a little over the limit, so that a reader sees that the limit was passed. */
const SPOOL_BLOCKS = (LIMITS.valueBytes + 2 * KEPT_BYTES) / 512;

/** A `cat` that has no room to write ends its supervisor too, or a worker would wait for that output for ever. */
const copier = (fifo: string, spool: string) =>
  `(trap '' USR1; ulimit -c 0; ulimit -f ${SPOOL_BLOCKS}; cat ${`${fifo}0 ${fifo}1 `.repeat(MAX_COMMANDS / 2 + 1)}; kill -s USR1 0) </dev/null >>${spool} 8>&- &`;

/** The FIFOs are held open while they are removed, or a `cat` that is waiting to open one would wait for ever. */
const PRELUDE = `
mkfifo alive o0 o1 e0 e1 || exit
exec 8<>alive
trap : PIPE
trap exit USR1
trap 'rm -f o0 o1 e0 e1 3<>o0 4<>o1 5<>e0 9<>e1' EXIT
setsid=$(command -v setsid) || set -m
${copier('o', 'stdout')}
${copier('e', 'stderr')}
exec 6>o0 7>e0
set -C
`;

/** The folders in which a supervisor must be able to write. They exist afterwards, so that a sandbox can mount them. */
export function supervisorFolders(stateDir: string): string[] {
  const folders = [processesFolder(stateDir), join(stateDir, 'journal')];
  for (const folder of folders) fs.mkdirSync(folder, { recursive: true });
  return folders;
}

interface Job {
  command: Command;
  /** The file whose exclusive creation lets the command run. */
  go: string;
  /** A file to read instead of the command's own `stdin`. */
  stdinFile?: string;
  /** Written into the end mark, so that a sweeper can tell who may still want the spool. */
  tag: string;
}

export class Supervisor {
  readonly id: string;
  readonly dir: string;
  /** `refused`: the `go` file was there already, or could not be made. */
  state: 'ready' | 'running' | 'refused' | 'dead' = 'ready';
  /** Called when `state` changes. */
  onChange = () => {};
  private commands = 0;
  private readonly shell: ChildProcessByStdio<Socket, Socket, null>;
  private readonly files: { stdin: number; stdout: number; stderr: number };

  constructor(
    liveness: Liveness,
    readonly sandbox: string[],
  ) {
    this.id = `${liveness.id}.${randomBytes(8).toString('hex')}`;
    this.dir = liveness.dirOf(this.id);
    fs.mkdirSync(this.dir);
    const open = (name: string) => fs.openSync(join(this.dir, name), 'w');
    this.files = { stdin: open('stdin'), stdout: open('stdout'), stderr: open('stderr') };
    // The system's folders come first: PATH may name one in the project, where sandboxed code can put programs.
    const env = { PATH: `/usr/bin:/bin:${process.env.PATH}` };
    const [program, ...args] = [...sandbox, '/bin/sh'];
    this.shell = spawn(program as string, args, {
      cwd: this.dir,
      env,
      detached: true,
      stdio: ['pipe', 'pipe', 'ignore'],
    }) as never;
    const enter = (state: string) => {
      this.state = state as Supervisor['state'];
      this.onChange();
    };
    const lines = createInterface(this.shell.stdout).on('line', enter);
    for (const source of [this.shell, this.shell.stdin, lines]) source.on('error', () => enter('dead'));
    lines.on('close', () => enter('dead'));
    for (const handle of [this.shell, this.shell.stdin, this.shell.stdout]) handle.unref();
    this.shell.stdin.write(`cd ${quote(this.dir)} || exit${PRELUDE}`);
  }

  get isSpent(): boolean {
    return this.commands >= MAX_COMMANDS;
  }

  /** The job is one compound command, so that nothing of it runs if the worker dies while sending it. */
  offer({ command, go, stdinFile, tag }: Job): Runner {
    const argv = command.argv.map(quote).join(' ');
    const env = Object.entries(command.env).map(([name, value]) => quote(`${name}=${value}`));
    if (stdinFile === undefined) fs.ftruncateSync(this.files.stdin, fs.writeSync(this.files.stdin, command.stdin, 0));
    const [stdout, stderr] = [this.files.stdout, this.files.stderr].map(endOfSpool) as [number, number];
    const runner = { id: this.id, pid: this.shell.pid as number, timeoutMs: command.timeoutMs, stdout, stderr };
    const pair = ++this.commands % 2;
    this.state = 'running';
    this.shell.stdin.write(`if printf '%s,"pid":%s}' ${quote(JSON.stringify({ ...runner, pid: undefined }).slice(0, -1))} $$ >${quote(go)}; then
(set -- $setsid ${argv}; cd ${quote(command.cwd)} || exit 126; unset PATH OLDPWD; ${env.length > 0 ? `export ${env.join(' ')};` : ''} exec "$@") <${quote(stdinFile ?? 'stdin')} >&6 2>&7 6>&- 7>&- 8>&-
printf '%s%s %s\\n' ${endMark(this.id)} $? ${tag} >&6; printf %s ${endMark(this.id)} >&7
exec 6>&- 7>&-; exec 6>o${pair} 7>e${pair}; echo ready
else echo refused; fi
`);
    return runner;
  }

  retire(): void {
    this.shell.stdin.end();
    for (const file of Object.values(this.files)) fs.closeSync(file);
    removeSpool(this.dir);
  }
}

function endOfSpool(file: number): number {
  const { size } = fs.fstatSync(file);
  if (size < KEPT_BYTES) return size;
  fs.ftruncateSync(file);
  return 0;
}

function quote(text: string): string {
  if (text.includes('\0')) throw new QanatError('shell', 'A command and its variables cannot hold a NUL character.');
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
