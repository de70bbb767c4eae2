import { QanatError } from '../../common/errors.ts';
import { type Json, setOwn } from '../../common/json.ts';
import { shown } from '../../common/masks.ts';
import { plural, preview } from '../../common/text.ts';
import { isInstant, storesRead } from '../../dsl/analysis/plan-facts.ts';
import { compile } from '../../dsl/expression/compile.ts';
import { isTruthy } from '../../dsl/expression/values.ts';
import type { RepeatStep } from '../../dsl/plan.ts';
import { TOPICS } from '../../protocol/effects.ts';
import { hasChanged } from '../engine/branch.ts';
import type { Scope } from '../engine/engine.ts';
import { asQanatError } from '../engine/errors.ts';
import { evaluate, subPath } from '../engine/scope.ts';
import { locate } from './record.ts';
import { type Rounds, runRounds } from './rounds.ts';
import { runStep } from './run-step.ts';

/** Where a repeat stands between two rounds. */
export interface RepeatState {
  /** The index of the next round. */
  round: number;
  acc: Json;
  /** What the rounds last wrote to the `output` of `do`. */
  written?: Json;
  /** The next round has to wait for `every`. */
  pause?: boolean;
  /** `until` was true. */
  ended?: true;
}

/** The rounds from `state` up to the index `end`. */
export interface RepeatChunk {
  step: RepeatStep;
  state: RepeatState;
  end: number;
  /** How many levels of child workflows it may have below it. The step's own workflow has no limit. */
  levels?: number;
}

/** One workflow starts this many children of one level. Each level holds that many times the rounds of the one below. */
const CHILDREN_PER_LEVEL = 100;

const MAX_ROUNDS_IN_TEST = 1000;

export async function runRepeat(step: RepeatStep, outer: Scope): Promise<Json> {
  const { engine, config } = outer;
  const { timeoutMs, everyMs } = step;
  // A test does not pause, so there the timeout counts in rounds.
  const fitting = config.real && timeoutMs && everyMs ? Math.ceil(timeoutMs / everyMs) : Infinity;
  const max = Math.min(step.max ?? Number.MAX_SAFE_INTEGER, fitting);
  const scope = step.do.output === undefined ? outer : { ...outer, ctx: { ...outer.ctx } };
  const state: RepeatState = { round: 0, acc: step.init === undefined ? null : evaluate(step.init, scope) };
  // Rounds that do not build on one another only try the same thing again.
  const reads = storesRead(step.do);
  const isPoll = reads !== 'all' && !reads.has('acc') && !reads.has(step.do.output ?? 'acc');
  engine.records.countItems(scope, 0);

  const exhausted = (limit: string) => {
    // Once the history is full, only a child workflow may know the last result.
    const isKnown = state.round > 0 && !engine.history.isFull();
    const last = isKnown ? ` The last result was ${preview(shown(state.acc), 200)}.` : '';
    return locate(new QanatError('exhausted', `\`${step.until}\` was not true ${limit}.${last}`), step, scope);
  };
  const timedOut = () => exhausted(`within ${(timeoutMs ?? 0) / 1000} s`);
  const loop = async (inner: Scope) => {
    const inTest = outer.config.real === undefined ? Infinity : roundsInTest(step);
    if (inTest < max) {
      await runRepeatChunk({ step, state, end: inTest }, inner);
      if (state.ended) return state.acc;
      throw timedOut();
    }
    for (let end = max; ; end += max) {
      await runRepeatChunk({ step, state, end }, inner);
      if (state.ended) return state.acc;
      // A retry reuses the rounds with which the earlier run ran out, and then has `max` more.
      const [ranOut, place] = [{ topic: `exhausted:${end}` }, { ...inner, path: subPath(inner, `do[${end}]`) }];
      if (!isPoll && (await engine.recall(ranOut, place))) continue;
      if (!isPoll) await engine.decide(ranOut, true, place);
      throw exhausted(`after ${plural(end, 'round')}`);
    }
  };

  try {
    return await engine.withDeadline(timeoutMs, scope, loop, timedOut);
  } catch (error) {
    const { kind, details } = asQanatError(error);
    if (isPoll && kind === 'exhausted' && details.step === scope.path && !scope.stop.requested)
      await engine.decide({ topic: TOPICS.startAgain }, true, scope);
    throw error;
  }
}

