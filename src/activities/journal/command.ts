/** Runs a command: gives it to a supervisor, unless another worker has, and watches that supervisor's spool. */
import { statfsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Fault, messageOf, QanatError } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { ignoreErrno, isDiskFull } from '../../system/files.ts';
import type { Command, Monitor } from '../effects/work.ts';
import type { CommandLog, Output } from '../logs/command-log.ts';
import { killTree } from '../process/kill-tree.ts';
import { closeSupervisor, mayHaveStarted, type Runner, setStartTime, startTime } from '../process/runner.ts';
import { Spool } from '../process/spool.ts';
import type { StagedCommand, Supervisor } from '../process/supervisor.ts';
import { LogMask } from '../secrets.ts';
import { withOutput } from '../shell/exit.ts';
import { commandResult } from '../shell/streams.ts';
import {
  type Attempt,
  type AttemptResult,
  isObsolete,
  killedError,
  pollDelay,
  timeoutError,
  withdrawCommand,
} from './attempt.ts';
import type { Journal } from './journal.ts';

export interface CommandWatcher {
  /** What its output must not show. */
  secrets: string[];
  /** Is given the output as it comes. */
  log?: CommandLog;
  monitor?: Monitor;
}

/** The `cat`s may still be copying when their supervisor has gone. */
const LAST_POLLS = 5;
const LOW_DISK_BYTES = 1024 * 1024;
/** A command is given this long before the first poll, so a quick one needs none. */
const QUIET_MS = 100;
/** How long another worker is given to start a command that it has begun. It grows with each round, for slow disks. */
const START_MS = 1000;

/** Finds the command a supervisor. This comes before its entry, which names that supervisor. */
export async function stageCommand(
  { pool, run, journal, name }: Omit<Attempt, 'round' | 'entry'>,
  command: Command,
  stdinFile?: string,
): Promise<StagedCommand> {
  let supervisor: Supervisor | undefined;
  try {
    supervisor = await pool.take(command.sandbox);
    return supervisor.stage({ command, stdinFile, tag: `${run.journal}/${name}` });
  } catch (error) {
    supervisor?.retire();
    if (error instanceof QanatError || !journal.has('.')) throw error;
    throw notStarted(journal, `${command.sandbox ? 'its sandbox' : 'its supervisor'} failed: ${messageOf(error)}`);
  }
}

/** For the worker whose entry the journal holds. */
export async function runCommand(
  attempt: Attempt,
  watcher: CommandWatcher,
  { supervisor, runner, start }: StagedCommand,
): Promise<AttemptResult> {
  start();
  await nextChange(supervisor, QUIET_MS);
  const spool = new Spool(supervisor.dir, runner);
  // Another worker may have killed it while this one was paused.
  const hasEnded = supervisor.state === 'ready' && !attempt.journal.has(verdictOf(attempt));
  const quick = hasEnded ? spool.result() : undefined;
  if (quick) watcher.log?.exited(shownOutput(spool, watcher));
  const result = quick ? { result: quick } : await watchCommand(attempt, watcher, supervisor);
  return { ...result, recorded: () => attempt.pool.giveBack(supervisor) };
}

