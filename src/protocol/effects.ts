/** Effects: the only way in which a workflow touches the world. */
import type { Fault } from '../common/errors.ts';
import type { Json, JsonMap } from '../common/json.ts';
import type { Parsed } from '../dsl/formats.ts';
import type { ModelSettings, ParseMode, Schema } from '../dsl/plan.ts';
import type { ExternalWork, RecordedEnd } from './external.ts';
import type { Log, Stream } from './logs.ts';
import type { Question } from './messages.ts';
import type { Conversation, Example, Message } from './model.ts';
import type { Answered } from './records.ts';
import type { Spend } from './result.ts';

export const HISTORY_FORMAT = 2;

/** What a worker needs to know of a run to perform its effects. Fixed at admission. */
export interface RunContext {
  /** The format of its history. Absent in format 1: see format-1.ts. */
  format?: typeof HISTORY_FORMAT;
  id: string;
  /** Names the run's journal and scratch folder. Unlike `id`, it is never used twice. */
  journal: string;
  /** In a retry: the first run of its chain, whose `run.id` and scratch folder it has, and how many runs came before. */
  chain?: {
    id: string;
    journal: string;
    generation: number;
    /** When the first run started, in Unix milliseconds. */
    startedAt?: number;
    /** The latest generation that ended `ok`. */
    lastOk?: number;
  };
  /** The launcher's identity. */
  launcher: string;
  /** The names of the `!secret`s anywhere in the run. Their values are masked in every result. */
  secrets: string[];
  maxValueBytes: number;
  /** On a server that is not the embedded one, where a heartbeat may cost money. */
  isExternal?: true;
  /** In a retry: the run that it goes on from, and the steps whose results were given instead. */
  reuses?: { run: string; except: string[] };
  /** Its steps pass the cache by, and refresh it. */
  noCache?: true;
  /** Set if it has steps with `cache` and its definition was sent over MCP. Such runs share no entry with others. */
  foreignCache?: true;
  /** The id of the ledger workflow, when the run could reach one of these caps. */
  ledger?: string;
  /** `isOwnCost`: the request set `costUsd`, and not qanat.yaml. */
  caps: { spawns?: number; costUsd?: number; isOwnCost?: true; fanOutDepth?: number };
  /** The model in place of `default`. */
  model?: string;
}

/** What limits an agent's tools, in addition to the launcher's identity. */
export interface Grant {
  identity?: string;
  /** `capabilities.tools`. */
  tools?: string[];
}

/**
 * What an effect does, which decides how a retry treats it. `write`: a change that is not idempotent. `request`: an
 * idempotent HTTP request that changes something. `file` reads a file, and `listing` searches for files.
 */
export type Access = 'write' | 'request' | 'change' | 'read' | 'file' | 'listing' | 'model' | 'answer' | 'decision';

export const isChange = (access: Access): boolean => access === 'write' || access === 'request' || access === 'change';

/** A file at one moment. Without `size`, it was missing. */
export interface FileStamp {
  /** Relative to the project. */
  path: string;
  size?: number;
  mtimeMs?: number;
}

/** What a retry knows of the steps before an effect. The numbers are generations. */
export interface RetryState {
  /** The latest in which a change before it ran. */
  changedIn: number;
  /** The same, but only for the changes before the fan-out item that it is in. */
  changedBeforeItem?: number;
  /** The same, but only for the changes since the start of the nearest step that has an `undo`. */
  lastChangeIn?: number;
  /** The latest whose `--from` was this step or one before it. */
  fromIn: number;
}

export interface EffectBase {
  /** Relative to the project, or inside `run.dir`. */
  cwd?: string;
  timeoutMs?: number;
  schema?: Schema;
  /** It stems from a model, from data or from a definition sent over MCP. */
  untrusted?: true;
  /** The place of a step before it in which a model or untrusted code may write. A command with this is untrusted. */
  afterWrite?: string;
  /** It stems from a definition sent over MCP that may not write in the project. */
  runDirOnly?: true;
}

/** Its result is a `CommandResult`. */
export interface ShellEffect extends EffectBase {
  type: 'shell';
  script: string;
  /** The step's `env`, and the variables through which `script` refers to data. */
  env: Record<string, string>;
  /** For each of these variables, the name of the secret that it holds. */
  secrets?: Record<string, string>;
  stdin: string;
  /** `stdin` is the pipe that a loop handed on, which the step does not name. A retry does not count it as input. */
  loopStdin?: true;
  timeoutMs: number;
  /** Set on a stdin that is not whole, if it is `pipe`, which the step did not ask for. */
  piped?: true;
  parse: ParseMode;
  encoding?: string;
  /** `any` leaves the exit code to the caller. */
  okExit?: number[] | 'any';
  strict?: true;
  idempotent?: true;
}

export type CommandResult = {
  code: number;
  stdout: string;
  stderr: string;
  /** In base64, the streams that are not plain UTF-8, so that a retry can decode them with another `encoding`. */
  bytes?: Partial<Record<Stream, string>>;
  /** The streams that are not text. Only their ends are here, as a log would show them. */
  undecoded?: Stream[];
  parsed?: Parsed;
};

