/** Runs a command: offers it to a supervisor, unless one has it already, and watches that supervisor's spool. */
import { statfsSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Fault, QanatError } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { ignoreErrno } from '../../system/files.ts';
import type { Command } from '../effects/work.ts';
import type { CommandLog } from '../logs/command-log.ts';
import { killTree } from '../process/kill-tree.ts';
import { type Runner, Spool } from '../process/spool.ts';
import type { Supervisor } from '../process/supervisor.ts';
import { LogMask } from '../secrets.ts';
import { withOutput } from '../shell/exit.ts';
import {
  type Attempt,
  type AttemptResult,
  isKilled,
  isObsolete,
  killedError,
  pollDelay,
  timeoutError,
} from './attempt.ts';

export interface CommandWork {
  /** Absent when this worker could not prepare it, and can only watch. */
  command?: Command;
  stdinFile?: string;
  /** What its output must not show. */
  secrets: string[];
  /** Is given the output as it comes. */
  log?: CommandLog;
}

/** The `cat`s may still be copying when their supervisor has gone. */
const LAST_POLLS = 5;
const LOW_DISK_BYTES = 1024 * 1024;
/** A command is given this long before the first poll, so a quick one needs none. */
const QUIET_MS = 100;

export async function runCommand(attempt: Attempt, work: CommandWork): Promise<AttemptResult> {
  const { journal, liveness, pool, name, round, entry, run } = attempt;
  const go = `${name}.${round}.go`;
  const { command, stdinFile, log } = work;
  log?.begin(round);

  // After a reboot a missing `go` proves nothing, since it was never synced.
  if (command !== undefined && liveness.sharesBoot(entry.owner) && !journal.has(go)) {
    const supervisor = pool.take(command.sandbox);
    let offered: Runner;
    try {
      offered = supervisor.offer({ command, go: journal.path(go), stdinFile, tag: `${run.journal}/${name}` });
    } catch (error) {
      supervisor.retire();
      throw error;
    }
    await nextChange(supervisor, QUIET_MS);
    const spool = new Spool(supervisor.dir, offered);
    const quick = supervisor.state === 'ready' ? spool.result() : undefined;
    if (quick) log?.exited(spool.output());
    const result = quick ? { result: quick } : await watch(attempt, work, go, supervisor);
    return { ...result, recorded: () => pool.giveBack(supervisor) };
  }
  return watch(attempt, work, go);
}

async function watch(attempt: Attempt, work: CommandWork, go: string, own?: Supervisor): Promise<AttemptResult> {
  const { journal, liveness, name, round } = attempt;
  const reasonFile = `${name}.${round}.verdict`;
  let runner: ReturnType<typeof runnerOf>;
  let killReason: QanatError | undefined;
  let misses = 0;
  const killed = (reason: QanatError) => ({ error: explainKill(reason, runner?.spool, work) });

  for (let polls = 0; ; polls++) {
    runner ??= runnerOf(attempt, go);
    const result = runner?.spool.result();
    // This comes before the log takes anything: once the outcome is saved, the spool may hold another command's output.
    if (isObsolete(attempt)) return { unknown: 'its journal is gone' };
    if (runner !== undefined) work.log?.read(runner.spool.output());
    if (journal.has(reasonFile)) killReason ??= QanatError.from(journal.read(reasonFile) as unknown as Fault);
    if (result !== undefined) return killReason ? killed(killReason) : { result };

    misses = isRunning(attempt, runner?.id, own) ? 0 : misses + 1;
    if (misses > LAST_POLLS) return killReason ? killed(killReason) : lostCommand(attempt, runner);
    if (runner !== undefined) {
      const reason = reasonToKill(attempt, runner);
      if (reason !== undefined && misses === 0 && liveness.sharesPids(runner.id)) {
        // Every watcher must know why the command exits, even one that comes after this worker has died.
        ignoreErrno(['ENOSPC', 'ENOENT'], () => journal.put(reasonFile, JSON.stringify(reason.fault)));
        killReason ??= reason;
        await killTree(runner.pid);
      }
      if (reason?.kind === 'limit') return killed(reason);
    }
    await (misses > 0 ? sleep(QUIET_MS) : nextChange(own, pollDelay(polls)));
  }
}

/** A cancel is no failure of the command, so only the other reasons get the end of its output. */
function explainKill(reason: QanatError, spool: Spool | undefined, { secrets }: CommandWork): QanatError {
  if (spool === undefined || reason.kind === 'cancelled') return reason;
  const mask = new LogMask(secrets);
  const { stdout, stderr } = spool.output();
  return withOutput(reason, { stdout: mask.unfinished(stdout.toString()), stderr: mask.unfinished(stderr.toString()) });
}

/** Whether a supervisor is running the command, or is about to. */
function isRunning({ liveness, entry }: Attempt, runner: string | undefined, own: Supervisor | undefined): boolean {
  if (runner !== undefined) return liveness.isAlive(runner);
  if (own !== undefined) return own.state === 'running';
  return !liveness.sharesBoot(entry.owner) && liveness.isAlive(entry.owner);
}

function runnerOf({ journal, liveness }: Attempt, go: string) {
  const runner = journal.read(go) as Runner | undefined;
  if (runner === undefined) return undefined;
  const since = statSync(journal.path(go), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return { ...runner, since, spool: new Spool(liveness.dirOf(runner.id), runner) };
}

function reasonToKill(
  attempt: Attempt,
  { since, spool, timeoutMs }: Runner & { since: number; spool: Spool },
): QanatError | undefined {
  if (spool.bytes > LIMITS.valueBytes) {
    const limit = formatBytes(LIMITS.valueBytes);
    return new QanatError(
      'limit',
      `The command wrote more than ${limit}, the limit for one value. Have it write to a file.`,
    );
  }
  if (isKilled(attempt)) return killedError();
  if (Date.now() - since < timeoutMs) return undefined;
  return timeoutError('The command', timeoutMs);
}

function lostCommand({ journal, liveness, entry }: Attempt, runner: unknown): AttemptResult {
  const { bavail, bsize } = statfsSync(journal.dir);
  const full = bavail * bsize < LOW_DISK_BYTES;
  if (runner === undefined && liveness.sharesBoot(entry.owner)) {
    const cause = full ? `the disk that holds ${journal.dir} is full` : 'no supervisor would take it';
    return { error: new QanatError('setup', `The command could not be started: ${cause}.`) };
  }
  return { unknown: full ? 'the disk filled up before its output was saved' : 'its supervisor died with it' };
}

/** Waits for the supervisor's state to change, but no longer than `ms`. */
function nextChange(supervisor: Supervisor | undefined, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    if (supervisor === undefined) return;
    supervisor.onChange = () => {
      clearTimeout(timer);
      resolve();
    };
  });
}
