/**
 * The rule that makes an effect happen once: every worker that is asked for it, however often, finds the same entry in
 * the journal. A command runs under a supervisor. A call, of a tool or a model, runs in the worker and dies with it.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Done, Work } from '../effects/work.ts';
import type { StagedCommand } from '../process/supervisor.ts';
import { type Attempt, type AttemptResult, isObsolete, killedError, pollDelay, timeoutError } from './attempt.ts';
import { type CommandWatcher, notStarted, runCommand, stageCommand, watchCommand } from './command.ts';
import type { Entry, Subject } from './journal.ts';

const KILL_POLL_MS = 100;
const MAX_WITHDRAWALS = 10;

interface Task extends Omit<Attempt, 'round' | 'entry'>, CommandWatcher {
  subject: Subject;
  work: Work;
  /** A file to read instead of the command's own `stdin`. */
  stdinFile?: string;
  abort: AbortController;
  timeoutMs?: number;
}

/**
 * Begins the work, or waits for the attempt that has begun already. There is another round only if the work is safe to
 * repeat, or if it is certain that it never started.
 */
export async function once(task: Task): Promise<AttemptResult> {
  const { journal, name } = task;
  if (task.work.repeat === 'free' && 'run' in task.work) return makeCall(task, task.work.run);

  for (let round = 0, withdrawals = 0; ; round++) {
    let { work } = task;
    if (withdrawals >= MAX_WITHDRAWALS) work = failing(notStarted(journal, 'no supervisor would take it'));
    if (journal.isKilled(name)) work = failing(killedError());
    task.log?.begin(round - withdrawals);
    const result = (await begin(task, round, work)) ?? (await follow(task, round));

    if (!('unknown' in result) || journal.isDone(name)) return result;
    if (journal.isWithdrawn(name, round)) withdrawals++;
    else if (journal.entry(name, round)?.repeat !== 'safe') return result;
    result.recorded?.();
  }
}

/** Does the work, unless another worker is first to write the round's entry. */
async function begin(task: Task, round: number, work: Work): Promise<AttemptResult | undefined> {
  const { journal, liveness, pool, name } = task;
  if (journal.entry(name, round) !== undefined) return undefined;
  const repeat = work.repeat === 'never' ? 'never' : 'safe';
  const entry: Entry = { ...task.subject, owner: liveness.id, via: 'call', repeat, at: Date.now() };
  if ('run' in work) return (await journal.begin(name, round, entry)) ? makeCall(task, work.run) : undefined;

  let staged: StagedCommand;
  try {
    if (work.monitor) await unlessKilled(task, work.monitor.beforeStart);
    staged = await stageCommand(task, work.command, task.stdinFile);
  } catch (error) {
    return begin(task, round, failing(error));
  }
  Object.assign(entry, { via: 'command', runner: staged.runner, at: Date.now() });
  const isFirst = await journal.begin(name, round, entry).catch((error) => {
    staged.supervisor.retire();
    throw error;
  });
  if (isFirst) return runCommand({ ...task, round, entry }, task, staged);
  pool.giveBack(staged.supervisor);
  return undefined;
}

async function unlessKilled(task: Task, wait: () => Promise<void>): Promise<void> {
  const ended = await makeCall(task, () => wait().then(() => ({ result: null })));
  if ('error' in ended) throw ended.error;
}

/** Waits for a round that another worker has begun. */
async function follow(task: Task, round: number): Promise<AttemptResult> {
  const entry = task.journal.entry(task.name, round);
  if (entry === undefined) return { unknown: 'its entry in the journal cannot be read' };
  const attempt = { ...task, round, entry };
  return entry.via === 'command' ? watchCommand(attempt, task) : awaitCall(attempt);
}

/** Work that only fails. It goes through the journal too, so that it cannot replace the result of a worker that has begun. */
export function failing(error: unknown): Work {
  return { repeat: 'safe', run: () => Promise.reject(error) };
}

/** Runs the call until it ends, is killed or times out. If it ignores its signal, it is not waited for. */
function makeCall(task: Task, run: () => Promise<Done>): Promise<AttemptResult> {
  const { journal, liveness, name, abort, timeoutMs = Infinity } = task;
  const began = Date.now();
  return new Promise<AttemptResult>((resolve) => {
    const end = (result: AttemptResult) => {
      clearInterval(timer);
      resolve(result);
    };
    const timer = setInterval(() => {
      const late = liveness.clock.since(began) >= timeoutMs;
      if (!late && !journal.isKilled(name)) return;
      const error = late ? timeoutError('The call', timeoutMs) : killedError();
      end({ error });
      abort.abort(error);
    }, KILL_POLL_MS);
    (async () => run())().then(
      (done) => end({ done }),
      (error) => end({ error }),
    );
  });
}

/** Waits for a call that another worker is making. It also waits for a paused worker, unless the call is safe to repeat. */
async function awaitCall(attempt: Attempt): Promise<AttemptResult> {
  const { journal, liveness, name, entry } = attempt;
  for (let polls = 0; !isObsolete(attempt) && entry.owner !== liveness.id && liveness.isAlive(entry.owner); polls++) {
    if (liveness.isSilent(entry.owner) && (entry.repeat === 'safe' || journal.isKilled(name))) break;
    await sleep(pollDelay(polls));
  }
  return { unknown: 'its worker stopped in the middle of the call' };
}