export interface ToolEffect extends EffectBase {
  type: 'tool';
  name: string;
  args: JsonMap;
  /** For each of these arguments, the name of the secret that it holds. */
  secrets?: Record<string, string>;
  /** For a tool that starts a command. */
  variables?: Pick<ShellEffect, 'env' | 'secrets'>;
  /** The arguments that come from data, but for lists that start with a literal. Run as code, one is untrusted. */
  computed?: string[];
  /** Set when a model made the call. */
  grant?: Grant;
  idempotent?: true;
}

/** One call of a model. Its result is a `Reply`. */
export interface ModelEffect extends EffectBase, ModelSettings {
  type: 'model';
  grant: Grant;
  model?: string;
  /** Follows the identity's instructions. */
  system?: string[];
  examples?: Example[];
  /** In a conversation with a name: the `digest` of the last reply to an earlier step, or null in the first. */
  continues?: string | null;
  /** Counts from 1. */
  turn: number;
  /** The `digest` of the reply before. */
  after?: string;
  /** What was said since. */
  messages: Message[];
  /** What the step has said up to `after`. It is sent only after a fault with the reason `conversation_unknown`. */
  earlier?: Message[];
  maxTurns?: number;
  /** The step's `timeout`, if that is longer than a coding agent gets by default. The workflow keeps the time. */
  stepTimeoutMs?: number;
  contextWindow?: number;
  /** The model is not asked again if this reply does not fit the schema. */
  lastChance?: true;
}

/** Reads a file of `attach`. Its result is an `Attachment`. */
export interface AttachmentEffect extends EffectBase {
  type: 'attachment';
  path: string;
}

/** Gives the `Conversation` with a name as it is now. With `add`, it adds a step's messages to it instead. */
export interface ConversationEffect extends EffectBase {
  type: 'conversation';
  name: string;
  add?: { to: Conversation; said: Message[] };
}

/** Checks and records an answer, so that a retry need not ask again. Without `answer` it only looks for one to reuse. */
export interface AnswerEffect extends EffectBase {
  type: 'answer';
  question: Question;
  answer?: Json;
  answered?: Answered;
}

/** Makes the link with which a question can be answered. Its result is an `AnswerLink`. */
export interface LinkEffect extends EffectBase {
  type: 'link';
  /** The name of its secret, which is among the run's `secrets` while the question is open. */
  secret: string;
}

/** `url` has a mask in place of the secret. The question is found by the secret's `digest`. */
export type AnswerLink = { url: string; digest: string };

/**
 * Records something that timing decided, such as which need of a `join: any` came first, so that a retry decides the
 * same. Without `value` it only looks for the decision of an earlier run.
 */
export interface DecisionEffect extends EffectBase {
  type: 'decision';
  /** Names the decision in stored runs, so it must never be reworded. */
  topic: string;
  value?: Json;
  /** The decision is that something failed. Like any failure, a retry keeps it only if the run went on from it. */
  failure?: true;
}

/** The decisions that tell a retry what to make of all the effects of their step. */
export const TOPICS = {
  /** The step counts as not run. */
  startAgain: 'start again',
  /** Nobody knows how much of the step is left. */
  undoFailed: 'undo failed',
} as const;

/** Checks the result that a stub gives against its step's schema. */
export interface ValidationEffect extends EffectBase {
  type: 'validation';
  schema: Schema;
  value: Json;
}

/** `create` gives the id of a new worktree. `diff` gives `{diff, files}` of the worktree that the call is in. */
export interface WorktreeEffect extends EffectBase {
  type: 'worktree';
  action: 'create' | 'diff';
}

/**
 * Gives a stamp of the status.json of an Attractor agent. With `after`, it gives the report that the agent has written
 * since that stamp, or null. `reply` is the digest of the agent's reply, so a retry reads the file only after a new one.
 */
export interface StatusFileEffect extends EffectBase {
  type: 'status_file';
  after?: { before: Json; reply?: string };
}

/** The worktree of the isolated step at this path, and then those around it. */
export type Worktree = { step: string; ids: string[] };

export type ExternalEffect = EffectBase & ExternalWork & { end?: RecordedEnd };

export type Effect =
  | ShellEffect
  | ExternalEffect
  | ToolEffect
  | ModelEffect
  | AttachmentEffect
  | ConversationEffect
  | AnswerEffect
  | DecisionEffect
  | ValidationEffect
  | WorktreeEffect
  | StatusFileEffect
  | LinkEffect;

/** True of the outcomes that Qanat records for itself. They are no part of a step's data, and no view shows them. */
export function isBookkeeping({ type, result, fault }: Outcome): boolean {
  if (fault?.start) return true;
  if (type === 'answer') return result === null || fault?.kind === 'schema';
  return (
    ['decision', 'validation', 'worktree', 'attachment', 'conversation', 'link', 'status_file'].includes(type) ||
    fault?.reason === 'conversation_unknown'
  );
}

