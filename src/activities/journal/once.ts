/**
 * The rule that makes an effect happen once: every worker that is asked for it, however often, finds the same entry in
 * the journal. A command runs under a supervisor. A call, of a tool or a model, runs in the worker and dies with it.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { QanatError } from '../../common/errors.ts';
import { shellWord } from '../../common/text.ts';
import type { Done, Work } from '../effects/work.ts';
import {
  type Attempt,
  type AttemptResult,
  isKilled,
  isObsolete,
  killedError,
  pollDelay,
  timeoutError,
} from './attempt.ts';
import { type CommandWork, runCommand } from './command.ts';
import type { Entry } from './journal.ts';

const KILL_POLL_MS = 100;

interface Task extends Omit<Attempt, 'round' | 'entry'>, Omit<CommandWork, 'command'> {
  /** What the entry says of the effect. */
  subject: Omit<Entry, 'owner' | 'via' | 'repeat' | 'at'>;
  work: Work;
  abort: AbortController;
  timeoutMs?: number;
}

/** Begins the work, or waits for the attempt that has begun already. Only work that is safe to repeat gets another round. */
export async function once(task: Task): Promise<AttemptResult> {
  const { journal, liveness, name, abort, timeoutMs } = task;
  if (task.work.repeat === 'free' && 'run' in task.work) return makeCall(task, task.work.run, abort, timeoutMs);

  for (let round = 0; ; round++) {
    const work: Work = isKilled(task) ? failing(killedError()) : task.work;
    const mine: Entry = {
      ...task.subject,
      owner: liveness.id,
      via: 'command' in work ? 'command' : 'call',
      repeat: work.repeat === 'never' ? 'never' : 'safe',
      at: Date.now(),
    };
    const entry = await journal.begin(name, round, mine);
    const attempt: Attempt = { ...task, round, entry };
    const command = 'command' in task.work ? task.work.command : undefined;

    let result: AttemptResult;
    if (entry.via === 'command') result = await runCommand(attempt, { ...task, command });
    else if (entry === mine && 'run' in work) result = await makeCall(task, work.run, abort, timeoutMs);
    else result = await awaitCall(attempt);

    if (!('unknown' in result) || entry.repeat === 'never' || journal.has(`${name}.done`)) return result;
    result.recorded?.();
  }
}

/** Work that only fails. It goes through the journal too, so that it cannot replace the result of a worker that has begun. */
export function failing(error: unknown): Work {
  return { repeat: 'safe', run: () => Promise.reject(error) };
}

export function inDoubt(why: string, { id }: { id: string }, step: string): QanatError {
  return new QanatError(
    'in_doubt',
    `It is not known whether this step took effect: ${why}. Check whether its work was done. If it was, continue with ` +
      `\`qanat retry ${shellWord(id)} --set ${shellWord(`${step}=RESULT`)}\`; if not, with \`qanat retry ${shellWord(id)} --from ${shellWord(step)}\`.`,
  );
}

/** Runs the call until it ends, is killed or times out. If it ignores its signal, it is not waited for. */
function makeCall(
  place: Pick<Attempt, 'journal' | 'name'>,
  run: () => Promise<Done>,
  abort: AbortController,
  timeoutMs = Infinity,
): Promise<AttemptResult> {
  const began = Date.now();
  return new Promise<AttemptResult>((resolve) => {
    const end = (result: AttemptResult) => {
      clearInterval(timer);
      resolve(result);
    };
    const timer = setInterval(() => {
      const late = Date.now() - began >= timeoutMs;
      if (!late && !isKilled(place)) return;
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
  const { liveness, entry } = attempt;
  for (let polls = 0; !isObsolete(attempt) && entry.owner !== liveness.id && liveness.isAlive(entry.owner); polls++) {
    if (liveness.isSilent(entry.owner) && (entry.repeat === 'safe' || isKilled(attempt))) break;
    await sleep(pollDelay(polls));
  }
  return { unknown: 'its worker stopped in the middle of the call' };
}
