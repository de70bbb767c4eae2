/** All that a step can see and do. Steps use this interface, and never Temporal itself. */
import type { QanatError } from '../../common/errors.ts';
import type { Json, JsonMap } from '../../common/json.ts';
import type { Env } from '../../dsl/expression/compile.ts';
import type { Pipelines, Step } from '../../dsl/plan.ts';
import type { Restart } from '../../protocol/activities.ts';
import type { EventName, HeldLock, Lock } from '../../protocol/coordination.ts';
import type {
  CacheRequest,
  DecisionEffect,
  Effect,
  ExternalEffect,
  Outcome,
  Pace,
  RunContext,
  Worktree,
} from '../../protocol/effects.ts';
import type { CHILD_TYPES, Question, WaitingFor } from '../../protocol/messages.ts';
import type { Observed, StepPattern, Stub } from '../../protocol/request.ts';
import type { BranchState } from './branch.ts';
import type { HistoryUsage } from './history.ts';
import type { Pool, Task } from './pool.ts';
import type { Recorder, StepPlace } from './recorder.ts';
import type { Stop } from './stop.ts';
import type { Undos } from './undos.ts';

/** Each workflow has one engine, which owns all the state that its steps share. */
export interface Engine {
  readonly records: Recorder;
  readonly history: HistoryUsage;
  readonly undos: Undos<ScopeData>;
  /** By name: the agent step that has a conversation, and then those that wait for it. */
  readonly conversations: Map<string, Scope[]>;

  /**
   * Performs an effect exactly once, whatever crashes, and gives its outcome, failed or not. `part` tells apart the
   * effects of a step that has several. Throws if the scope is stopped before the effect, or the effect is killed.
   */
  effect(effect: Effect, scope: Scope, part?: string): Promise<Outcome>;
  /** The same for work that the workers of another task queue do. A stop reaches it, and only its outcome says so. */
  external(effect: ExternalEffect, scope: Scope, timeoutMs?: number): Promise<Outcome>;
  /** Waits for a person's answer. A retry reuses the answer that the earlier run got, and then does not `notify`. */
  ask(question: Omit<Question, 'step'>, scope: Scope, timeoutMs?: number, notify?: Notify): Promise<Json>;
  /** Puts what timing decided into the history. Nothing may act on the decision before this returns. */
  decide(decision: Decision, value: Json, scope: Scope): Promise<void>;
  /** What the earlier run decided, if this is a retry that may still reuse it. */
  recall(decision: Decision, scope: Scope): Promise<Json | undefined>;
  /** Waits for the commands in the scope that began just before a crash, and that the stopped run has not asked for again. */
  awaitOrphanedCommands(scope: Scope): Promise<void>;

  /** The time, for a step that decides by it. Unlike `Date.now()`, it is the same on replay. */
  now(): number;
  /** Waits on a timer, holding no worker. It returns early if the scope is stopped. */
  sleep(ms: number, scope: Scope, reason: string): Promise<unknown>;
  /** Runs `body` once it is the scope's turn to hold a lock. It waits without a worker, and throws if it is stopped. */
  withLock<T>(lock: WantedLock, scope: Scope, body: Body<T>): Promise<T>;
  /** Gives the payload of an event that was sent since the chain began, or nothing after `timeoutMs` or a stop. */
  awaitEvent(name: EventName, scope: Scope, timeoutMs?: number): Promise<JsonMap | undefined>;
  /** Shows in the run's status what the step waits for, until the function that it returns is called. */
  showWait(what: WaitingFor, scope: Scope): () => void;
  /** Kills what `body` is doing after `ms`, and then throws the error that `expired` makes. */
  withDeadline<T>(ms: number | undefined, scope: Scope, body: Body<T>, expired: () => QanatError): Promise<T>;
  /** Waits until other steps of this workflow make `isMet` true. Gives false if `ms` passed first. */
  until(isMet: () => boolean, ms?: number): Promise<unknown>;
  /** Ends the workflow task, so that all that has happened is in the history. */
  endTask(): Promise<unknown>;

  /** Runs the tasks that `next` gives, `size` at a time. The first failure requests `stop`. */
  pool(stop: Stop, size: number, next: () => Task | undefined): Pool;
  /** Runs a loop here until the history is full, and the rest in child workflows, one after another. */
  runInChunks<Job, Done, Result>(loop: ChunkedLoop<Job, Done, Result>, scope: Scope): Promise<Result>;
  /**
   * For a loop that is about to begin a round: lets a worker run ahead in it, from that round's first effect on. `rest`
   * describes the loop from this round on. Call the function that it returns when the round has ended.
   */
  offerLoop(type: LoopType, rest: () => Rest): () => void;
  /** The same for a slice: while a local activity waits, the worker may start the items of `rest` in slots that come free. */
  offerItems(rest: () => Rest | undefined): void;
  /** Runs steps in a child workflow. It always waits for the child: a stop is passed on, and the child ends by itself. */
  runChild<Job, Result>(type: ChildType, child: Child<Job>): Promise<Result>;
  newChildId(): string;
  /** Signals one of this workflow's children, or with `parent` its parent, which then also gets the sender's `id`. */
  signal(to: 'parent' | { child: string }, name: string, message: object): Promise<unknown>;
  /** Gives the function that removes the handler. */
  onSignal<T extends object>(name: string, handler: (message: T) => void): () => void;
}

