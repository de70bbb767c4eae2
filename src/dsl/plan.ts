/**
 * The plan: what YAML and DOT both become, and what the interpreter walks. It is plain JSON and is recorded in the
 * history of every run, so a field may be added here but never renamed or given a new meaning.
 */

import type { Position } from '../common/errors.ts';
import type { Json, JsonMap } from '../common/json.ts';
import type { DotStep, NodeStep } from './dot/plan.ts';
import type { Format } from './formats.ts';
import type { GraphStep } from './graph/plan.ts';

/** The source text of an expression that is known to parse. */
export type Expression = string;
/** The source text of a prompt or message, with `{ctx.a}` references. */
export type Template = string;

export type Argument = { value: Json } | { expr: Expression };
/** `!secret NAME`: a variable of the worker, which no workflow ever sees. */
export type Secret = { secret: string };

/** A schema with its `ref`s filled in. A result's schema is always of type `object`. */
export type FieldType = Constraints &
  (
    | { type: 'bool' | 'string' | 'number' | 'integer' | 'any' }
    | { type: 'enum'; values: Json[] }
    | { type: 'list'; of: FieldType }
    | { type: 'object'; fields: Record<string, Field> }
  );
export type Constraints = {
  nullable?: true;
  /** Of a number, or of the length of a string or a list. */
  min?: number;
  max?: number;
  /** A regular expression that is found in a string. */
  pattern?: string;
};
export type Field = FieldType & { required?: false; description?: string };
export type InputField = Field & { default?: Json };

export interface Schema {
  name: string;
  fields: Record<string, Field>;
}

export interface Retry {
  /** Includes the first attempt. */
  attempts: number;
  delayMs: number;
  backoff: 'linear' | 'exponential';
  maxDelayMs?: number;
}

/** `retry(N)` is N more attempts and then `abort`; plain `abort` is `retries: 0`. */
export type OnError = 'continue' | { retries: number };

/** The settings that are written as an `!expr`. Their fields hold the defaults. See computed.ts. */
export type Computed = Partial<Record<'timeout' | 'max_parallel' | 'rate' | 'model', Expression>>;

export interface Concurrency {
  key: Argument;
  limit: number;
}

export interface StepBase {
  at: Position;
  computed?: Computed;
  /** Its name in progress, errors, logs and pictures. */
  label?: Template;
  output?: string;
  if?: Expression;
  /** In `finally`: it undoes none of the pipeline's work, so a retry may still reuse that. */
  undoes?: false;
  /** Of an `agent`, `steps` or `call`: it runs in a worktree, and gives `{result, diff, files}`. */
  isolate?: true;
  concurrency?: Concurrency;
  /** Runs after this step has finished, if the pipeline or the item around it fails. */
  undo?: Step;
}

/** `cache: true` has none of these. Each entry of the two lists gives a path, a pattern or a list of those. */
export interface CacheOptions {
  key?: Expression;
  sources?: Argument[];
  creates?: Argument[];
  ttlMs?: number;
}

export interface EffectStepBase extends StepBase {
  cache?: CacheOptions;
  schema?: Schema;
  retry?: Retry;
  timeoutMs?: number;
  reuse?: false;
}

export interface TransformStep extends StepBase {
  kind: 'transform';
  value: Expression;
}

/** What decides whether a command is untrusted. See analysis/trust.ts. */
interface Trust {
  /** As it is written. Admission adds what its node or its pipeline says. */
  untrusted?: boolean;
  /** Set by admission: the place of a step before it in which a model or untrusted code may write. */
  afterWrite?: string;
}

export interface ToolStep extends EffectStepBase, Trust {
  kind: 'tool';
  name: string;
  args: Record<string, Argument | Secret>;
  /** Its pipeline's, if it starts a command. */
  env?: Record<string, Argument | Secret>;
  idempotent?: true;
}

export type ParseMode = 'auto' | 'text' | 'lines' | 'full' | Format;

/** Also what `tool: {name: shell}` becomes. */
export interface ShellStep extends EffectStepBase, Trust {
  kind: 'shell';
  command: { value: string } | { expr: Expression };
  timeoutMs: number;
  parse: ParseMode;
  encoding?: string;
  okExit?: number[];
  env?: Record<string, Argument | Secret>;
  stdin?: Argument;
  cwd?: Argument;
  /** Its own key, or else its pipeline's. */
  strict?: true;
  idempotent?: true;
}

export type Reasoning = 'off' | 'low' | 'medium' | 'high';

/** What a step sets in place of its model's own settings. */
export interface ModelSettings {
  temperature?: number;
  reasoning?: Reasoning;
  maxOutputTokens?: number;
  providerOptions?: JsonMap;
}

