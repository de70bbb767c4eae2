/** Runs the rounds of a loop one after another in this workflow: those of a fold or a repeat, or of a fan-out without effects. */
import type { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { sizeOf } from '../../common/size.ts';
import { compile } from '../../dsl/expression/compile.ts';
import type { Step } from '../../dsl/plan.ts';
import { digest } from '../engine/branch.ts';
import type { Scope } from '../engine/engine.ts';
import { beginStep, endStep, failStep } from './record.ts';

const MIN_CHUNK_ITEMS = 1000;

export interface Rounds {
  /** The step of every round, if they all have the same. */
  step?: Step;
  /** The index, in the whole loop, of the first of these rounds. */
  first: number;
  count: number;
  /** Its steps have no effects and take no time. */
  isInstant: boolean;
  /** `run` waits between the rounds, so every round has to go through it. */
  hasPauses?: boolean;
  /** The rounds have no items of their own that could name them. */
  hasNoItems?: true;
  /** The round's path. */
  path(offset: number): string;
  /** Sets the round's `item` and `acc`. */
  enter(offset: number, round: Scope): void;
  /** Calls the engine's `offerLoop`. */
  offer?(offset: number): () => void;
  run(offset: number, round: Scope): Promise<Json | undefined>;
  /** Takes the round's result, and tells whether the loop is over. */
  finish(offset: number, round: Scope, result: Json | undefined): boolean;
  /** Throws, unless the loop goes on without the round. Only for a round that did not go through `run`. */
  fail(offset: number, failure: QanatError): void;
}

/** Goes on until the rounds end or the history is full. Then gives what `result` makes of the number that it ran. */
export async function runRounds<T>(rounds: Rounds, scope: Scope, result: (taken: number) => T): Promise<T> {
  const { engine } = scope;
  const body = rounds.hasPauses ? undefined : asFunction(rounds.step, scope);
  const state = { taken: 0, isOver: false };
  while (state.taken < rounds.count && !state.isOver && !engine.history.isFull()) {
    const offset = state.taken;
    if (body === undefined) {
      const round = roundScope(rounds, offset, scope, !rounds.isInstant || isRecorded(rounds, offset, scope));
      const withdraw = rounds.offer?.(offset);
      try {
        state.isOver = rounds.finish(offset, round, await rounds.run(offset, round));
      } finally {
        withdraw?.();
      }
      state.taken++;
    } else {
      if (engine.history.isTaskFull) await engine.endTask();
      scope.stop.check();
      runSync(rounds, body, scope, state);
    }
    engine.records.countItems(scope, state.taken - offset);
  }
  return result(state.taken);
}

/** A bare transform as a plain function. A loop of those costs no promise and no scope for each round. */
function asFunction(step: Step | undefined, { config }: Scope): ((scope: Scope) => Json) | undefined {
  const isBare =
    step?.kind === 'transform' &&
    step.if === undefined &&
    !step.undo &&
    !step.concurrency &&
    !config.stubs &&
    !config.from &&
    !config.restarts?.length;
  return isBare ? compile(step.value) : undefined;
}

/** As many rounds of a bare transform as fit into this workflow task. */
function runSync(
  rounds: Rounds,
  body: (scope: Scope) => Json,
  scope: Scope,
  state: { taken: number; isOver: boolean },
) {
  const step = rounds.step as Step;
  const { meter, engine } = scope;
  const limit = engine.history.taskWorkLimit;
  const round: Scope = { ...scope, item: null };
  const isItem = !rounds.hasNoItems;
  const begin = (offset: number) => beginStep(step, roundScope(rounds, offset, scope, true), isItem);
  let isRecording = true;
  for (; state.taken < rounds.count && !state.isOver && meter.work < limit; state.taken++) {
    const offset = state.taken;
    let result: Json;
    rounds.enter(offset, round);
    try {
      result = body(round);
    } catch (error) {
      rounds.fail(offset, failStep(error, step, begin(offset), isItem));
      continue;
    }
    isRecording &&= isRecorded(rounds, offset, scope);
    if (isRecording) endStep(step, begin(offset), isItem, result);
    state.isOver = rounds.finish(offset, round, result);
  }
}

function isRecorded({ first }: Rounds, offset: number, { engine, unrecorded }: Scope): boolean {
  return !unrecorded && engine.records.takeInstantRound(first + offset);
}

function roundScope(rounds: Rounds, offset: number, scope: Scope, recorded: boolean): Scope {
  const round: Scope = { ...scope, path: rounds.path(offset) };
  if (rounds.step !== undefined) round.looped = true;
  if (rounds.step !== undefined && !recorded) round.unrecorded = true;
  rounds.enter(offset, round);
  // These tell a retry which effect is which. Format 1 had neither.
  if (!rounds.isInstant && scope.config.context.format !== undefined) {
    round.loopPipe = scope.pipe;
    round.rounds = digest(`${scope.rounds}${JSON.stringify(round.item)}`);
  }
  return round;
}

/**
 * The items for the next chunk of a loop: twice as many as the last chunk ran, so that all the chunks together are sent
 * a small multiple of the list.
 */
export function nextItems<T>(items: T[], first: number, lastTaken: number, scope: Scope): T[] {
  return takeItems(items, first, Math.max(MIN_CHUNK_ITEMS, 2 * lastTaken), scope);
}

/** At most `count` items, and few enough to leave room in a payload for the rest of a child's input. */
export function takeItems<T>(items: T[], first: number, count: number, { config }: Scope): T[] {
  const end = Math.min(items.length, first + count);
  let room = config.context.maxValueBytes / 8;
  let index = first;
  while (index < end && room > 0) room -= sizeOf(items[index++] as Json) + 1;
  return items.slice(first, index);
}
