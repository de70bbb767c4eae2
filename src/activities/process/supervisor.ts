/** A detached `sh` that runs one command after another for a worker, and outlives it. It writes only in its own folder. */
import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import type { Command } from '../effects/work.ts';
import { type Liveness, processesFolder } from './liveness.ts';
import type { Runner } from './runner.ts';
import { removeSpool } from './spool.ts';
import { jobScript, KEPT_BYTES, MAX_COMMANDS, prelude } from './supervisor-script.ts';

const FILES = ['stdin', 'stdout', 'stderr', 'tag'] as const;
const LINKED_STDIN = 'stdin.link';

/** The folders in which a supervisor must be able to write. They exist afterwards, so that a sandbox can mount them. */
export function supervisorFolders(stateDir: string): string[] {
  fs.mkdirSync(processesFolder(stateDir), { recursive: true });
  return [processesFolder(stateDir)];
}

interface Job {
  command: Command;
  /** A file to read instead of the command's own `stdin`. */
  stdinFile?: string;
  /** Names the effect, so that a sweeper can tell who may still want the folder. */
  tag: string;
}

/** A command that a supervisor is about to get. */
export interface StagedCommand {
  supervisor: Supervisor;
  runner: Runner;
  start(): void;
}

export class Supervisor {
  readonly id: string;
  readonly dir: string;
  state: 'ready' | 'running' | 'dead' = 'dead';
  /** Called when `state` changes. */
  onChange = () => {};
  private commands = 0;
  private pids: number[] = [];
  private shell?: ChildProcessByStdio<Socket, Socket, Socket>;
  private readonly files = {} as Record<(typeof FILES)[number], number>;

  /** @param view tells the pool which commands it can run. */
  constructor(
    liveness: Liveness,
    readonly view: string,
  ) {
    this.id = `${liveness.id}.${randomBytes(8).toString('hex')}`;
    this.dir = liveness.dirOf(this.id);
  }

  /** Starts the `sh` under the command line `sandbox`. If that fails, the error has what it printed. */
  async launch(sandbox: string[]): Promise<void> {
    fs.mkdirSync(this.dir);
    fs.writeFileSync(join(this.dir, 'open'), '');
    for (const name of FILES) this.files[name] = fs.openSync(join(this.dir, name), 'w');
    const [program = '', ...args] = [...sandbox, '/bin/sh'];
    // The system's folders come first: PATH may name one in the project, where sandboxed code can put programs.
    const env = { PATH: `/usr/bin:/bin:${process.env.PATH}` };
    const shell = spawn(program, args, { cwd: this.dir, env, detached: true }) as NonNullable<typeof this.shell>;
    await once(shell, 'spawn');
    this.shell = shell;

    const stderr = text(shell.stderr).catch(() => '');
    const lines = createInterface(shell.stdout);
    const enter = (state: Supervisor['state']) => {
      this.state = state;
      this.onChange();
    };
    for (const source of [shell, shell.stdin, lines]) source.on('error', () => enter('dead'));
    lines.on('line', () => enter('ready')).on('close', () => enter('dead'));
    shell.stdin.write(prelude(this.dir));
    const [pids] = await Promise.race([once(lines, 'line'), once(lines, 'close')]);
    if (pids === undefined) throw new Error((await stderr).trim() || `${program} exited without a message`);
    this.pids = pids.split(' ').map(Number);
    shell.stderr.destroy();
    for (const handle of [shell, shell.stdin, shell.stdout]) handle.unref();
  }

  /** It can take another command. A worker that has killed or withdrawn one has closed it. */
  get isUsable(): boolean {
    return this.state === 'ready' && this.commands < MAX_COMMANDS && fs.existsSync(`${this.dir}/open`);
  }

  /** Does all that can fail before a command starts. If `start` is not called, the supervisor can take another. */
  stage({ command, stdinFile, tag }: Job): StagedCommand {
    const number = this.commands + 1;
    const script = jobScript(command, stdinFile === undefined ? 'stdin' : LINKED_STDIN, { id: this.id, number });
    overwrite(this.files.tag, tag);
    if (stdinFile === undefined) overwrite(this.files.stdin, command.stdin);
    else {
      // A sandbox does not show the folder that the file is in.
      fs.rmSync(join(this.dir, LINKED_STDIN), { force: true });
      fs.linkSync(stdinFile, join(this.dir, LINKED_STDIN));
    }
    const [pid = 0, ...copiers] = this.pids;
    const [stdout, stderr] = [endOfSpool(this.files.stdout), endOfSpool(this.files.stderr)];
    return {
      supervisor: this,
      runner: { id: this.id, pid, copiers, number, timeoutMs: command.timeoutMs, stdout, stderr },
      start: () => {
        this.commands = number;
        if (this.state === 'ready') this.state = 'running';
        this.shell?.stdin.write(script);
      },
    };
  }

  retire(): void {
    this.shell?.stdin.end();
    for (const file of Object.values(this.files)) fs.closeSync(file);
    removeSpool(this.dir);
  }
}

function overwrite(file: number, content: string): void {
  const bytes = Buffer.from(content);
  // On a full disk a write is short, and only the next one fails.
  for (let done = 0; done < bytes.length; ) done += fs.writeSync(file, bytes, done, bytes.length - done, done);
  if (fs.fstatSync(file).size > bytes.length) fs.ftruncateSync(file, bytes.length);
}

function endOfSpool(file: number): number {
  const { size } = fs.fstatSync(file);
  if (size < KEPT_BYTES) return size;
  fs.ftruncateSync(file);
  return 0;
}
