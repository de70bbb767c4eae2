/** Sees a command through: offers it to a supervisor unless one has it already, and watches that one's spool. */
import { rmSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Fault, QanatError } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { ignoreErrno } from '../../system/files.ts';
import type { Command } from '../effects/performer.ts';
import { killTree } from '../process/kill-tree.ts';
import { type Runner, Spool } from '../process/spool.ts';
import type { Supervisor } from '../process/supervisor.ts';
import { RUNNING_FILE, type Running } from '../process/tail.ts';
import { mask } from '../secrets.ts';
import { endOf } from '../shell/exit.ts';
import { type Attempt, type Ending, isKilled, isMoot, killedError, pollDelay, timeoutError } from './attempt.ts';

export interface CommandWork {
  /** Absent when this worker could not prepare it, and can only watch. */
  command?: Command;
  stdinFile?: string;
  /** What its output must not show. */
  secrets: string[];
}

/** The `cat`s may still be copying when their supervisor has gone. */
const SETTLE_POLLS = 5;
const LOW_DISK_BYTES = 1024 * 1024;
/** A command is given this long before anybody looks at it, which spares quick ones all polling. */
const QUIET_MS = 100;

export async function seeCommandThrough(attempt: Attempt, work: CommandWork): Promise<Ending> {
  const { journal, liveness, pool, name, round, entry, run } = attempt;
  const go = `${name}.${round}.go`;
  const { command, stdinFile } = work;

  // After a reboot a missing `go` proves nothing, since it was never synced.
  if (command !== undefined && liveness.sharesBoot(entry.owner) && !journal.has(go)) {
    const supervisor = pool.take();
    let offered: Runner;
    try {
      offered = supervisor.offer({ command, go: journal.path(go), stdinFile, tag: `${run.journal}/${name}` });
    } catch (error) {
      supervisor.retire();
      throw error;
    }
    await news(supervisor, QUIET_MS);
    const quick = supervisor.state === 'ready' ? new Spool(supervisor.dir, offered).result() : undefined;
    const ending = quick ? { result: quick } : await watch(attempt, work, go, supervisor);
    return { ...ending, recorded: () => pool.giveBack(supervisor) };
  }
  return watch(attempt, work, go);
}

async function watch(attempt: Attempt, work: CommandWork, go: string, own?: Supervisor): Promise<Ending> {
  const { journal, liveness, name, round } = attempt;
  const verdictFile = `${name}.${round}.verdict`;
  let runner: ReturnType<typeof runnerOf>;
  let verdict: QanatError | undefined;
  let misses = 0;
  let shown: string | undefined;

  try {
    for (let polls = 0; ; polls++) {
      runner ??= runnerOf(attempt, go);
      const result = runner?.spool.result();
      if (journal.has(verdictFile)) verdict ??= QanatError.from(journal.read(verdictFile) as unknown as Fault);
      if (result !== undefined) return verdict ? { error: verdict } : { result };
      if (isMoot(attempt)) return { unknown: 'its journal is gone' };

      misses = isAtWork(attempt, runner?.id, own) ? 0 : misses + 1;
      if (misses > SETTLE_POLLS) return verdict ? { error: verdict } : vanished(attempt, runner);
      if (runner !== undefined) {
        if (!holdsSecret(work)) shown ??= show(attempt, runner);
        const reason = reasonToKill(attempt, work, runner);
        if (reason !== undefined && misses === 0 && liveness.sharesPids(runner.id)) {
          // Every watcher must know why the command exits, even one that comes after this worker has died.
          ignoreErrno(['ENOSPC', 'ENOENT'], () => journal.put(verdictFile, JSON.stringify(reason.fault)));
          verdict ??= reason;
          await killTree(runner.pid);
        }
        if (reason?.kind === 'limit') return { error: reason };
      }
      await (misses > 0 ? sleep(QUIET_MS) : news(own, pollDelay(polls)));
    }
  } finally {
    if (shown !== undefined) rmSync(shown, { force: true });
  }
}

/** Whether somebody is running the command, or is about to. */
function isAtWork({ liveness, entry }: Attempt, runner: string | undefined, own: Supervisor | undefined): boolean {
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
  { secrets }: CommandWork,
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
  return timeoutError('The command', timeoutMs, endOf(mask(spool.stderrSoFar(), secrets)));
}

function vanished({ journal, liveness, entry }: Attempt, runner: unknown): Ending {
  const { bavail, bsize } = statfsSync(journal.dir);
  const full = bavail * bsize < LOW_DISK_BYTES;
  if (runner === undefined && liveness.sharesBoot(entry.owner)) {
    const cause = full ? `the disk that holds ${journal.dir} is full` : 'no supervisor would take it';
    return { error: new QanatError('setup', `The command could not be started: ${cause}.`) };
  }
  return { unknown: full ? 'the disk filled up before its output was saved' : 'its supervisor died with it' };
}

function holdsSecret({ command, secrets }: CommandWork): boolean {
  return command === undefined || Object.values(command.env).some((value) => secrets.includes(value));
}

/** Lets a terminal find the output of a command that takes a while. */
function show({ liveness, run, entry }: Attempt, { id, stdout, stderr }: Runner): string {
  const path = join(liveness.dirOf(id), RUNNING_FILE);
  const running: Running = { run: run.id, step: entry.step, stdout, stderr };
  ignoreErrno(['ENOENT', 'ENOSPC'], () => writeFileSync(path, JSON.stringify(running)));
  return path;
}

/** Waits for the supervisor to say something, but no longer than `ms`. */
function news(supervisor: Supervisor | undefined, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    if (supervisor === undefined) return;
    supervisor.onChange = () => {
      clearTimeout(timer);
      resolve();
    };
  });
}