export interface AgentStep extends EffectStepBase {
  kind: 'agent';
  prompt: Template;
  system?: Template;
  examples?: { user: Template; assistant: Template }[];
  attach?: ({ template: Template } | { expr: Expression })[];
  conversation?: Template;
  settings?: ModelSettings;
  identity?: string;
  model?: string;
  /** `model` may be a provider's id, as in an Attractor graph. A launch replaces it with a name from qanat.yaml. */
  modelId?: { provider?: string };
  /** `capabilities.tools`. */
  tools?: string[];
  /** It does without those of its `tools` that its launcher does not have. */
  toolsIfGranted?: true;
  maxTurns?: number;
  cwd?: Argument;
}

export interface Target {
  pipeline: string;
  /** The callee's stores. A name in a `pass` list maps to the expression that reads it. */
  pass: Record<string, Expression>;
}

export interface CallStep extends StepBase, Target, Pick<Trust, 'afterWrite'> {
  kind: 'call';
  cwd?: Argument;
}

/** A `call` with a `queue`. Only the workers of that queue know the callee, so the plan does not hold it. */
export interface RemoteCallStep extends StepBase, Target, Pick<Trust, 'afterWrite'> {
  kind: 'remote_call';
  queue: Argument;
}

/** One of the user's own Temporal workflows or activities. */
interface OwnCodeStep<Kind> extends EffectStepBase {
  kind: Kind;
  name: string;
  queue: Argument;
  args: Argument | Argument[];
  idempotent?: true;
}
export type WorkflowStep = OwnCodeStep<'workflow'>;
export type ActivityStep = OwnCodeStep<'activity'>;

export interface MatchStep extends StepBase, Pick<Trust, 'afterWrite'> {
  kind: 'match';
  on: Expression;
  /** By the label as written. */
  cases: Record<string, Target>;
  default?: Target;
}

export interface FoldStep extends StepBase {
  kind: 'fold';
  /** `items:` is a value and `over:` an expression. With neither, it is the expression `pipe`. */
  over: Argument;
  init: Expression;
  do: Step;
  maxItems?: number;
  until?: Expression;
}

export interface RepeatStep extends StepBase {
  kind: 'repeat';
  do: Step;
  until: Expression;
  init?: Expression;
  everyMs?: number;
  /** Rounds. */
  max?: number;
  timeoutMs?: number;
}

export interface ForEachStep extends StepBase {
  kind: 'for_each';
  over: Argument;
  maxParallel: number;
  /** Its `rate`, as the time from one start to the next. */
  intervalMs?: number;
  onError: OnError;
  maxFailures?: number;
  do: Step;
  collect: Step;
}

export interface ParallelStep extends StepBase {
  kind: 'parallel';
  onError: OnError;
  branches: { name: string; do: Step }[];
  collect: Step;
}

export interface SequenceStep extends StepBase {
  kind: 'steps';
  steps: Step[];
}

export interface FailStep extends StepBase {
  kind: 'fail';
  message: Template;
}

export interface AskStep extends StepBase {
  kind: 'ask';
  prompt: Template;
  choices?: string[];
  /** Other ways to type a choice, in lower case. */
  aliases?: Record<string, string>;
  schema?: Schema;
  /** Runs once when the question opens, and sees `question`. */
  notify?: Step;
  /** Absent for `never`. */
  timeoutMs?: number;
}

/** A literal is the duration or the time as it is written. */
export type SleepStep = StepBase & { kind: 'sleep' } & ({ for: Argument } | { until: Argument });

export interface WaitStep extends StepBase {
  kind: 'wait';
  event: Argument;
  key?: Argument;
  /** Absent for `never`. */
  timeoutMs?: number;
}

export type Step =
  | TransformStep
  | ToolStep
  | ShellStep
  | AgentStep
  | CallStep
  | RemoteCallStep
  | WorkflowStep
  | ActivityStep
  | MatchStep
  | FoldStep
  | RepeatStep
  | ForEachStep
  | ParallelStep
  | SequenceStep
  | FailStep
  | AskStep
  | SleepStep
  | WaitStep
  | GraphStep
  | DotStep
  | NodeStep;

export interface Pipeline {
  name: string;
  description: string;
  /** As it is shown in messages. */
  file: string;
  inputs?: Record<string, InputField>;
  timeoutMs?: number;
  computed?: Computed;
  concurrency?: Concurrency;
  portable?: true;
  /** Written by an agent and sent over MCP: its commands are untrusted code. */
  untrusted?: true;
  /** Sent over MCP to a server without `--allow-writes`. */
  runDirOnly?: true;
  /** Its own key `untrusted`, for the commands that do not have one. */
  untrustedCommands?: boolean;
  steps: Step[];
  finally?: Step[];
}

/** Pipelines by name. */
export type Pipelines = Record<string, Pipeline>;

/** A pipeline with all that it calls, checked as a whole. */
export interface Plan {
  entry: string;
  pipelines: Pipelines;
}
