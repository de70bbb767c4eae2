/** The `graph` step, as part of the plan. */
import type { Position } from '../../common/errors.ts';
import type { Expression, Step, StepBase } from '../plan.ts';
import type { Vertex } from './dag.ts';

export const REDUCERS = ['replace', 'append', 'merge', 'sum'] as const;
export type Reducer = (typeof REDUCERS)[number];

export interface GraphNode extends Vertex {
  at: Position;
  do: Step;
  if?: Expression;
  into?: string;
  /** Absent unless it was written: it then replaces, and may not race with another writer. */
  reducer?: Reducer;
  continueOnFail?: true;
  end?: true;
}

export interface GraphStep extends StepBase {
  kind: 'graph';
  /** In the order of declaration, which is the order in which their writes are merged. */
  nodes: GraphNode[];
  result?: Expression;
  maxParallel: number;
}
