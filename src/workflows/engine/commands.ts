/** The only code that starts activities, timers, child workflows and signals. It counts what each adds to the history. */
import {
  type ActivityOptions,
  CancellationScope,
  type ChildWorkflowOptions,
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  isCancellation,
  proxyActivities,
  proxyLocalActivities,
  scheduleActivity,
  setHandler,
  sleep,
  startChild,
  TemporalFailure,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { isMap } from '../../common/json.ts';
import type { Activities } from '../../protocol/activities.ts';
import type { RunContext } from '../../protocol/effects.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../../protocol/request.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { requireSigned } from './errors.ts';
import { EVENTS_PER_CALL, HistoryUsage } from './history.ts';

export const RETRY_FOR_EVER = { initialInterval: 100, maximumInterval: 2000 };
/** For an activity that may wait for days, and that nobody waits for by the second. */
export const LONG_HEARTBEAT_TIMEOUT_MS = 60_000;

/** The events of a command that `reserve` has counted, or that a workflow issues only a few times, which its limits allow for. */
export const UNCOUNTED = 0;
/** Starting and cancelling a timer. Most deadlines never fire. */
const DEADLINE_EVENTS = 2;

type Handler = (message: never) => void;

export class Commands {
  readonly history = new HistoryUsage();
  private readonly handlers = new Map<string, Set<Handler>>();
  private endingTask?: Promise<string>;
  /** A time of the workflow's clock that a replay is known to see too. */
  private recordedTime = 0;

  /** For one call of a normal activity. */
  activity<A = Activities>(options: ActivityOptions, events = EVENTS_PER_CALL) {
    this.history.add(events);
    return proxyActivities<A>(options);
  }

  /** Calls an activity that is not Qanat's. `reserve` has counted it. */
  activityNamed(name: string, args: unknown[], options: ActivityOptions): Promise<unknown> {
    return scheduleActivity(name, args, options);
  }

  /** For one call of a local activity. Its size is known only from its result: see `countMarker`. */
  localActivity(summary: string) {
    return proxyLocalActivities<Activities>({
      startToCloseTimeout: '1 minute',
      retry: { maximumAttempts: 1 },
      summary,
    });
  }

  /** Counts the result of a local activity. `weight` is the number of events that it is as costly to replay as. */
  countMarker(weight: number, bytes: number, run: RunContext): void {
    this.history.add(weight, bytes);
    this.history.addSent(bytes, run);
    this.recordedTime = Date.now();
  }

  /**
   * Makes sure that a replay sees the time that the workflow's clock shows now. A query can end a workflow task that
   * has no command yet, and a replay gives such a task the time of the next. So this issues one that changes nothing.
   */
  recordTime(): void {
    if (Date.now() === this.recordedTime) return;
    this.recordedTime = Date.now();
    this.history.add(1);
    upsertMemo({ time: undefined });
  }

  /** Counts the result of an activity or a child, which always arrives in a new workflow task. */
  countResult(events: number, bytes: number): void {
    this.history.beginTask(workflowInfo().historyLength);
    this.history.add(events, bytes);
  }

  startChild<Result>(type: string, options: ChildWorkflowOptions & { args: unknown[] }, events = EVENTS_PER_CALL) {
    this.history.add(events);
    return startChild<(...args: unknown[]) => Promise<Result>>(type, {
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      ...options,
    });
  }

  /** Waits until this workflow task has room for one more activity or child with an input of this size, and counts it. */
  async reserve(bytes: number, run: RunContext): Promise<void> {
    while (this.history.isTaskMessageFull) await this.endTask();
    this.history.addSent(bytes, run);
    this.history.add(EVENTS_PER_CALL, bytes);
  }

  /**
   * Ends the workflow task. What the workflow has decided so far is then in its history, and no crash can change it.
   * Gives the workspace of a worker that is up.
   */
  endTask(): Promise<string> {
    this.endingTask ??= this.checkpoint().finally(() => {
      this.endingTask = undefined;
    });
    return this.endingTask;
  }

  /** An empty activity. With `join`, any worker of the fleet may take it, and its workspace opens a journal for the run. */
  async checkpoint(join?: RunContext): Promise<string> {
    const { checkpoint } = this.activity({
      startToCloseTimeout: 3000,
      retry: RETRY_FOR_EVER,
      allowEagerDispatch: join === undefined,
      summary: join ? 'Choose a workspace' : 'Record progress',
    });
    const workspace = requireSigned(await checkpoint({ join }));
    this.countResult(0, 0);
    return workspace;
  }

  /** Resumes once all other code of this workflow that can go on has done so. */
  async settle(): Promise<unknown> {
    // The SDK tests a condition at once, after the synchronous part of a job, and whenever nothing else is left to run.
    await undefined;
    let tests = 0;
    return condition(() => tests++ > 0);
  }

  /** Waits for this workflow's own state. Its timer is not counted, so only use `ms` a bounded number of times. */
  until(isMet: () => boolean, ms?: number): Promise<unknown> {
    return ms === undefined ? condition(isMet) : condition(isMet, ms);
  }

  /** Waits for something from outside, or for `ms`. Either way the workflow goes on in a new task. */
  wait(isMet: () => boolean, ms: number | undefined, summary: string, events = EVENTS_PER_CALL): Promise<unknown> {
    this.history.add(events);
    return ms === undefined ? condition(isMet) : condition(isMet, ms, { summary });
  }

  /** Calls `fire` after `ms`, unless the function that it returns is called first. */
  startDeadline(ms: number, fire: () => void): () => void {
    this.history.add(DEADLINE_EVENTS);
    const timer = new CancellationScope();
    timer
      .run(() => sleep(ms, { summary: 'Deadline' }))
      .then(fire, (error) => {
        if (!isCancellation(error)) throw error;
      });
    return () => timer.cancel();
  }

  /** A workflow that has closed no longer needs the message, so that is no error, and gives false. */
  async signal(workflowId: string, name: string, message: object, runId?: string): Promise<boolean> {
    this.history.add(EVENTS_PER_CALL);
    try {
      await CancellationScope.nonCancellable(() => getExternalWorkflowHandle(workflowId, runId).signal(name, message));
      return true;
    } catch (error) {
      if (!(error instanceof TemporalFailure)) throw error;
      return false;
    }
  }

  /** Gives the function that removes the handler. A signal that the project's owner did not send is ignored. */
  onSignal<T extends object>(name: string, handler: (message: T) => void): () => void {
    const known = this.handlers.get(name);
    const handlers = (known ?? new Set<Handler>()).add(handler);
    if (known === undefined) {
      this.handlers.set(name, handlers);
      setHandler(defineSignal<[T]>(name), (message) => {
        if (!isMap(message as unknown) || isUnsigned(message)) return;
        this.history.add(EVENTS_PER_CALL / 2);
        // What a handler starts must not end with the workflow's own cancellation.
        void CancellationScope.nonCancellable(async () => {
          for (const each of [...handlers]) each(message as never);
        });
      });
    }
    return () => handlers.delete(handler);
  }
}
