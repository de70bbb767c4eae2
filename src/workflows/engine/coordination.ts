/** A run's side of locks and events: it sends a request, and waits for the signal that answers it. */
import { type ActivityOptions, ParentClosePolicy, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { QanatError } from '../../common/errors.ts';
import type { JsonMap } from '../../common/json.ts';
import { clip } from '../../common/text.ts';
import { HEARTBEAT_TIMEOUT_MS } from '../../protocol/activities.ts';
import {
  type CoordinationActivities,
  type EffectsHome,
  EVENT_REPLY_SIGNAL,
  type EventName,
  type EventReply,
  GUARD_WORKFLOW_TYPE,
  guardId,
  LOCK_REPLY_SIGNAL,
  type LockReply,
  type LockRequest,
  lockKey,
  locksId,
  SUBSCRIBE_SIGNAL,
  type Subscription,
  UNLOCK_SIGNAL,
  UNSUBSCRIBE_SIGNAL,
  type Unlock,
} from '../../protocol/coordination.ts';
import { type Commands, RETRY_FOR_EVER } from './commands.ts';
import type { Body, Scope, WantedLock } from './engine.ts';
import { asQanatError, requireSigned } from './errors.ts';
import type { Waits } from './waits.ts';

/** Someone may have terminated the workflow that had the request. So it is sent again, each time twice as late. */
const ASK_AGAIN_MS = 3600_000;
const LAST_REPLY_MS = 60_000;

/** For one call of one of these activities. */
export function coordinate(commands: Commands, options?: Partial<ActivityOptions>) {
  return commands.activity<CoordinationActivities>({
    startToCloseTimeout: '3650 days',
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    retry: RETRY_FOR_EVER,
    ...options,
  });
}

export class Coordination {
  /** The requests that are open, each with its reply once that has come. */
  private readonly replies = new Map<string, LockReply | EventReply | undefined>();
  private guard?: Promise<unknown>;
  private count = 0;

  constructor(
    private readonly commands: Commands,
    private readonly waits: Waits,
  ) {}

  async withLock<T>(wanted: WantedLock, scope: Scope, body: Body<T>): Promise<T> {
    const { name, limit, title = lockKey(name), launchedAt, after } = wanted;
    const { engine, config, stop, locks = [] } = scope;
    const { taskQueue: queue } = workflowInfo();
    if (locks.some((held) => held.name === name && held.queue === queue))
      throw new QanatError('deadlock', `The step asks for the lock "${title}", which a step around it holds already.`);
    const holding = (id: string, epoch?: number) => ({
      ...scope,
      locks: [...locks, { id, name, limit, queue, epoch }],
    });
    // A test neither waits for real runs nor holds them up.
    if (config.real !== undefined) return body(holding(''));

    const sender = this.open(scope);
    const request: LockRequest = {
      ...sender,
      ...{ name, limit, at: launchedAt ?? Date.now() },
      ...(launchedAt !== undefined && { isLaunch: true }),
      ...(locks.length > 0 && { within: locks.map(({ id }) => id) }),
    };
    let reply: LockReply | undefined;
    try {
      this.guard ??= this.startGuard(scope);
      await this.guard;
      const send = () => coordinate(this.commands).requestLock(request, ...(after === undefined ? [] : [after]));
      reply = await this.awaitReply(request.id, send, { lock: title, name }, scope);
      if (reply?.circle) throw circleError(title, reply.circle, sender.run);
      stop.check();
      return await body(holding(request.id, reply?.epoch));
    } catch (error) {
      // A command may be running that this history knows nothing of: after a crash, or in a child that was terminated.
      if (reply && (stop.requested || asQanatError(error).kind === 'in_doubt'))
        await engine.awaitOrphanedCommands(scope);
      throw error;
    } finally {
      this.replies.delete(request.id);
      // The run ends after its outermost lock, so its guard is no longer needed.
      const isLast = scope.path === '' && this.replies.size === 0;
      await this.unlock({ id: request.id, guard: isLast ? guardId(sender.run) : undefined });
    }
  }

  async awaitEvent(name: EventName, scope: Scope, timeoutMs?: number): Promise<JsonMap | undefined> {
    const { commands, replies } = this;
    const { stop, config } = scope;
    const subscription: Subscription = { ...this.open(scope), since: config.startedAt as number };
    const { id } = subscription;
    let mailbox = '';
    const send = async () => {
      mailbox = requireSigned(await coordinate(commands).subscribe(name, subscription));
    };
    const stopListening = commands.onSignal<EventReply>(EVENT_REPLY_SIGNAL, (reply) => this.accept(reply));
    try {
      await this.awaitReply(id, send, name, scope, timeoutMs);
      const isOver = () => replies.get(id) !== undefined || stop.requested;
      // An event may have been sent in time while no worker was up. The mailbox has it before this last question.
      if (!isOver() && (await commands.signal(mailbox, SUBSCRIBE_SIGNAL, { ...subscription, isLast: true })))
        await commands.wait(isOver, LAST_REPLY_MS, 'Looks for the event a last time');
      const reply = replies.get(id) as EventReply | undefined;
      if (reply === undefined) await commands.signal(mailbox, UNSUBSCRIBE_SIGNAL, { id });
      return reply?.payload;
    } finally {
      stopListening();
      replies.delete(id);
    }
  }

  private open({ config: { context }, path }: Scope): Pick<Subscription, 'id' | 'from' | 'step' | 'run' | 'chain'> {
    const { workflowId, runId } = workflowInfo();
    const id = `${runId}/${++this.count}`;
    this.replies.set(id, undefined);
    return { id, from: { workflowId, runId }, step: path, run: context.id, chain: (context.chain ?? context).journal };
  }

  private accept(reply: LockReply | EventReply): boolean {
    if (this.replies.has(reply.id)) this.replies.set(reply.id, this.replies.get(reply.id) ?? reply);
    return this.replies.has(reply.id);
  }

  /** Gives `undefined` when the time is up or the scope is stopped. */
  private async awaitReply(
    id: string,
    send: () => Promise<unknown>,
    what: Parameters<Waits['show']>[0],
    scope: Scope,
    timeoutMs = Infinity,
  ): Promise<LockReply | undefined> {
    const isOver = () => this.replies.get(id) !== undefined || scope.stop.requested;
    const summary = clip(
      `${scope.config.name}: ${scope.path} waits for ${'lock' in what ? 'a lock' : 'an event'}`,
      120,
    );
    const end = Date.now() + timeoutMs;
    await send();
    const hide = isOver() ? undefined : this.waits.show(what, scope);
    for (let pause = ASK_AGAIN_MS; !isOver() && Date.now() < end; pause *= 2) {
      await this.commands.wait(isOver, Math.min(pause, end - Date.now()), summary);
      if (!isOver() && Date.now() < end) await send();
    }
    hide?.();
    return this.replies.get(id);
  }

  private async startGuard({ config, branch }: Scope): Promise<void> {
    // A request that arrived twice may be granted again after its step has ended.
    this.commands.onSignal<LockReply>(
      LOCK_REPLY_SIGNAL,
      (reply) => this.accept(reply) || this.unlock({ id: reply.id }),
    );
    const home: EffectsHome = {
      journal: config.context.journal,
      workspace: branch.workspace ?? (await this.commands.endTask()),
      patienceMs: config.workspaceTimeoutMs,
    };
    const workflowId = guardId(workflowInfo().workflowId);
    const staticSummary = 'Frees the locks of a workflow that is terminated';
    const options = { workflowId, args: [home], staticSummary, parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL };
    await this.commands.startChild(GUARD_WORKFLOW_TYPE, options).catch((error) => {
      if (!(error instanceof TemporalFailure)) throw error;
      throw new QanatError('setup', `The child workflow ${workflowId} could not be started: ${error.message}`);
    });
  }

  private unlock(message: Unlock): Promise<unknown> {
    return this.commands.signal(locksId(workflowInfo().taskQueue), UNLOCK_SIGNAL, message);
  }
}

function circleError(title: string, holders: string[], run: string): QanatError {
  const who = holders.map((id) => (id === run ? 'another step of this run' : `the run ${id}`)).join(' and ');
  const message = `The lock "${title}" is held by ${clip(who, 500)}, which waits for a lock that is held around this step.`;
  return new QanatError('deadlock', `${message} Take the locks in the same order everywhere.`);
}
