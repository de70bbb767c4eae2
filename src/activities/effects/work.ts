/** What a performer or a tool gives the journal to do. */
import type { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { Access, CommandResult, FileStamp } from '../../protocol/effects.ts';
import type { Stream } from '../../protocol/logs.ts';
import type { Spend } from '../../protocol/result.ts';

export interface Done {
  result: Json;
  spend?: Spend;
  files?: string[];
  read?: FileStamp;
}

/** A process as it is to be started. It gets no variable but those in `env`. */
export interface Command {
  argv: string[];
  /**
   * The start of a command line, such as `bwrap ... --`, under which its supervisor runs. Commands with the same one
   * share supervisors. It must show the real pids, and let the supervisor write in `supervisorFolders`.
   */
  sandbox?: string[];
  env: Record<string, string>;
  cwd: string;
  stdin: string;
  timeoutMs: number;
}

/** Follows a command whose output is a stream of events. Every worker that watches the command has its own. */
export interface Monitor {
  /** Only for a worker that is about to start the command. If it throws, the command does not start. */
  beforeStart(): Promise<void>;
  /** Takes all the output so far, and gives what people are to see of it. */
  read(output: Record<Stream, Buffer>): Record<Stream, Buffer>;
  /** An error with the reason `done` ends the command as if it had exited with 0. */
  reasonToKill(): QanatError | undefined;
  /** What it has cost so far. This counts also if it fails or is killed. */
  spend(): Spend | undefined;
}

export type Work = {
  /**
   * What may be done when it was begun and its outcome is unknown. `never`: it fails as `in_doubt`. `safe`: it runs
   * again. `free`: it only reads and costs nothing, so the journal gets only its outcome.
   */
  repeat: 'never' | 'safe' | 'free';
  /** Of a tool call. */
  access?: Access;
} & ({ run(): Promise<Done> } | { command: Command; monitor?: Monitor; finish(result: CommandResult): Done });
