/** How a schedule, a webhook or an event becomes runs. */
import type { Fault } from '../common/errors.ts';
import type { JsonMap } from '../common/json.ts';

/** Takes a `QanatEvent`, and gives `Fired`. */
export const EVENT_WORKFLOW_TYPE = 'event';
/** What a Temporal Schedule starts. Takes a `Slot`. */
export const SLOT_WORKFLOW_TYPE = 'scheduleSlot';
/** How the id of a trigger's schedule starts. */
export const SCHEDULE_PREFIX = 'qanat/';
/** In format 1: one for each trigger with `max_parallel_runs`, while any of its runs is open. */
export const QUEUE_WORKFLOW_TYPE = 'runQueue';
/** To a queue, with a `Ticket`. */
export const JOIN_SIGNAL = 'join';
/** From a queue to a run. */
export const TURN_SIGNAL = 'turn';

/** The events that are emitted when a run ends. An escalation is a failure too. */
export const RUN_EVENTS = {
  ok: 'RunCompleted',
  error: 'RunFailed',
  cancelled: 'RunCancelled',
  escalated: 'RunEscalated',
} as const;

/** The `on_settle` of a triggered run, unless its trigger has another. */
export const DELIVER_FAILURE = 'deliver_failure';
/** The values of `on_settle` that name no pipeline. */
export const ON_SETTLE_KEYWORDS = ['deliver', DELIVER_FAILURE, 'drop'];

export interface QanatEvent {
  type: string;
  input?: JsonMap;
  /** Inputs that were typed as text. Each takes the type that the pipeline of each trigger declares. */
  input_text?: Record<string, string>;
  /** How many runs led to it. */
  depth?: number;
}

/** Names the trigger of a schedule. A slot is one time at which the schedule is due. */
export interface Slot {
  /** The key of its trigger. */
  trigger: string;
  /** Changes when the trigger's timing does. */
  digest: string;
  /** `catch_up: all`: the schedule starts a workflow for every slot, one after another. */
  runsAll?: true;
}

/** A run's entry in a queue. Entries are ordered by `at`, in Unix milliseconds. */
export interface Ticket {
  run: string;
  queue: string;
  limit: number;
  at: number;
  /** Its trigger's name. With it, `queue` names a lock. Format 1 has none, and there `queue` is a workflow. */
  trigger?: string;
}

export interface Fired {
  /** In the order of the triggers, whether started now or before. */
  run_ids: string[];
  /** The events that its triggers with `emit` have emitted. */
  event_ids?: string[];
  /** Whether all of them had been started before. */
  duplicate: boolean;
  /** The error of each trigger that could not start a run, with the id that the run would have had. */
  failures: { run_id: string; error: Fault }[];
}

export interface TriggerActivities {
  /** Starts a run for each trigger that takes the event. A repeat starts none. */
  fireEvent(event: QanatEvent): Promise<Fired>;
  /** The latest slot that is due, of the schedule that started this workflow. In a backfill, the given one. */
  latestSlot(due: string): Promise<string>;
  /** With `catch_up: all`: the next slot after `done` that Temporal has dropped, or else `due`. */
  nextToCatchUp(slot: Slot, due: string, done?: string): Promise<string>;
  /** With `exclusive`, no later slot may fire while its run is open. */
  fireSlot(slot: Slot, due: string): Promise<Fired & { exclusive: boolean }>;
  /** Joining twice is harmless. */
  joinQueue(ticket: Ticket): Promise<void>;
  /** Returns when the run has closed, with any status. */
  untilClosed(run: { id: string }): Promise<void>;
}
