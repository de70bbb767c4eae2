/** The activities that the interpreter calls. Their names and results are in every history. */
import type { Fault } from '../common/errors.ts';
import type { JsonMap } from '../common/json.ts';
import type { Plan } from '../dsl/plan.ts';
import type { EffectCall, Outcome, RunContext } from './effects.ts';
import type { LogCursor, LogPage } from './logs.ts';
import type { Packed } from './pack.ts';
import type { StepRecord } from './records.ts';
import type { RunRequest } from './request.ts';
import type { SavedSettings } from './settings.ts';

/** The shortest, for an activity that is expected to end soon and for the embedded server. */
export const HEARTBEAT_TIMEOUT_MS = 3000;
/** The type of the failure with which a worker ends the attempts of one that has died. */
export const WORKER_STOPPED = 'WorkerStopped';

/** The task queue that only the workers of one workspace poll. */
export const workspaceQueue = (taskQueue: string, workspace: string): string => `${taskQueue}@${workspace}`;

/** A worker's identity names its workspace, so the server records where each workflow task went. */
export const workerIdentity = (process: string, workspace: string): string => `${process}#${workspace}`;
export const workspaceOfIdentity = (identity: string): string | undefined => /#(\w+)$/.exec(identity)?.[1];

/** All that a run uses. It is in the journal before the first effect, so no later change touches the run. */
export interface Admission {
  /** `run.started_at`: when the first run of its chain was admitted. Absent in format 1. */
  startedAt?: string;
  run: RunContext;
  plan: Plan;
  input: JsonMap;
  workspace: string;
  workspaceTimeoutMs: number;
  /** `run.dir`. */
  dir: string;
  /** The events of a run's end that some trigger listens to. */
  heard?: string[];
  /** Its trace is to be exported. */
  traced?: true;
  /** Absent in format 1. */
  settings?: SavedSettings;
  /** In a retry: each `--from` of the earlier runs of its chain, the latest first. */
  restarts?: Restart[];
  /** In a retry: the place where a model or untrusted code wrote in an earlier run. All commands come after that. */
  afterWrite?: string;
}

export interface Restart {
  step: string;
  generation: number;
}

export type AdmissionResult = Admission | ({ refusal: Fault } & Pick<Admission, 'heard'>);

/** A normal activity in this workspace is to decide. */
export interface Deferral {
  deferTo: string;
  /** Set if effects may have begun there: how long to wait for it, before another workspace decides afresh. */
  waitMs?: number;
}

/** `first`: it is the run's first workflow task. `startedAt` is the server's time of the run's start. */
export type FirstTask = { first: boolean; startedAt?: number };

export interface LocalBatch {
  run: RunContext;
  workspace: string;
  begin: EffectCall[];
  /** The keys of effects that an earlier batch began. */
  begun: string[];
  /** How much longer the workflow task may stay open. The workflow's own clock must not decide, so the report does. */
  taskLeftMs: number;
  /** Commands and tools may stay in local activities for `STAY_MS`, since nothing else of the workflow waits meanwhile. */
  mayStay?: boolean;
  /** With a batch of one effect: the loop that this is the next effect of. The worker may run ahead in it. */
  loop?: RestOfLoop;
  /** The items that a slice has yet to start. The worker may start one for each effect of the batch that succeeds. */
  items?: RestOfLoop;
}

/** How long a command or a tool call may take before it gets a normal activity, which shows its log as it comes. */
export const STAY_MS = 1000;

/** The type and the input of the child workflow that would run the rest of a loop. */
export interface RestOfLoop {
  type: string;
  input: object;
}

export interface LocalReport {
  /** Also those of effects that the worker has performed ahead, in their order. */
  outcomes: Outcome[];
  /** The keys of the other effects that it has begun ahead. */
  begunAhead?: string[];
  /** Effects for a normal activity to adopt: they take long, or this worker cannot reach them. */
  handOver?: string[];
  /** It is time to end the workflow task. */
  rest?: true;
}

export interface RemoteCall {
  run: RunContext;
  call: EffectCall;
  /** The effect may have begun in a workspace that is gone. With `moved`, it may run here if a repeat is harmless. */
  after?: { workspace: string; fate: 'moved' | 'lost' };
  /** The `next` of the effect's last `LogPage`. */
  logFrom?: LogCursor;
}

export interface Activities {
  /** Checks a request, applies this worker's caps and pins the definitions. */
  admit(request: RunRequest): Promise<AdmissionResult>;
  /** The same as a local activity. */
  admitQuickly(request: RunRequest, task: FirstTask): Promise<AdmissionResult | Deferral>;
  /** A local activity: begins effects, and reports as soon as any has ended. */
  steps(...batch: Packed<LocalBatch>): Promise<LocalReport>;
  /** Begins one effect, or adopts it, and waits for its end or for a page of its log. */
  step(...call: Packed<RemoteCall>): Promise<Outcome | LogPage>;
  /**
   * A local activity that returns what it is given, which puts step records into a marker of the history.
   * With `closing`, the run is at its end, and the worker notes how it leaves the files that it read.
   */
  record(records: StepRecord[], closing?: RunContext): Promise<StepRecord[]>;
  /** Ends the process trees and calls of these effects, and keeps those that have not begun from beginning. */
  kill(request: { run: RunContext; keys: string[] }): Promise<void>;
  /**
   * Waits for the commands of a stopped run, or of its step `within`, that a crash kept out of its history. With `now`,
   * it ends them.
   */
  strays(request: { run: RunContext; within?: string; now: boolean }): Promise<void>;
  /** Names the workspace of whichever worker takes it. With `join`, that workspace opens a journal for the run. */
  checkpoint(request: { join?: RunContext }): Promise<string>;
}
