import type { Fault } from '../common/errors.ts';
import type { Json, JsonMap } from '../common/json.ts';
import type { HeldLock } from './coordination.ts';
import type { Terminal } from './settings.ts';
import type { Ticket } from './triggers.ts';

export const WORKFLOW_TYPE = 'runPipeline';
export const DEFAULT_TASK_QUEUE = 'qanat';
/** How long a run waits for a worker that died in the middle of a workflow task. */
export const WORKFLOW_TASK_TIMEOUT_MS = 4_000;

/** What a launch or a retry may choose for one run. */
export interface RunOptions {
  /** A name under `models:` in qanat.yaml, to use in place of `default`. */
  model?: string;
  /** A cost cap for this run. The project's cap applies if that is lower. */
  max_cost_usd?: number;
  /** Runs this many items of the first `for_each`, and stops before its `collect`. */
  sample?: number;
}

interface Caller {
  pipe: Json;
  workspace?: string;
  /** The place of a step before the call in which a model may have written. It counts only in the same workspace. */
  afterWrite?: string;
  /** The locks that are held around the call. */
  locks?: HeldLock[];
}

/** The one argument of `runPipeline`. It names a registered pipeline or carries a definition. */
export interface RunRequest extends RunOptions {
  /** A `call` with a `queue` started it. This comes first: that is how the payload is known and kept inline. */
  caller?: Caller;
  pipeline?: string;
  /** YAML or DOT. */
  definition?: string;
  /** Where the definition came from, relative to the project: for messages, and for a retry to read it again. */
  file?: string;
  /** Further definitions that it may call, by file name. */
  files?: Record<string, string>;
  /** The texts of the files that these name with `!file`, by their paths from the project. */
  includes?: Record<string, string>;
  input?: JsonMap;
  /** Inputs that were typed as text. Each takes the type that `inputs:` declares, and wins over `input`. */
  input_text?: Record<string, string>;
  /** For those of `input_text` that were read from a file: its name, whose extension says how to parse it. */
  input_files?: Record<string, string>;
  /** The launcher's identity. */
  identity?: string;
  /** `mcp`: an agent wrote `definition`. */
  origin?: 'mcp';
  /** With `origin`: that definition may write in the project, and not only in `run.dir`. */
  allow_writes?: boolean;
  /** `deliver`, `deliver_failure`, `drop` (the default) or the name of a pipeline to start with the result. */
  on_settle?: string;
  trigger?: Trigger;
  /** The workspace that the run is to belong to, since its input is a file there. */
  workspace?: string;
  /** Qanat's client fills it in. Without it, the run uses the worker's variables. */
  terminal?: Terminal;
  /** The run waits for its turn under its trigger's `max_parallel_runs`. */
  ticket?: Ticket;
  /** A closed run whose finished effects this one takes over. */
  reuse?: { run: string; from?: string; keep?: string[] };
  /** Steps with `cache` run in any case, and refresh their entries. */
  no_cache?: boolean;
  /** Results that stand in for steps. The first that matches wins. */
  stubs?: Stub[];
  /** When present, an effect that is neither stubbed nor matched here fails the run. */
  real?: StepPattern[];
  /** In a test: the steps that the result lists under `ran`. */
  observe?: Observed[];
  /** On a shared server, tells this request from an earlier one for the same id. */
  nonce?: string;
}

/**
 * `step` is a path (where `[*]` is any index), a step's `output` name or a graph node's name. `tool` is the name of a
 * tool, or `shell`, `agent` or `ask` for every step of that kind.
 */
export type StepPattern = { step: string } | { tool: string };
/** `keys` are those of the step's input that are to be noted. */
export type Observed = StepPattern & { keys: string[] };
export type StubResult = { result: Json } | { error: Pick<Fault, 'kind' | 'message'> };
/** `if` is evaluated as the step's own would be. `calls` answer successive calls, and the last all further ones. */
export type Stub = StepPattern & { if?: string } & (StubResult | { calls: StubResult[] });

/** What a pipeline sees as `run.trigger`. */
export type Trigger = {
  kind: 'manual' | 'schedule' | 'webhook' | 'watch' | 'event' | 'run';
  name?: string;
  scheduled_at?: string;
  /** A webhook's event header, or an event's type. */
  event?: string | null;
  /** How many runs led to this one. */
  depth?: number;
};
