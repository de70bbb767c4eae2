import type { Json } from './json.ts';

/** A place in a definition. Lines and columns count from 1. */
export interface Position {
  line: number;
  column: number;
}

/** One finding of the static checks. */
export interface Diagnostic extends Position {
  severity: 'error' | 'warning';
  file: string;
  message: string;
  /** The line of the file that it points into. */
  source?: string;
  /** Present when `source` lacks the start of a very long line: where `column` falls in it. */
  sourceColumn?: number;
}

export const ERROR_KINDS = [
  'invalid',
  'setup',
  'expression',
  'schema',
  'shell',
  'tool',
  'agent',
  'timeout',
  'denied',
  'limit',
  'rejected',
  'exhausted',
  'deadlock',
  'in_doubt',
  'stale',
  'cancelled',
] as const;

export type ErrorKind = (typeof ERROR_KINDS)[number];

/** An error as data: what crosses Temporal and what `--json` prints. */
export interface Fault {
  kind: ErrorKind;
  message: string;
  /** The path of the step, such as `steps[2].do[17]`. */
  step?: string;
  /** The step's `label`, or else that of the nearest step or loop item around it. */
  label?: string;
  file?: string;
  line?: number;
  /** What the step was given once its expressions were resolved, clipped. */
  input?: string;
  /** The exit code of a command. */
  code?: number;
  /** The HTTP status with which a request failed. */
  status_code?: number;
  /** The end of a command's stdout. */
  stdout?: string;
  /** The end of a command's stderr. */
  stderr?: string;
  /**
   * For the code that has to tell this error from others of its kind. `conversation_unknown`: the worker lacks the
   * earlier turns of an agent. `unstubbed`: a test reached an effect that it neither stubs nor allows.
   * `not_whole`: a step used a masked or unreadable value in a way that would have changed it.
   * `not_undone`: an `undo` failed after it. `reported`: a DOT node said itself that it had failed.
   */
  reason?: 'conversation_unknown' | 'done' | 'unstubbed' | 'not_whole' | 'not_undone' | 'reported';
  /** Of a DOT pipeline that failed: the text with which it ended. It becomes the `output` of the run. */
  output?: string;
  /** An agent had not finished when its turns ran out. */
  out_of_turns?: true;
  /** A DOT node with `deadline_action=escalate` missed its deadline, which is announced as an event. */
  escalated?: true;
  /** For `stale`: what to give to `--from` or to `--keep`. */
  stale?: { from: string; keep: string };
  /**
   * Only in Qanat's own record that work on another task queue is about to start: the id of its workflow, its
   * idempotency key, and the run of a callee that it retries.
   */
  start?: { id: string; key: string; retries?: string };
  /** With this, a `for_each` ends a run that is a sample. Only workflows see it. */
  sample?: { results: Json[]; items: number; total: number; hasAgents: boolean };
  /** For `invalid`: every mistake that was found. */
  diagnostics?: Diagnostic[];
}

type FaultDetails = Omit<Fault, 'kind' | 'message'>;

/** Every error that Qanat expects. Anything else that is thrown is a bug. */
export class QanatError extends Error {
  override readonly name = 'QanatError';

  constructor(
    readonly kind: ErrorKind,
    message: string,
    readonly details: FaultDetails = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  static from({ kind, message, ...details }: Fault): QanatError {
    return new QanatError(kind, message, details);
  }

  get fault(): Fault {
    return { kind: this.kind, message: this.message, ...this.details };
  }
}

/** False of the kinds that no retry and no `continue` may swallow. */
export function isRecoverable(kind: ErrorKind): boolean {
  return !['invalid', 'setup', 'denied', 'limit', 'deadlock', 'in_doubt', 'stale', 'cancelled'].includes(kind);
}

export function messageOf(error: unknown): string {
  return (error as Error | undefined)?.message ?? String(error);
}