/** A test does not wait, so its time is up after the rounds that would fit into the timeout. */
function roundsInTest({ timeoutMs, everyMs }: RepeatStep): number {
  if (timeoutMs === undefined) return Infinity;
  return Math.min(everyMs ? Math.ceil(timeoutMs / everyMs) : Infinity, MAX_ROUNDS_IN_TEST);
}

/** Moves `state` on, and gives it. */
export function runRepeatChunk(whole: RepeatChunk, scope: Scope): Promise<RepeatState> {
  const { step, state, end, levels } = whole;
  const { output } = step.do;
  let children = 0;
  return scope.engine.runInChunks<RepeatChunk, RepeatState, RepeatState>(
    {
      type: 'repeat',
      whole,
      advance: runRoundsHere,
      next(done, wasChild) {
        if (wasChild) scope.engine.records.countItems(scope, done.round - state.round);
        Object.assign(state, done);
        if (output !== undefined && state.written !== undefined) setOwn(scope.ctx, output, state.written);
        if (state.ended || state.round >= end) return undefined;
        if (levels !== undefined && (levels === 0 || children === CHILDREN_PER_LEVEL)) return undefined;
        const below = levels === undefined ? Math.floor(children / CHILDREN_PER_LEVEL) : levels - 1;
        children++;
        const job = { step: bare(step), state, end, levels: below };
        return { job, scope, steps: [job.step], title: `from round ${state.round}` };
      },
      result: () => state,
    },
    scope,
  );
}

/** A chunk does not need the stores that only these expressions read. */
const bare = (step: RepeatStep): RepeatStep => ({ ...step, init: undefined, if: undefined });

function runRoundsHere({ step, state, end }: RepeatChunk, scope: Scope): Promise<RepeatState> {
  const { engine, config } = scope;
  const { everyMs, do: body } = step;
  const until = compile(step.until);
  const first = state.round;

  const runAfterPause = async (round: Scope) => {
    // A test does not wait.
    if (state.pause && config.real === undefined)
      await engine.sleep(everyMs as number, scope, 'waits for its next round');
    const reused = engine.records.reused;
    const result = await runStep(body, round);
    // The earlier run has waited after the rounds that a retry reuses.
    state.pause = engine.records.reused === reused || hasChanged(scope.branch, config.context.chain?.generation);
    return result;
  };
  const rest = () => ({ job: { step: bare(step), state: { ...state }, end }, scope, steps: [bare(step)] });
  const rounds: Rounds = {
    step: body,
    first,
    count: end - first,
    isInstant: isInstant(body, config.pipelines),
    hasPauses: everyMs !== undefined,
    hasNoItems: true,
    path: (offset) => subPath(scope, `do[${first + offset}]`),
    enter(_offset, round) {
      round.item = scope.item;
      round.acc = state.acc;
    },
    ...(everyMs === undefined && { offer: () => engine.offerLoop('repeat', rest) }),
    run: (_offset, round) => (everyMs === undefined ? runStep(body, round) : runAfterPause(round)),
    finish(_offset, round, result) {
      state.round++;
      // A round that its `if` skipped leaves `acc` as it was.
      if (result !== undefined) state.acc = result;
      if (result !== undefined && body.output !== undefined) {
        setOwn(round.ctx, body.output, result);
        state.written = result;
      }
      round.acc = state.acc;
      if (isTruthy(until(round))) state.ended = true;
      return state.ended === true;
    },
    fail(_offset, failure) {
      throw failure;
    },
  };
  return runRounds(rounds, scope, () => state);
}
