/** From how an attempt ended to the outcome that is recorded. */

import { type ErrorKind, type Fault, messageOf, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { checkSize } from '../../common/size.ts';
import { clip } from '../../common/text.ts';
import type { Effect, Outcome, RunContext } from '../../protocol/effects.ts';
import type { Ending } from '../journal/attempt.ts';
import type { Journal } from '../journal/journal.ts';
import { inDoubt } from '../journal/once.ts';
import type { Done, Performer, Work } from './performer.ts';

/** A message travels inside a Temporal event, where storage cannot take it. */
const MESSAGE_CHARS = 8000;
const SAVE_AGAIN_MS = 1000;
const KINDS: Record<Effect['type'], ErrorKind> = {
  shell: 'shell',
  tool: 'tool',
  model: 'agent',
  answer: 'setup',
  decision: 'setup',
  validation: 'setup',
};

export function conclude(
  ending: Ending,
  work: Work | undefined,
  run: RunContext,
  { step, type }: Outcome,
): Partial<Done> & { fault?: Fault } {
  try {
    if ('error' in ending) throw ending.error;
    if ('unknown' in ending) throw inDoubt(ending.unknown, run, step);
    const done =
      'done' in ending
        ? ending.done
        : work && 'finish' in work
          ? work.finish(ending.result)
          : { result: ending.result };
    checkSize(done.result, run.maxValueBytes, "The step's result");
    return done;
  } catch (error) {
    return { fault: faultOf(error, type) };
  }
}

export function judge(performer: Performer<Effect>, effect: Effect, result: Json): Fault | undefined {
  try {
    performer.judge(effect, result);
    return undefined;
  } catch (error) {
    return faultOf(error, effect.type);
  }
}

/** On a full disk the outcome still goes to Temporal, and into the journal as soon as there is room. */
export function record(journal: Journal, name: string, outcome: Outcome, ending: Ending): Outcome {
  try {
    const standing = journal.publish(name, outcome);
    ending.recorded?.();
    return standing;
  } catch {
    if (journal.has('.')) setTimeout(() => record(journal, name, outcome, ending), SAVE_AGAIN_MS).unref();
    else ending.recorded?.();
    return outcome;
  }
}

function faultOf(error: unknown, type: Effect['type']): Fault {
  const fault = error instanceof QanatError ? error.fault : { kind: KINDS[type], message: messageOf(error) };
  return { ...fault, message: clip(fault.message, MESSAGE_CHARS) };
}
