/** What the dashboard's server sends to its page. */
import type { RunSummary } from '../client/inspect/runs.ts';
import type { RunStep } from '../client/inspect/step-reducer.ts';
import type { Diagnostic, Fault } from '../common/errors.ts';
import type { Json } from '../common/json.ts';
import type { InputField } from '../dsl/plan.ts';
import type { Retrying } from '../protocol/logs.ts';
import type { Question, Wait } from '../protocol/messages.ts';
import type { Spend } from '../protocol/result.ts';
import type { Picture } from '../render/picture.ts';

export interface ProjectView {
  name: string;
}

/** A failure that waits in the inbox. */
export interface FailureView {
  run_id: string;
  error: Fault;
}

export interface RunView {
  summary: RunSummary;
  temporalUrl?: string;
  /** The latest run of its chain, if that is another. */
  latest?: string;
  /** Absent while an open run has no worker. */
  spend?: Spend;
  /** Without their inputs and outputs. The `usage` of a closed run's step includes the steps inside it. */
  steps: RunStep[];
  /** How many items each loop of a closed run dropped, by its path. */
  dropped: Record<string, number>;
  questions: Question[];
  waits: Wait[];
  retrying: Retrying[];
  failedUndos?: Fault[];
  error?: Fault;
  output?: Json;
}

export interface DefinitionView {
  picture: Picture;
  input: Json;
}

/** A run that was refused has an `error`. */
export interface Launched {
  run_id: string;
  error?: Fault;
}

export interface PipelineView {
  name: string;
  description: string;
  file: string;
  inputs?: Record<string, InputField>;
  triggers: { name: string; kind: string; on: string; enabled: boolean; next: number[] }[];
}

export interface PipelinesView {
  pipelines: PipelineView[];
  broken: Diagnostic[];
}

export type CostedRun = RunSummary & { cost_usd?: number | null };

/** What the holder of an answer link may see. */
export type LinkView = Omit<Question, 'step'>;
