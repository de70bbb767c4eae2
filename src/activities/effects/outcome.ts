/** Turns the result of an attempt into an outcome, and writes it to the journal. */

import { existsSync } from 'node:fs';
import { type ErrorKind, type Fault, messageOf, QanatError } from '../../common/errors.ts';
import { inDoubt } from '../../common/in-doubt.ts';
import type { Json } from '../../common/json.ts';
import { checkSize } from '../../common/size.ts';
import { isWithin } from '../../common/step-paths.ts';
import { clip } from '../../common/text.ts';
import type { Activities } from '../../protocol/activities.ts';
import type { Effect, Outcome, RunContext } from '../../protocol/effects.ts';
import { RepeatedFailure } from '../failures.ts';
import type { AttemptResult } from '../journal/attempt.ts';
import { watchCommand } from '../journal/command.ts';
import { Journal, subjectOf } from '../journal/journal.ts';
import { secretValues } from '../secrets.ts';
import { withoutLostSecrets } from '../settings/lost-secret.ts';
import type { Workspace } from '../workspace.ts';
import { maskEnding } from './masking.ts';
import type { Performer } from './performer.ts';
import type { Done, Work } from './work.ts';

/** A message travels inside a Temporal event, where storage cannot take it. There is room for the ends of two streams. */
const MESSAGE_CHARS = 9000;
const SAVE_AGAIN_MS = 1000;
/** The kind of an error that has none of its own. */
const DEFAULT_KINDS: Record<Effect['type'], ErrorKind> = {
  shell: 'shell',
  tool: 'tool',
  external: 'tool',
  worktree: 'setup',
  model: 'agent',
  attachment: 'agent',
  status_file: 'agent',
  conversation: 'setup',
  answer: 'setup',
  decision: 'setup',
  validation: 'setup',
  link: 'setup',
};

/** The part of an outcome that an attempt decides. It is not masked yet. */
export function resultOrFault(
  attempt: AttemptResult,
  work: Work | undefined,
  run: RunContext,
  { step, type }: Outcome,
): Partial<Done> & { fault?: Fault } {
  try {
    if ('error' in attempt) throw attempt.error;
    if ('unknown' in attempt) throw inDoubt(attempt.unknown, run, step);
    // Only a coding agent's own performer can read what it printed, and a stopped run no longer asks for that.
    if ('result' in attempt && type === 'model' && !(work && 'finish' in work))
      throw inDoubt('its coding agent has run, but its events could not be read', run, step);
    const finish = work && 'finish' in work ? work.finish : (result: Json) => ({ result });
    const done = 'done' in attempt ? attempt.done : finish(attempt.result);
    checkSize(done.result, run.maxValueBytes, "The step's result");
    return done;
  } catch (error) {
    const spend = work && 'command' in work ? work.monitor?.spend() : undefined;
    return { fault: faultOf(error, type), ...(spend && { spend }) };
  }
}

/** The reason why a result fails its step, if it does. */
export function faultInResult(performer: Performer<Effect>, effect: Effect, result: Json): Fault | undefined {
  try {
    performer.checkResult(effect, result);
    return undefined;
  } catch (error) {
    return faultOf(error, effect.type);
  }
}

/**
 * Gives the outcome that the journal holds, which is another worker's if that one was first. On a full disk the outcome
 * still goes to Temporal, and into the journal as soon as there is room.
 */
export function saveOutcome(
  run: RunContext,
  journal: Journal,
  name: string,
  outcome: Outcome,
  attempt: AttemptResult,
): Outcome {
  const failure = new RepeatedFailure(run.id, `Saving the outcome of ${outcome.step}`);
  const save = (): Outcome => {
    let saved = outcome;
    try {
      saved = journal.publish(name, outcome);
    } catch (error) {
      if (existsSync(journal.dir)) {
        failure.failed(error);
        setTimeout(save, SAVE_AGAIN_MS).unref();
        return outcome;
      }
    }
    failure.ended();
    attempt.recorded?.();
    return saved;
  };
  return save();
}

/**
 * Waits for the run's commands that have no outcome, or with `now` kills them, and saves the outcome of each.
 *
 * After a crash, the history may not say that a command has begun. A run that goes on asks for the command again, and so
 * adopts it. A run that is stopped first never asks, which leaves the command an orphan.
 */
export async function finishOrphanedCommands(
  workspace: Workspace,
  { run, within, now }: Parameters<Activities['strays']>[0],
): Promise<void> {
  const { project, liveness, pool } = workspace;
  const journal = Journal.of(project.stateDir, run.journal);
  const settings = await workspace.settingsOf(run);
  const secrets = secretValues(settings, run.secrets);

  const finish = async ([name, round]: [string, number]) => {
    const entry = journal.entry(name, round);
    if (entry?.via !== 'command' || (within !== undefined && !isWithin(entry.step, within))) return;
    if (now) journal.kill(name);
    const attempt = await watchCommand({ run, journal, liveness, pool, name, round, entry }, { secrets });
    if ('unknown' in withoutLostSecrets(attempt, settings)) return;
    const base: Outcome = { id: name, input: '', ...subjectOf(entry), ms: Date.now() - entry.at };
    const ending = maskEnding(resultOrFault(attempt, undefined, run, base), base.type, { run, settings });
    saveOutcome(run, journal, name, { ...base, ...ending }, attempt);
  };
  await Promise.all([...journal.effects()].filter(([name]) => !journal.isDone(name)).map(finish));
}

function faultOf(error: unknown, type: Effect['type']): Fault {
  const fault = error instanceof QanatError ? error.fault : { kind: DEFAULT_KINDS[type], message: messageOf(error) };
  return { ...fault, message: clip(fault.message, MESSAGE_CHARS) };
}
