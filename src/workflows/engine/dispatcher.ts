/**
 * Gets effects to a worker in the cheapest way. The journal makes it harmless to ask twice, so an effect begins in a
 * local activity, which costs no round trip to the server. If it takes long, a normal activity adopts it.
 *
 * Only one local activity runs at a time, and it carries all the effects that are due. That batches their syncs and
 * markers, and it leaves a replay only one order in which to see them end. Step records are saved in the same queue.
 * An effect that is alone takes the rest of its loop with it, so that the worker can run ahead.
 */

import { TemporalFailure, workflowInfo } from '@temporalio/workflow';
import type { Json } from '../../common/json.ts';
import { sizeOf } from '../../common/size.ts';
import { patternOf } from '../../common/step-paths.ts';
import { clip, plural } from '../../common/text.ts';
import { type LocalReport, STAY_MS } from '../../protocol/activities.ts';
import type { Outcome, RunContext } from '../../protocol/effects.ts';
import { pack } from '../../protocol/pack.ts';
import type { Commands } from './commands.ts';
import { requireSigned } from './errors.ts';
import type { LoopOffers } from './loop-offers.ts';
import type { Recorder } from './recorder.ts';
import type { EffectRequest, RemoteEffects } from './remote.ts';
import { batchSummary } from './web-ui.ts';

/** A cancel waits for the workflow task to end, and a task that is lost again and again makes Temporal back off. */
const TASK_MS = 400;
/** The results of normal activities wait for it too. */
const BUSY_TASK_MS = 100;
/** A model call that takes longer would not end in a local activity. In format 1, no effect would. */
const QUICK_MS = 50;
/** Sending an input of this size takes longer than a local activity waits, so it would only be sent twice. */
const HEAVY_BYTES = 4 * 1024 * 1024;
const MAX_BATCH = 64;

interface Pending extends EffectRequest {
  resolve(outcome: Outcome | Promise<Outcome>): void;
  /** Of a look-up: called in place of handing it over. */
  miss?(): void;
}

export class Dispatcher {
  private readonly waiting: Pending[] = [];
  private readonly begun = new Map<string, Pending>();
  /** The steps, without their indexes, whose last effect took long. Their next goes straight to a normal activity. */
  private readonly slow = new Set<string>();
  /** By key: the effects that a worker has begun ahead, with the outcomes of those that have ended. */
  private readonly ahead = new Map<string, Outcome | undefined>();
  private task = { historyLength: 0, began: 0 };
  private queue?: Promise<void>;
  private remoteCount = 0;
  private isClosing = false;
  /** The run whose records are to be saved. */
  private recorded?: RunContext;

  constructor(
    private readonly commands: Commands,
    private readonly remote: RemoteEffects,
    private readonly records: Recorder,
    private readonly offers: LoopOffers,
  ) {}

  dispatch(request: EffectRequest): Promise<Outcome> {
    const outcome = this.takeAhead(request.call.key);
    if (outcome) return Promise.resolve(outcome);
    if (request.config.portable || request.recordFirst || isHeavy(request) || this.slow.has(siteOf(request)))
      return this.adopt(request);
    return new Promise((resolve) => {
      this.waiting.push({ ...request, resolve });
      void this.wake();
    });
  }

  /** For a call with `onlyHit`. Undefined unless the cache has its result at hand. */
  lookUp(request: EffectRequest): Promise<Outcome | undefined> {
    return new Promise((resolve) => {
      if (isHeavy(request)) return resolve(undefined);
      this.waiting.push({ ...request, resolve, miss: () => resolve(undefined) });
      void this.wake();
    });
  }

  /** Format 1 saved no records, and a run that began in it has to go on with the commands of that format. */
  saveRecordsOf(run: RunContext): void {
    if (run.format !== undefined) this.recorded = run;
  }

  saveSoon(): void {
    if (this.recorded) void this.wake();
  }

  /** Saves the last records. Undefined if there are none to save. */
  close(): Promise<void> | undefined {
    this.isClosing = true;
    return this.recorded && this.records.hasUnsaved ? this.wake() : undefined;
  }

  /** Makes sure that the queue is being worked on, and resolves when it is empty. */
  private wake(): Promise<void> {
    this.queue ??= this.drain().catch((error) => this.abandon(error));
    return this.queue;
  }

  private async drain(): Promise<void> {
    for (let isTaskOld = false; ; ) {
      // Every step that can go on asks for its next effect first, so that they share a batch. Format 1 waited less.
      await (this.recorded ? this.commands.settle() : this.commands.until(() => true));
      const hasEffects = this.waiting.length + this.begun.size > 0;
      const toSave = (this.isClosing ? this.records.hasUnsaved : this.records.isSaveDue) ? this.recorded : undefined;
      if (!hasEffects && !toSave) break;
      if ((hasEffects && isTaskOld) || this.commands.history.isTaskFull) await this.commands.endTask();
      if (toSave) await this.save(toSave);
      if (hasEffects) isTaskOld = await this.exchange(this.waiting.splice(0, MAX_BATCH));
    }
    this.queue = undefined;
  }

