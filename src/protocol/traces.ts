/** A run's trace is made from its history once it has closed, so no replay or crash can repeat or lose a span. */

/** A child of each traced run. It takes a `TracedRun`. */
export const TRACE_WORKFLOW_TYPE = 'exportTrace';

export interface TracedRun {
  id: string;
  /** Temporal's own id of the run. */
  journal: string;
  /** The id under which the embedded worker holds the variables of the terminal that launched it. */
  terminal?: string;
}

export interface TraceActivities {
  exportTrace(run: TracedRun): Promise<void>;
}