/** Waits for the command's end, and kills it if it must be. Any number of workers may do so at once. */
export async function watchCommand(
  attempt: Attempt,
  watcher: CommandWatcher,
  own?: Supervisor,
): Promise<AttemptResult> {
  const { journal, liveness, round, entry } = attempt;
  const { runner } = entry;
  if (runner === undefined) return withdrawn(attempt) ?? lostCommand(journal);
  const dir = liveness.dirOf(runner.id);
  const spool = new Spool(dir, runner);
  const runningMs = stopwatch(attempt, dir);
  const verdict = verdictOf(attempt);
  let killReason: QanatError | undefined;
  const killed = (reason: QanatError): AttemptResult =>
    reason.details.reason === 'done'
      ? { result: commandResult(0, spool.output()) }
      : { error: explainKill(reason, shownOutput(spool, watcher), watcher) };

  for (let polls = 0, misses = 0; ; polls++) {
    const result = spool.result();
    // This comes before the log takes anything: once the outcome is saved, the spool may hold another command's output.
    if (isObsolete(attempt)) return { unknown: 'its journal is gone' };
    const shown = shownOutput(spool, watcher);
    watcher.log?.read(shown);
    if (journal.has(verdict)) killReason ??= QanatError.from(journal.read(verdict) as unknown as Fault);
    if (result !== undefined) return killReason ? killed(killReason) : { result };

    misses = liveness.isAlive(runner.id) ? 0 : misses + 1;
    const hasStarted = mayHaveStarted(dir, runner);
    const isLate = own === undefined && liveness.clock.since(entry.at) > START_MS * (round + 1);
    const withdrawal = !hasStarted && (misses > 0 || isLate) ? withdrawn(attempt) : undefined;
    if (withdrawal !== undefined) return withdrawal;
    if (misses > LAST_POLLS) return killReason ? killed(killReason) : lostCommand(journal);

    const reason = hasStarted
      ? (reasonToKill(attempt, spool, runningMs(), runner) ?? watcher.monitor?.reasonToKill())
      : undefined;
    if (reason !== undefined && misses === 0 && liveness.sharesPids(runner.id)) {
      // Every watcher must know why the command exits, even one that comes after this worker has died.
      ignoreErrno(['ENOSPC', 'EDQUOT', 'ENOENT'], () => journal.add(verdict, reason.fault));
      killReason ??= reason;
      // Its worker may have given the supervisor the next command by now, or may do so during the kill.
      if (closeSupervisor(dir) === runner.number) await killTree(runner);
    }
    if (reason !== undefined && spool.bytes > LIMITS.valueBytes) return killed(reason);
    await (misses > 0 ? sleep(QUIET_MS) : nextChange(own, own?.state === 'running' ? QUIET_MS : pollDelay(polls)));
  }
}

const verdictOf = ({ name, round }: Attempt) => `${name}.${round}.verdict`;

export function notStarted(journal: Journal, cause: string): QanatError {
  const reason = isFull(journal) ? `the disk that holds ${journal.dir} is full` : cause;
  return new QanatError('setup', `The command could not be started, because ${reason}.`);
}

/** Tells how long the command has been running, without the time in which the machine slept. */
function stopwatch({ liveness, entry }: Attempt, dir: string): () => number {
  let start: number | undefined;
  let savedPauseMs = 0;
  return () => {
    start ??= Math.max(entry.at, startTime(dir));
    const ms = liveness.clock.since(start);
    const pauseMs = Date.now() - start - ms;
    if (pauseMs > savedPauseMs + 1000) {
      setStartTime(dir, start + pauseMs);
      savedPauseMs = pauseMs;
    }
    return ms;
  };
}

/** The end of an attempt whose command will never start, if that can be made sure. */
function withdrawn(attempt: Attempt): AttemptResult | undefined {
  try {
    return withdrawCommand(attempt) ? { unknown: 'it was never started' } : undefined;
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    return { error: notStarted(attempt.journal, 'the disk is full') };
  }
}

const shownOutput = (spool: Spool, { monitor }: CommandWatcher): Output =>
  monitor?.read(spool.output()) ?? spool.output();

/** A cancel is no failure of the command, so only the other reasons get the end of its output. */
function explainKill(reason: QanatError, { stdout, stderr }: Output, { secrets }: CommandWatcher): QanatError {
  if (reason.kind === 'cancelled') return reason;
  const mask = new LogMask(secrets);
  return withOutput(reason, { stdout: mask.unfinished(stdout.toString()), stderr: mask.unfinished(stderr.toString()) });
}

function reasonToKill(attempt: Attempt, spool: Spool, runningMs: number, { timeoutMs }: Runner) {
  if (spool.bytes > LIMITS.valueBytes) {
    const limit = formatBytes(LIMITS.valueBytes);
    return new QanatError(
      'limit',
      `The command wrote more than ${limit}, the limit for one value. Have it write to a file.`,
    );
  }
  if (attempt.journal.isKilled(attempt.name)) return killedError();
  return runningMs < timeoutMs ? undefined : timeoutError('The command', timeoutMs);
}

function lostCommand(journal: Journal): AttemptResult {
  return {
    unknown: isFull(journal) ? 'the disk filled up before its output was saved' : 'its supervisor died with it',
  };
}

function isFull({ dir }: Journal): boolean {
  const { bavail, bsize } = statfsSync(dir);
  return bavail * bsize < LOW_DISK_BYTES;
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