  /** One local activity. Tells whether the workflow task has been open for long enough. */
  private async exchange(batch: Pending[]): Promise<boolean> {
    const { begun, commands } = this;
    const earlier = [...begun.keys()];
    for (const pending of batch) begun.set(pending.call.key, pending);
    const { config, branch, summary, loop } = batch[0] ?? (begun.values().next().value as Pending);
    const { steps } = commands.localActivity(
      begun.size > 1
        ? batchSummary(
            config.name,
            [...begun.values()].map(({ call }) => call.step),
          )
        : clip(summary, 120),
    );
    const packed = pack({
      run: config.context,
      workspace: branch.workspace as string,
      begin: batch.map(({ call }) => call),
      begun: earlier,
      taskLeftMs: (this.remoteCount > 0 ? BUSY_TASK_MS : TASK_MS) - this.taskAgeMs(),
      mayStay: this.remoteCount === 0 && config.context.format !== undefined,
      loop: begun.size === 1 && this.remoteCount === 0 ? loop?.() : undefined,
      items: this.offers.takeItems(),
    });
    const report = await steps(...packed).then(requireSigned, (error): LocalReport => {
      if (!(error instanceof TemporalFailure)) throw error;
      return { outcomes: [], handOver: [...begun.keys()] };
    });

    commands.countMarker(Math.max(1, report.outcomes.length), sizeOf(report as unknown as Json), config.context);
    for (const [index, outcome] of report.outcomes.entries()) {
      if (index > 0 && !begun.has(outcome.key)) this.ahead.set(outcome.key, outcome);
      else this.take(outcome.key).resolve(outcome);
    }
    for (const key of report.begunAhead ?? []) this.ahead.set(key, undefined);
    commands.history.isBehind = this.ahead.size > 0;
    // A step may have asked for one of those while the activity ran.
    for (const pending of this.ahead.size > 0 ? this.waiting.splice(0) : []) {
      const outcome = this.takeAhead(pending.call.key);
      if (outcome) pending.resolve(outcome);
      else this.waiting.push(pending);
    }
    for (const pending of (report.handOver ?? []).map((key) => this.take(key))) {
      if (pending.miss) pending.miss();
      else pending.resolve(this.adopt(pending));
    }
    return report.rest === true;
  }

  /** If the activity fails, the run still goes on: its effects are on record by their outcomes. */
  private async save(run: RunContext): Promise<void> {
    const { records, bytes } = this.records.takeUnsaved();
    const isLast = this.isClosing && !this.records.hasUnsaved && workflowInfo().workflowId === run.id;
    await this.commands
      .localActivity(`Record ${plural(records.length, 'step')}`)
      .record(records, isLast ? run : undefined)
      .catch((error) => {
        if (!(error instanceof TemporalFailure)) throw error;
      });
    this.commands.countMarker(1, bytes, run);
  }

  private async adopt(request: EffectRequest): Promise<Outcome> {
    this.remoteCount++;
    const outcome = await this.remote.perform(request).finally(() => this.remoteCount--);
    this.commands.history.add(0, sizeOf(outcome as unknown as Json));
    const mayStay = request.config.context.format !== undefined && outcome.type !== 'model';
    if (outcome.ms < (mayStay ? STAY_MS : QUICK_MS) || outcome.reused !== undefined) this.slow.delete(siteOf(request));
    else this.slow.add(siteOf(request));
    return outcome;
  }

  private takeAhead(key: string): Outcome | undefined {
    const outcome = this.ahead.get(key);
    this.ahead.delete(key);
    this.commands.history.isBehind = this.ahead.size > 0;
    return outcome;
  }

  private take(key: string): Pending {
    const pending = this.begun.get(key);
    if (pending === undefined)
      throw new Error(`The history has an outcome for ${key}, which this run did not ask for.`);
    this.begun.delete(key);
    return pending;
  }

  /** Passes an error of the queue on to the effects that wait in it. */
  private abandon(error: unknown): void {
    this.queue = undefined;
    const pending = [...this.waiting.splice(0), ...this.begun.values()];
    this.begun.clear();
    if (pending.length === 0) throw error;
    for (const { resolve } of pending) resolve(Promise.reject(error));
  }

  /** Wall-clock time, which differs on replay. So it may only be sent to an activity, and never decide anything here. */
  private taskAgeMs(): number {
    const { historyLength, unsafe } = workflowInfo();
    if (historyLength !== this.task.historyLength) this.task = { historyLength, began: unsafe.now() };
    return unsafe.now() - this.task.began;
  }
}

const isHeavy = ({ call }: EffectRequest) => sizeOf(call as unknown as Json) >= HEAVY_BYTES;

/** The same for all the items of a loop. */
function siteOf({ call }: EffectRequest): string {
  return `${call.effect.type} ${patternOf(call.step)}`;
}
