/**
 * How runs share locks and get events. A run sends its request with an activity, and is then woken by a signal. So
 * nothing polls or heartbeats while it waits.
 */
import type { JsonMap } from '../common/json.ts';

/** One execution of a workflow. */
export interface Address {
  workflowId: string;
  runId: string;
}

/** One workflow keeps all the locks of a task queue, so that it can see a circle of waits. It never ends. */
export const LOCKS_WORKFLOW_TYPE = 'locks';
export const locksId = (taskQueue: string): string => `locks/${taskQueue}`;
/** A child of each workflow that asks for a lock. Temporal cancels it when its parent closes in any way. */
export const GUARD_WORKFLOW_TYPE = 'lockGuard';
export const guardId = (workflowId: string): string => `${workflowId}/locks`;

/** To the locks, with a `LockRequest`. */
export const ACQUIRE_SIGNAL = 'acquire';
/** To the locks, with a `Reservation`. */
export const RESERVE_SIGNAL = 'reserve';
/** To the locks, with an `Unlock`. It also ends a wait. */
export const UNLOCK_SIGNAL = 'unlock';
/** From the locks to a guard, with `{}`: its parent has freed its last lock, and asks for no more. */
export const DISMISS_SIGNAL = 'dismiss';
/** From a guard to the locks, with a `ClosedWorkflow`. */
export const CLOSED_SIGNAL = 'closed';
/** From the locks to a run, with a `LockReply`. */
export const LOCK_REPLY_SIGNAL = 'lock';
/** Query of the locks. It takes a list of names, and gives for each the ids of the runs that hold it. */
export const HOLDERS_QUERY = 'holders';

/** A lock is named by its key, and by who may use that key. A definition sent over MCP cannot name the operator's locks. */
export const lockName = (space: 'key' | 'mcp' | 'trigger', key: string): string => `${space}:${key}`;
export const lockKey = (name: string): string => name.slice(name.indexOf(':') + 1);

export interface Lock {
  name: string;
  limit: number;
}

/** A lock that a step, or one around it, holds. */
export interface HeldLock extends Lock {
  /** Of its request. */
  id: string;
  /** The task queue whose lock it is. */
  queue: string;
  /** See `LockReply`. */
  epoch?: number;
}

export interface LockRequest extends Lock {
  /** Asking twice with one id is harmless. */
  id: string;
  from: Address;
  /** The path of the step. */
  step: string;
  /** The ids of the run, and of the journal of its chain's first run. */
  run: string;
  chain: string;
  /** When it arrived, in Unix milliseconds. Requests are granted in this order. */
  at: number;
  /** `at` is the launch of the run, so it may be one of many that came while no worker was up. */
  isLaunch?: true;
  /** The ids of the requests whose locks cannot be released before this one is granted. */
  within?: string[];
}

/** Keeps the place of a run that has just been launched, for a moment. Its `id` is the run's. */
export type Reservation = Pick<LockRequest, 'id' | 'name' | 'limit' | 'at'>;

export interface Unlock {
  /** Of the request. */
  id: string;
  /** The id of a guard to dismiss. Its parent must not do that itself: it might be terminated before the lock is free. */
  guard?: string;
}

export interface LockReply {
  id: string;
  /** With `limit: 1`: a number that stays the same until another chain holds the lock. */
  epoch?: number;
  /** It is refused, because these runs hold the lock and wait for one that the asking step holds. */
  circle?: string[];
}

/** Where the effects of a workflow were performed. */
export interface EffectsHome {
  journal: string;
  workspace: string;
  /** How long to wait for a worker of that workspace. */
  patienceMs: number;
}

export interface ClosedWorkflow {
  runId: string;
  home: EffectsHome;
}

/** One workflow for each type and key keeps those events, and the steps that wait for them. */
export const MAILBOX_WORKFLOW_TYPE = 'mailbox';
/** To a mailbox, with a `PostedEvent`. */
export const POST_SIGNAL = 'post';
/** To a mailbox, with a `Subscription`. */
export const SUBSCRIBE_SIGNAL = 'subscribe';
/** To a mailbox, with the `id` of a subscription. */
export const UNSUBSCRIBE_SIGNAL = 'unsubscribe';
/** From a mailbox to a run, with an `EventReply`. */
export const EVENT_REPLY_SIGNAL = 'event';
/** Query of a mailbox. It takes the id of an event, and gives the ids of the runs that it has woken. */
export const WOKEN_QUERY = 'woken';

export interface EventName {
  event: string;
  key?: string;
}

export interface PostedEvent {
  /** Posting twice with one id is harmless. */
  id: string;
  /** When it was sent, in Unix milliseconds. */
  at: number;
  payload: JsonMap;
}

export interface Subscription extends Pick<LockRequest, 'id' | 'from' | 'step' | 'run' | 'chain'> {
  /** When the chain began. Earlier events do not count. */
  since: number;
  /** The step's time is up, so it wants an answer even if there is no event. */
  isLast?: true;
}

export interface EventReply {
  id: string;
  payload?: JsonMap;
}

export interface CoordinationActivities {
  /** `after`: the id of the queue in which format 1 keeps the runs of the same trigger. Those go first. */
  requestLock(request: LockRequest, after?: string): Promise<void>;
  /** Returns when no effect of the step is running in this workspace, and its closed workflow can begin no more. */
  awaitEffects(place: { journal: string; step: string }): Promise<void>;
  /** Gives the id of the mailbox. */
  subscribe(name: EventName, subscription: Subscription): Promise<string>;
  /** Whether a run that started before this time is still open. */
  hasOlderRun(time: number): Promise<boolean>;
}
