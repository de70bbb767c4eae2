/**
 * Runs steps inside a local activity, ahead of their workflow, so that many quick effects share that activity. The steps
 * are the interpreter's own, so each effect is the one that the workflow will ask for. The workflow then runs the same
 * steps, and finds their outcomes in the activity's report. Nothing else of what happens here is kept.
 */
import type { RestOfLoop } from '../protocol/activities.ts';
import { type EffectCall, mayRunAhead, type Outcome } from '../protocol/effects.ts';
import { type ChildInput, scopeOf } from './engine/child-input.ts';
import { addOutcome, callOf } from './engine/effects.ts';
import type { Engine, LoopType, Scope } from './engine/engine.ts';
import { HistoryUsage } from './engine/history.ts';
import { Recorder } from './engine/recorder.ts';
import { Stop } from './engine/stop.ts';
import { Undos } from './engine/undos.ts';
import { walkChunk } from './steps/dot/walk.ts';
import { type RangeResult, runEntry } from './steps/fan-out/entries.ts';
import { type Slice, scopeOfEntry } from './steps/fan-out/slice.ts';
import { runFoldChunk } from './steps/fold.ts';
import { runRepeatChunk } from './steps/repeat.ts';
import { runSequenceChunk } from './steps/sequence.ts';

/** It gives nothing if the workflow is to go on from this effect. */
type Perform = (call: EffectCall) => Promise<Outcome | undefined>;

const LOOPS: Record<LoopType, (job: never, scope: Scope) => Promise<unknown>> = {
  sequence: runSequenceChunk,
  fold: runFoldChunk,
  repeat: runRepeatChunk,
  graph: walkChunk,
};

/** It stops at the first step that needs Temporal, such as a timer, a lock or a child, and when the loop ends or fails. */
export function runLoopAhead({ type, input }: RestOfLoop, perform: Perform): Promise<void> {
  const { job } = input as ChildInput<never>;
  return new Promise((resolve) => {
    const end = () => resolve();
    LOOPS[type as LoopType](job, scopeAhead(input, perform, end)).then(end, end);
  });
}

/** The effect of each item that a slice has yet to start, up to the first item that fails before it has one. */
export async function* effectsOfItems({ input }: RestOfLoop): AsyncGenerator<EffectCall, undefined> {
  const { job: slice } = input as ChildInput<Slice>;
  const done: RangeResult = { results: [], drops: [] };
  let found: (call: EffectCall | 'none' | 'stop') => void;
  const scope = scopeAhead(
    input,
    (call) => new Promise(() => found(call)),
    () => found('stop'),
  );
  for (const offset of slice.entries.keys()) {
    const call = await new Promise<Parameters<typeof found>[0]>((resolve) => {
      found = resolve;
      runEntry(slice, offset, scopeOfEntry(slice, offset, scope), done).then(
        () => resolve(done.drops.length > 0 ? 'stop' : 'none'),
        () => resolve('stop'),
      );
    });
    if (call === 'stop') return;
    if (call !== 'none') yield call;
  }
}

function scopeAhead(input: object, perform: Perform, onHalt: () => void): Scope {
  // An error could be caught, and start a `finally` or another attempt. So the steps are left waiting for ever.
  const halt = () => new Promise<never>(onHalt);
  const known: Partial<Engine> = {
    records: new Recorder({ saveDue() {}, change() {} }),
    history: new HistoryUsage(),
    undos: new Undos(),
    conversations: new Map(),
    async effect(effect, scope, part = '') {
      if (!mayRunAhead(effect) || scope.recordFirst) return halt();
      const outcome = await perform(callOf(effect, scope, part));
      if (outcome === undefined || outcome.fault?.kind === 'cancelled') return halt();
      addOutcome(outcome, scope);
      return outcome;
    },
    now: Date.now,
    offerLoop: () => () => {},
    withDeadline: (ms, scope, body) => (ms === undefined ? body(scope) : halt()),
    async runInChunks(loop, scope) {
      return loop.type === 'fanOut' || loop.next(await loop.advance(loop.whole, scope), false) ? halt() : loop.result();
    },
  };
  const engine = new Proxy(known, { get: (_, name: keyof Engine) => known[name] ?? halt }) as Engine;
  return scopeOf(input as ChildInput<unknown>, engine, new Stop());
}