/** What is the same for every step of a run, in all its workflows. */
export interface RunConfig {
  context: RunContext;
  /** The pipeline that was launched. */
  name: string;
  pipelines: Pipelines;
  workspaceTimeoutMs: number;
  portable?: true;
  /** When the run was launched, and when its chain was. Absent in format 1. */
  launchedAt?: number;
  startedAt?: number;
  /** In a retry: the step from which everything runs again. */
  from?: string;
  /** The same of the earlier runs of its chain, which may have stopped before they had run all that again. */
  restarts?: Restart[];
  /** In a retry: the steps whose old results are kept, or `all`. */
  keep?: string[];
  stubs?: Stub[];
  /** In a test: the steps that may have real effects. */
  real?: StepPattern[];
  observe?: Observed[];
  /** In a sample: how many items to run. */
  sample?: number;
}

/**
 * What one step can see. A nested step gets a copy with some fields replaced. `ctx` is changed in place, by the one
 * sequence or fold that made it.
 */
export interface Scope extends Env, StepPlace {
  engine: Engine;
  config: RunConfig;
  /** The `label` of the step, or else of the nearest step or loop item around it. */
  label?: string;
  /** The number of `for_each` steps around it. */
  depth: number;
  cwd?: string;
  /** Inside an isolated step. */
  worktree?: Worktree;
  untrusted?: true;
  runDirOnly?: true;
  /** The mark of a call around it. */
  afterWrite?: string;
  /** Inside a step that has `cache`. */
  cache?: CacheRequest;
  /** Its item was started without a slot. It may take a result from the cache, and needs a slot for anything else. */
  early?: { hasSlot: boolean; awaitSlot(): Promise<void> };
  /** A test lets it have real effects. */
  real?: true;
  /** In a retry: it takes its old result, even if that is out of date. */
  keep?: true;
  /** In a retry: nothing is reused for it. */
  again?: true;
  /** A digest of the items of the folds around it. */
  rounds?: string;
  /** The pipe that the nearest loop handed to its `do`. */
  loopPipe?: Json;
  /** It is in the `finally` of the pipeline with this path, which has failed or was cancelled. */
  afterFailure?: string;
  /** Runs an attempt when the `rate` of the nearest `for_each` in this workflow allows it. */
  pacer?: { run<T>(scope: Scope, body: Body<T>): Promise<T> };
  /** The moment that this attempt was given. `use` is `free` while all its effects were reused or cached. */
  pace?: Pace & { use?: 'performed' | 'free' };
  /** The locks that the steps around it hold, the outermost first. */
  locks?: HeldLock[];
  /** Its effects are in the history before they begin, so that a cancel after a crash cannot hide them from an `undo`. */
  recordFirst?: true;
  /** The paths of the steps that earlier attempts at the items around it have undone, once for each time. */
  undone?: string[];
  branch: BranchState;
  stop: Stop;
}

/** The parts of a scope that are plain data, and so can go to another workflow. */
export type ScopeData = Omit<
  Scope,
  'engine' | 'stop' | 'meter' | 'record' | 'pacer' | 'config' | 'branch' | 'loopPipe'
>;

export interface WantedLock extends Lock {
  /** For people, if not its key. */
  title?: string;
  /** For the first thing that a run waits for: when the run was launched. */
  launchedAt?: number;
  /** See `requestLock`. */
  after?: string;
}

export type Body<T> = (scope: Scope) => Promise<T>;

/** Tells people of a question that has opened. `url` is its answer link, masked. */
export type Notify = (url: string, scope: Scope) => Promise<unknown>;

export type Decision = Pick<DecisionEffect, 'topic' | 'failure'>;

/** The workflow types of child-workflows.ts. */
export type ChildType = (typeof CHILD_TYPES)[number];

/** What is left of a loop, as a child workflow would be given it. */
export type Rest<Job = unknown> = Pick<Child<Job>, 'job' | 'scope' | 'steps'>;

/** Those whose steps run one after another. */
export type LoopType = Extract<ChildType, 'sequence' | 'fold' | 'repeat' | 'graph'>;

export interface Child<Job> {
  job: Job;
  scope: Scope;
  /** The steps that it runs. It is given only the stores and pipelines that they mention. */
  steps: Step[];
  /** What it does, for the Web UI. */
  title: string;
  id?: string;
  /** The branch that its own is joined into, if not the one of `scope`. */
  into?: BranchState;
}

/** A loop whose rounds may not fit into one history. A chunk is as many rounds as one workflow runs. */
export interface ChunkedLoop<Job, Done, Result> {
  /** The child workflow whose body is `advance`. */
  type: ChildType;
  whole: Job;
  /** Runs rounds until the job is done or the history is full. */
  advance(job: Job, scope: Scope): Promise<Done>;
  /** Takes in what a chunk did, and gives the next chunk if the loop is not over. */
  next(done: Done, wasChild: boolean): Child<Job> | undefined;
  result(): Result;
}
