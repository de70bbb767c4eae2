/** Runs work on another task queue, between the two effects that record it. See protocol/external.ts. */
import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowCancellationType,
  ParentClosePolicy,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { type ErrorKind, QanatError } from '../../common/errors.ts';
import { inDoubt } from '../../common/in-doubt.ts';
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { sizeOf } from '../../common/size.ts';
import { clip } from '../../common/text.ts';
import type { ExternalEffect, Outcome } from '../../protocol/effects.ts';
import type { ExternalStart } from '../../protocol/external.ts';
import { STOP_SIGNAL } from '../../protocol/messages.ts';
import { type RunRequest, WORKFLOW_TYPE } from '../../protocol/request.ts';
import { type Commands, UNCOUNTED } from './commands.ts';
import type { Dispatcher } from './dispatcher.ts';
import { addOutcome, type Effects } from './effects.ts';
import type { Scope } from './engine.ts';
import { calleeEnd, type End, failed, ownCodeEnd, plainJson, type Settled, settle } from './external-ends.ts';

/** How long a child that has to stop at once is still waited for. Its workers may be gone. */
const GRACE_MS = 10_000;
/** A worker that restarts must be able to take an activity, however short its timeout is. */
const MIN_PICK_UP_MS = 30_000;
const IDEMPOTENT_ATTEMPTS = 3;
/** Temporal's own default. The child's workers are not tuned as Qanat's are. */
const USER_TASK_TIMEOUT_MS = 10_000;

interface Job<Kind> {
  effect: ExternalEffect & { kind: Kind };
  start: ExternalStart;
  scope: Scope;
  summary: string;
  timeoutMs?: number;
}

export class Externals {
  constructor(
    private readonly commands: Commands,
    private readonly dispatcher: Dispatcher,
    private readonly effects: Effects,
  ) {}

  async perform(effect: ExternalEffect, scope: Scope, timeoutMs?: number): Promise<Outcome> {
    const { config, branch, path, attempt } = scope;
    // The part goes into the idempotency key, so each attempt gets a child of its own.
    const call = this.effects.callFor(effect, scope, `start${attempt}`);
    if (effect.kind !== 'pipeline' && effect.queue === workflowInfo().taskQueue)
      throw new QanatError('setup', `Only Qanat's workers poll "${effect.queue}". Give the queue of your own workers.`);
    const summary = clip(`${config.name}: ${path} ${effect.name}`, 120);
    let outcome = await this.dispatcher.dispatch({ call, config, branch, summary });

    const start = outcome.fault?.start;
    if (start !== undefined) {
      const { isUnfinished, ...end } = await this.run({ effect, start, scope, summary, timeoutMs });
      const recorded = { ...end, replaces: outcome.id, idempotencyKey: start.key };
      const second = { ...call, key: `${call.key} end`, since: undefined, effect: { ...effect, end: recorded } };
      outcome = isUnfinished
        ? { ...outcome, fault: undefined, ...end }
        : await this.dispatcher.dispatch({ call: second, config, branch, summary });
    }
    addOutcome(outcome, scope);
    return outcome;
  }

  private async run(job: Job<ExternalEffect['kind']>): Promise<End> {
    const { effect, scope } = job;
    if (effect.kind === 'activity') return this.runActivity({ ...job, effect } as Job<'activity'>);
    await this.reserve(job);
    if (scope.stop.requested) return failed('cancelled', 'The run was cancelled.');
    return effect.kind === 'pipeline' ? this.runCallee({ ...job, effect }) : this.runWorkflow(job as Job<'workflow'>);
  }

  /** Nothing of it goes to storage, so all of it counts towards the workflow task's message. */
  private reserve({ effect, scope }: Job<unknown>): Promise<void> {
    const inline = { ...scope.config.context, maxValueBytes: LIMITS.inlineValueBytes };
    return this.commands.reserve(sizeOf(effect as unknown as Json), inline);
  }

