/** The rule that makes an effect happen once: whoever asks, and however often, meets the same entry in the journal. */
import { QanatError } from '../../common/errors.ts';
import { shellWord } from '../../common/text.ts';
import type { Work } from '../effects/performer.ts';
import { type Attempt, type AttemptResult, isKilled, killedError } from './attempt.ts';
import { awaitCall, makeCall } from './call.ts';
import { type CommandWork, runCommand } from './command.ts';
import type { Entry } from './journal.ts';

interface Task extends Omit<Attempt, 'round' | 'entry'>, Omit<CommandWork, 'command'> {
  /** What the entry says of the effect. */
  subject: Omit<Entry, 'owner' | 'via' | 'repeat' | 'at'>;
  work: Work;
  abort: AbortController;
  timeoutMs?: number;
}

/** Begins the work, unless somebody has; then it sees their attempt to its end. It never guesses. */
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

    let ending: AttemptResult;
    if (entry.via === 'command') ending = await runCommand(attempt, { ...task, command });
    else if (entry === mine && 'run' in work) ending = await makeCall(task, work.run, abort, timeoutMs);
    else ending = await awaitCall(attempt);

    if (!('unknown' in ending) || entry.repeat === 'never' || journal.has(`${name}.done`)) return ending;
    ending.recorded?.();
  }
}

/** A refusal goes through the journal like any work, so that it cannot overtake another worker that has begun. */
export function failing(error: unknown): Work {
  return { repeat: 'safe', run: () => Promise.reject(error) };
}

export function inDoubt(why: string, { id }: { id: string }, step: string): QanatError {
  return new QanatError(
    'in_doubt',
    `Nobody can tell whether this step took effect: ${why}. Check what it was to do. If it was done, go on with ` +
      `\`qanat retry ${shellWord(id)} --set ${shellWord(`${step}=RESULT`)}\`; if not, with \`qanat retry ${shellWord(id)} --from ${shellWord(step)}\`.`,
  );
}
