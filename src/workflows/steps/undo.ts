/** `undo`: notes what each finished step leaves to be undone, and runs that when the work around it fails. */
import { type Fault, isRecoverable, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { clipMiddle } from '../../common/text.ts';
import { isCleanUp } from '../../dsl/analysis/step-names.ts';
import type { Step } from '../../dsl/plan.ts';
import type { Lock } from '../../protocol/coordination.ts';
import { TOPICS } from '../../protocol/effects.ts';
import { aside, hasChanged } from '../engine/branch.ts';
import type { Body, Scope, ScopeData } from '../engine/engine.ts';
import { asQanatError, keepsWork } from '../engine/errors.ts';
import { dataOf, storesFor, subPath } from '../engine/scope.ts';
import type { Undo as UndoOf } from '../engine/undos.ts';
import { lockOf } from './concurrency.ts';
import { locate } from './record.ts';
import { nextItems } from './rounds.ts';
import { runStep } from './run-step.ts';

type Undo = UndoOf<ScopeData>;

export interface UndoResult {
  taken: number;
  failures: Fault[];
}

const MESSAGE_CHARS = 1000;
const FAILURES_IN_MESSAGE = 5;

/** Runs a step that has an `undo`, and keeps that for later. */
export async function runUndoable(step: Step, outer: Scope, body: Body<Json>): Promise<Json> {
  const { engine, config, branch } = outer;
  const { chain } = config.context;
  const before = branch.retry?.lastChangeIn;
  if (branch.retry) branch.retry = { ...branch.retry, lastChangeIn: undefined };
  try {
    const result = await body({ ...outer, recordFirst: true });
    const madeIn = branch.retry?.lastChangeIn ?? (hasChanged(branch, chain?.generation) ? Infinity : 0);
    // What a run that ended `ok` has done is never undone, also not by a retry that reuses it.
    if (chain?.lastOk !== undefined && madeIn <= chain.lastOk) return result;
    const undo = step.undo as Step;
    const ctx = storesFor([undo], step.output === undefined ? outer.ctx : { ...outer.ctx, [step.output]: result });
    const scope = { ...dataOf(outer), ctx, pipe: result, run: undefined, pace: undefined };
    engine.undos.add({ step: undo, at: engine.now(), scope, lineage: branch.lineage });
    return result;
  } finally {
    if (branch.retry && before !== undefined)
      branch.retry = { ...branch.retry, lastChangeIn: Math.max(before, branch.retry.lastChangeIn ?? 0) };
  }
}

/** Undoes the finished steps at and inside `outer.path`, the latest first. Gives the error to go on with. */
export async function rollBack(error: unknown, outer: Scope): Promise<QanatError> {
  const failure = asQanatError(error);
  if (keepsWork(failure) || outer.stop.keepsWork) return failure;
  const { undos } = outer.engine;
  // Clean-up is not undone in its turn.
  const all = undos.take(outer.path).filter(({ scope }) => !isCleanUp(scope.path.slice(outer.path.length)));
  // A child workflow that was terminated may have left commands running.
  if (failure.kind === 'in_doubt' && all.length > 0) await outer.engine.awaitOrphanedCommands(outer);
  const failures: Fault[] = [];
  let first = 0;
  await outer.stop.duringCleanUp((stop) => {
    const scope = { ...outer, stop, ctx: {}, pipe: null, branch: aside(outer.branch) };
    return outer.engine.runInChunks<Undo[], UndoResult, void>(
      {
        type: 'undo',
        whole: all,
        advance: runUndos,
        next(done) {
          first += done.taken;
          failures.push(...done.failures);
          if (first >= all.length || stop.requested) return undefined;
          const job = nextItems(all, first, done.taken, scope);
          return {
            job,
            scope,
            steps: job.map(({ step }) => step),
            title: `undoes ${job[0]?.scope.path} and earlier steps`,
          };
        },
        result() {},
      },
      scope,
    );
  });
  // A timeout further out has ended this clean-up. The pipeline there does the rest.
  for (const undo of all.slice(first).reverse()) undos.add(undo, 0);
  if (failures.length === 0) return failure;
  const lines = failures
    .slice(0, FAILURES_IN_MESSAGE)
    .map(({ step, message }) => `Then ${step} failed too: ${message}`);
  return new QanatError(failure.kind, [failure.message, ...lines].join('\n'), {
    ...failure.details,
    // A test must not pass with a rollback that it has not stubbed.
    reason: failures.find(({ reason }) => reason === 'unstubbed')?.reason ?? failure.details.reason ?? 'not_undone',
  });
}

/** Goes on until they end, the history is full or the scope is stopped. */
export async function runUndos(undos: Undo[], scope: Scope): Promise<UndoResult> {
  const { engine, stop } = scope;
  const done: UndoResult = { taken: 0, failures: [] };
  for (const undo of undos) {
    if (stop.requested || engine.history.isFull()) break;
    const fault = await runUndo(undo, scope);
    done.taken++;
    if (fault === undefined) continue;
    done.failures.push(fault);
    engine.undos.addFailure(fault);
  }
  return done;
}

/** Gives its error, if it fails. The decision that it leaves tells a retry how it ended. */
async function runUndo({ step, scope: seen, lineage }: Undo, outer: Scope): Promise<Fault | undefined> {
  const { engine, config, meter, stop, run, locks = [] } = outer;
  const done: Scope = { ...seen, engine, config, meter, stop, run, locks, branch: { ...aside(outer.branch), lineage } };
  const scope = { ...done, path: subPath(done, 'undo') };
  const decide = (topic: string) => (stop.requested ? undefined : engine.decide({ topic }, topic, done));
  const isNew = ({ name }: Lock, held: Lock[]) => !held.some((each) => each.name === name);
  const runUnder = ([lock, ...rest]: Lock[], inner: Scope): Promise<Json | undefined> => {
    if (lock !== undefined) return engine.withLock(lock, inner, (locked) => runUnder(rest, locked));
    // An undo that names the lock of its own step has it already.
    const isHeld = step.concurrency && !isNew(lockOf(step.concurrency, inner), inner.locks ?? []);
    return runStep(isHeld ? { ...step, concurrency: undefined } : step, inner);
  };
  try {
    const result = await runUnder(seen.locks?.filter((lock) => isNew(lock, locks)) ?? [], scope);
    if (result === undefined) return undefined;
    if (done.attempt !== '') engine.undos.undone.push(done.path);
    await decide(TOPICS.startAgain);
    return undefined;
  } catch (error) {
    const { kind, message, step: path, label, file, line, reason } = locate(error, step, scope).fault;
    await decide(TOPICS.undoFailed);
    return { kind, message: clipMiddle(message, MESSAGE_CHARS), step: path, label, file, line, reason };
  }
}

/** Runs one attempt at an entry of a fan-out that may be dropped or tried again, and undoes it if it fails. */
export async function undoingFailure(attempt: Scope, body: Body<Json>): Promise<Json> {
  const undone = attempt.engine.undos.undone.filter((path) => `${path}.`.startsWith(`${attempt.path}.`));
  try {
    return await body(undone.length > 0 ? { ...attempt, undone: [...(attempt.undone ?? []), ...undone] } : attempt);
  } catch (error) {
    throw isRecoverable(asQanatError(error).kind) ? await rollBack(error, attempt) : error;
  }
}
