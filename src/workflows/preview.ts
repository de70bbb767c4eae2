/**
 * Walks a plan without Temporal, for `--dry-run`, as far as the results are known without running anything. The steps
 * are the interpreter's own, so each effect is exactly the one that a run would ask for.
 */
import { QanatError } from '../common/errors.ts';
import { type JsonMap, own } from '../common/json.ts';
import type { Pipeline, Plan, Step } from '../dsl/plan.ts';
import type { EffectCall, Outcome, RunContext } from '../protocol/effects.ts';
import type { StepRecord } from '../protocol/records.ts';
import { addOutcome, callOf } from './engine/effects.ts';
import type { ChunkedLoop, Engine, Scope } from './engine/engine.ts';
import { HistoryUsage } from './engine/history.ts';
import { Pool } from './engine/pool.ts';
import { Recorder, type StepPlace } from './engine/recorder.ts';
import { Stop } from './engine/stop.ts';
import { Undos } from './engine/undos.ts';
import { type EntryRange, entryScope, type RangeResult, runEntry } from './steps/fan-out/entries.ts';
import { runSequence } from './steps/sequence.ts';

export interface Launch {
  plan: Plan;
  input: JsonMap;
  run: RunContext;
  dir: string;
}

/** Gives an effect's outcome, or nothing if it would have to be performed. */
export type Foresee = (call: EffectCall, step: Step) => Promise<Outcome | undefined>;

/** Its kind passes through every `retry` and `continue`, and runs no `undo`. */
function unknown(): never {
  throw new QanatError('stale', 'Only a run can know what follows.');
}

class StepRecorder extends Recorder {
  readonly steps = new WeakMap<StepRecord, Step>();

  override begin(step: Step, place: StepPlace, label?: string): StepRecord {
    const record = super.begin(step, place, label);
    this.steps.set(record, step);
    return record;
  }
}

export async function preview({ plan, input, run, dir }: Launch, foresee: Foresee): Promise<void> {
  const { name, file, steps } = own(plan.pipelines, plan.entry) as Pipeline;
  const engine = previewEngine(foresee);
  const scope: Scope = {
    engine,
    config: { context: run, name, pipelines: plan.pipelines, workspaceTimeoutMs: 0 },
    ...{ path: '', attempt: '', file, depth: 0, ctx: { ...input }, pipe: null },
    run: { id: run.id, dir, trigger: { kind: 'manual' }, started_at: new Date().toISOString() },
    branch: { lineage: '', passes: [], dropped: [] },
    meter: engine.history.meter,
    stop: new Stop(),
  };
  await runSequence('steps', steps, scope).catch((error) => {
    if (!(error instanceof QanatError)) throw error;
  });
}

function previewEngine(foresee: Foresee): Engine {
  const records = new StepRecorder({ saveDue() {}, change() {} });
  const history = new HistoryUsage();
  let tasks = 0;
  const known: Partial<Engine> = {
    records,
    history,
    undos: new Undos(),
    async effect(effect, scope, part = '') {
      const step = records.steps.get(scope.record as StepRecord) as Step;
      const outcome = (await foresee(callOf(effect, scope, part), step)) ?? unknown();
      addOutcome(outcome, scope);
      return outcome;
    },
    now: Date.now,
    offerLoop: () => () => {},
    decide: async () => {},
    recall: async () => undefined,
    endTask: async () => history.beginTask(++tasks),
    withDeadline: (_ms, scope, body) => body(scope),
    withLock: (_lock, scope, body) => body(scope),
    pool: (...args) => new Pool(...args),
    async runInChunks(loop, scope) {
      const advance = loop.type === 'fanOut' ? (everyEntry as unknown as typeof loop.advance) : loop.advance;
      return loop.next(await advance(loop.whole, scope), false) ? unknown() : loop.result();
    },
  };
  // All else waits for something.
  return new Proxy(known, { get: (_, name: keyof Engine) => known[name] ?? unknown }) as Engine;
}

/** An entry that would run says nothing about the others, so they are all looked at. */
const everyEntry: ChunkedLoop<EntryRange, RangeResult, never>['advance'] = async (range, scope) => {
  const done: RangeResult = { results: [], drops: [] };
  let failure: unknown;
  for (const offset of range.entries.keys())
    await runEntry(range, offset, entryScope(range, offset, scope), done).catch((error) => {
      failure = error;
    });
  if (failure !== undefined) throw failure;
  return done;
};
