/** What the two dialects of DOT decide differently. The loop around it is the same, in walk.ts. */
import type { Fault } from '../../../common/errors.ts';
import type { DotNode, NodeEnd, NodeResult, NodeStep, WalkState } from '../../../dsl/dot/plan.ts';

/** Nodes are known by their index. Histories hold these, so the fields keep their names. */
export interface Visit {
  node: number;
  /** The results of its branches, and then its own. It is empty for a node that has already run as a branch. */
  value?: NodeResult[];
  /** The next node. */
  chose: number | 'none';
  /** In the Attractor dialect, on the last visit that goes to another workflow. It stands for all earlier visits. */
  state?: WalkState;
}

export interface Arrival {
  step: NodeStep;
  path: string;
  input: string;
}

export interface Departure {
  results: NodeResult[];
  /** Absent when the walk is over. */
  next?: string;
}

export interface Router {
  /** The node whose text and status are those of the walk, if that ends now. */
  readonly last?: NodeResult;
  readonly state?: WalkState;
  /** Undefined if the node is not to run, and only its edge is to be chosen. */
  arrive(node: DotNode): Arrival | undefined;
  /** Takes in how a node ended, and chooses the next. */
  leave(node: DotNode, arrival?: Arrival, end?: NodeEnd): Departure;
  /** Takes in a visit that another workflow has made. */
  restore(node: DotNode, visit: Visit): void;
  /** Whether a child workflow should go on from this node, now that the history is full. */
  isWorthChild(node: DotNode, isFirst: boolean): boolean;
  /** The nodes that could not do their work, and that the walk went past. */
  errors?(): Fault[];
}