/** A model takes far longer than a local activity does, and all other effects are rare. */
export const mayRunAhead = (effect: Effect): boolean =>
  effect.type === 'shell' || (effect.type === 'tool' && !effect.grant);

/** A stdin of this many characters is sent to a workspace once, and named by its digest from then on. */
export const LARGE_STDIN = 4096;

/** When an attempt at an item of a `for_each` with a `rate` may begin its first effect. */
export interface Pace {
  /** These name the `for_each` and the attempt within the run. */
  loop: string;
  start: string;
  /** In Unix milliseconds. */
  at: number;
  intervalMs: number;
}

/** A step's `cache`, with its expressions resolved. */
export interface CacheRequest {
  key?: Json;
  sources?: string[];
  creates?: string[];
  ttlMs?: number;
  /** The step has `reuse: false`. */
  refresh?: true;
  /** A step around it has an `undo`. */
  undoable?: true;
}

export interface EffectCall {
  /**
   * Unique in the run and the same in every attempt: `<step>#<retries>#<part>`. Each deliberate retry around the step
   * adds `.<n>:<attempt>`, where the first n characters of the path name the step that retries.
   */
  key: string;
  step: string;
  /** The step's `label`, or else that of the nearest step or loop item around it. */
  label?: string;
  effect: Effect;
  /** A digest of the fan-out items around the step. It tells apart equal effects of different items. */
  lineage: string;
  /**
   * In a retry: the oldest generation whose outcomes it may reuse. The first run is generation 0, its retry 1, and so
   * on. Absent when nothing may be reused.
   */
  since?: number;
  /** In a retry. `keep` is `step` if its old result is to be kept in any case, and `stale` for `--keep all`. */
  retry?: RetryState & { keep?: 'step' | 'stale' };
  /** A digest of the items of the folds around the step. */
  rounds?: string;
  /** It is in the `finally` of the pipeline with this path, which has failed or was cancelled. */
  afterFailure?: string;
  /** For each `limit: 1` lock around the step, by its name: its `epoch`. */
  epochs?: Record<string, number>;
  /** How often the step was undone in this run. Each time renews its idempotency key. */
  undone?: number;
  /**
   * The `id`s of failed effects whose failure the run has handled, as by `on_error: continue`. Once this effect has
   * succeeded, a retry keeps those failures and does not try them again.
   */
  passes?: string[];
  pace?: Pace;
  worktree?: Worktree;
  /** The digest of a large stdin. If the journal holds that already, the effect's own `stdin` may be empty. */
  stdin?: string;
  /** Never set on the tool calls of an agent. */
  cache?: CacheRequest;
  /** It is only looked up in the cache. Unless it is a hit, the local activity hands it over. */
  onlyHit?: true;
}

export function keyParts({ key, step }: Pick<EffectCall, 'key' | 'step'>): { retries: string; part: string } {
  const [retries = '', ...part] = key.slice(step.length + 1).split('#');
  return { retries, part: part.join('#') };
}

/** How an effect ended, as the journal and the history hold it. */
export interface Outcome {
  key: string;
  step: string;
  label?: string;
  type: Effect['type'];
  /** Unique among all runs. A reused outcome keeps the one it had. */
  id: string;
  /** A digest of the resolved input, by which a retry finds it. */
  print: string;
  /** Takes the place of `print` in a retry, where more or less than the call's own fields are the effect's input. */
  reuseHash?: string;
  lineage?: string;
  rounds?: string;
  afterFailure?: string;
  epochs?: Record<string, number>;
  /** Of a tool call, and of a command that is not a `write`. */
  access?: Access;
  /** The file that it read, as it was then. */
  read?: FileStamp;
  /** In a retry: the `id` of the earlier outcome in whose place it ran. */
  replaces?: string;
  /** The key that it has kept from an earlier run, or that an `undo` has renewed. */
  idempotencyKey?: string;
  /** The resolved input, clipped, for people. */
  input: string;
  ms: number;
  /** When it ended or was reused, in Unix milliseconds. Absent in format 1. */
  at?: number;
  /** What it wrote, after what any earlier `LogPage` holds. */
  log?: Log;
  /** There may be one beside a fault: the command ran, but its exit code or its schema was wrong. */
  result?: Json;
  fault?: Fault;
  spend?: Spend;
  /** It took place in a worktree. */
  isolated?: true;
  /** The files that it changed, relative to the project or the worktree. */
  files?: string[];
  answered?: Answered;
  passes?: string[];
  /** The digest under which the journal holds its stdin, if that was large. */
  stdin?: string;
  /** It was taken from an earlier run: the generation of the one that performed it. */
  reused?: number;
  /** It was taken from the cache, by this run or by the one from which it is reused. */
  cached?: true;
  /** What the model call cost when its cache entry was made. */
  saved?: Spend;
  /** Why it was not put into the cache, although it succeeded and its step has `cache`. */
  notCached?: string;
}