  private async runActivity(job: Job<'activity'>): Promise<End> {
    const { effect, scope, summary, timeoutMs = 0 } = job;
    const { name, queue, args, idempotent } = effect;
    const pickUpMs = Math.max(timeoutMs, MIN_PICK_UP_MS);
    const options = {
      taskQueue: queue,
      startToCloseTimeout: timeoutMs,
      scheduleToStartTimeout: pickUpMs,
      retry: { maximumAttempts: 1 },
      cancellationType: ActivityCancellationType.TRY_CANCEL,
      summary,
    };
    for (let attempt = 1; ; attempt++) {
      await this.reserve(job);
      if (scope.stop.requested) return failed('cancelled', 'The run was cancelled.');
      const cancellable = new CancellationScope();
      const running = cancellable.run(() => this.commands.activityNamed(name, args.map(plainJson), options));
      const settled = await settle(running).finally(scope.stop.listen((now) => now && cancellable.cancel()));
      this.commands.countResult(0, sizeOf(settled.result ?? null));
      if (settled.error && scope.stop.now) return STOPPED;

      const cause = settled.error instanceof ActivityFailure ? settled.error.cause : undefined;
      if (cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START')
        return failed('timeout', `No worker of the task queue "${queue}" took ${name} within ${pickUpMs / 1000} s.`);
      const isShutdown = cause instanceof ApplicationFailure && cause.type === 'WorkerShutdown';
      if (!isShutdown && !(cause instanceof TimeoutFailure)) return ownCodeEnd(settled, `The activity ${name}`);
      if (idempotent && attempt < IDEMPOTENT_ATTEMPTS) continue;
      const late = `did not end within its timeout of ${timeoutMs / 1000} s`;
      return cutOff(job, 'timeout', `the activity ${name} ${isShutdown ? 'was stopped with its worker' : late}`);
    }
  }

  private async runWorkflow(job: Job<'workflow'>): Promise<End> {
    const { effect, start, scope, timeoutMs } = job;
    return scope.stop.within(async (stop) => {
      let isLate = false;
      const expire = () => {
        isLate = true;
        stop.request(true);
      };
      const cancelDeadline = timeoutMs === undefined ? undefined : this.commands.startDeadline(timeoutMs, expire);
      const settled = await this.runChild(effect.name, effect.args.map(plainJson), {
        ...job,
        scope: { ...scope, stop },
      });
      cancelDeadline?.();

      const workflow = `workflow ${effect.name} (${start.id})`;
      const late = `${workflow} did not end within its timeout of ${(timeoutMs ?? 0) / 1000} s`;
      if (settled === undefined)
        return isLate ? cutOff(job, 'timeout', `the ${late}, nor when it was cancelled`) : STOPPED;
      if (settled.how === 'terminated') return cutOff(job, 'tool', `the ${workflow} was ended from outside`);
      if (settled.how === 'cancelled' && isLate) return failed('timeout', `The ${late}, and was cancelled.`);
      if (settled.how === 'cancelled' && stop.requested) return failed('cancelled', 'The run was cancelled.');
      return ownCodeEnd(settled, `The ${workflow}`);
    });
  }

  /** The callee is a run of its own. If an earlier run of this chain left it unfinished, this is its retry. */
  private async runCallee(job: Job<'pipeline'>): Promise<End> {
    const { effect, start, scope } = job;
    const { context, keep } = scope.config;
    const depth = (Number((scope.run?.trigger as RunRequest['trigger'])?.depth) || 0) + 1;
    if (depth > LIMITS.chainDepth)
      return failed(
        'limit',
        `A chain of runs is at its depth limit of ${LIMITS.chainDepth}. Do the calls form a cycle?`,
      );
    const request: RunRequest = {
      caller: {
        pipe: effect.pipe,
        workspace: scope.branch.workspace,
        afterWrite: effect.afterWrite,
        locks: scope.locks?.map(({ epoch: _epoch, ...lock }) => lock),
      },
      pipeline: effect.name,
      input: effect.input,
      identity: context.launcher,
      trigger: { kind: 'run', name: context.id, depth },
      reuse:
        start.retries === undefined ? undefined : { run: start.retries, keep: keep?.filter((step) => step === 'all') },
      nonce: context.journal,
      ...(context.noCache && { no_cache: true }),
    };
    const settled = await this.runChild(WORKFLOW_TYPE, [request], job);
    return settled === undefined ? STOPPED : calleeEnd(settled, start.id, effect.queue, scope);
  }

  /** A stop cancels the child, and so does any end of this workflow. Undefined if the child is no longer waited for. */
  private async runChild(type: string, args: unknown[], job: Job<unknown>): Promise<Settled | undefined> {
    const { commands } = this;
    const { effect, start, scope, summary } = job;
    const isRun = effect.kind === 'pipeline';
    const options = {
      workflowId: start.id,
      taskQueue: effect.queue,
      args,
      staticSummary: summary,
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      cancellationType: ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
      ...(!isRun && { workflowTaskTimeout: USER_TASK_TIMEOUT_MS }),
    };
    const cancellable = new CancellationScope();
    const starting = cancellable.run(() => commands.startChild<Json>(type, options, UNCOUNTED));
    let settled: Settled | undefined;
    const ended = settle(starting.then((child) => child.result())).then((value) => {
      settled = value;
    });
    await Promise.race([starting.catch(() => ended), ended]);

    const passOnStop = (now: boolean) => {
      cancellable.cancel();
      if (now && isRun) void commands.signal(start.id, STOP_SIGNAL, { now });
    };
    if (scope.stop.requested) passOnStop(scope.stop.now);
    await commands.until(() => settled !== undefined || scope.stop.now).finally(scope.stop.listen(passOnStop));
    if (settled === undefined) await commands.wait(() => settled !== undefined, GRACE_MS, `${summary} is stopping`);
    commands.countResult(0, sizeOf(settled?.result ?? null));
    return settled;
  }
}

/** The run does not wait to hear how the work ends. */
const STOPPED: End = { ...failed('cancelled', 'The run was cancelled.'), isUnfinished: true };

/** Nobody knows how far the work got. `kind` is the error's if it is idempotent. */
function cutOff({ effect, scope }: Job<'workflow' | 'activity'>, kind: ErrorKind, why: string): End {
  if (effect.idempotent) return failed(kind, `The step was cut off: ${why}.`);
  return { fault: inDoubt(why, scope.config.context, scope.path).fault };
}
