/** The record of a step: what every view of a run shows. */
import type { Fault } from '../common/errors.ts';
import type { Json } from '../common/json.ts';
import type { Step } from '../dsl/plan.ts';
import type { Spend } from './result.ts';

export type StepState = 'running' | 'ok' | 'failed' | 'skipped' | 'cancelled';

export const ANSWER_WAYS = ['cli', 'dashboard', 'link', 'mcp', 'api'] as const;

/** Who answered a question, how and when. */
export interface Answered {
  /** The user's name on their machine, or the name that they typed. Qanat does not check it. */
  by?: string;
  via: (typeof ANSWER_WAYS)[number];
  /** ISO 8601. */
  at: string;
  comment?: string;
}

/**
 * The workflow that runs a step makes its record, and saves it in its own history with the local activity `record`.
 * Records of steps outside loops are also handed to the parent, so the run's own history has all of those. Where a
 * step has several records, the last one stands.
 */
export interface StepRecord {
  /** Its path, such as `steps[2].do[17]`. */
  step: string;
  kind: Step['kind'];
  /** Its `label`; for a loop's item without one, the start of the item; or else its command, tool, prompt or target. */
  label: string;
  /** Set when `label` names it: it is the step's own, or the item's. */
  named?: true;
  /** The store that takes its result. */
  store?: string;
  file: string;
  line: number;
  state: StepState;
  /** Unix milliseconds. */
  started: number;
  ended?: number;
  /** Counts the first. */
  attempts: number;
  /** Of a loop. A repeat has no `total`. In `Progress.steps` of a parent, `done` leaves out the children that are still open. */
  items?: { done: number; total?: number };
  /** For people, clipped: the resolved command, arguments, prompt or question, or else the step's `pipe` as JSON. */
  input?: string;
  /** Its result. */
  output?: Json;
  /** The result is too large for a record, so `output` is only the start of its text or JSON. */
  clipped?: true;
  /** Of a step that failed. If a step inside it failed, `error.step` names that one. */
  error?: Fault;
  /** What its model calls spent, in all attempts. */
  usage?: Spend;
  /** The files that its tools changed, relative to the project. */
  files?: string[];
  /** Of a question. */
  answered?: Answered;
  /** A retry took its result from an earlier run. */
  reused?: true;
  /** Its result came from the cache. Of an agent: all the replies of its model did. */
  cached?: true;
  /** Why its result was not put into the cache. */
  not_cached?: string;
}
