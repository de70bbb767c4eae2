/** A DOT file, as part of the plan: a graph in which one token moves. */
import type { Fault } from '../../common/errors.ts';
import type { Vertex } from '../graph/dag.ts';
import type { AgentStep, AskStep, ShellStep, StepBase, ToolStep } from '../plan.ts';

export const HANDLERS = ['codergen', 'shell', 'gate', 'noop', 'parallel', 'dynamic_parallel', 'human'] as const;
export type Handler = (typeof HANDLERS)[number];

/** From best to worst, which is how a gate ranks its predecessors. */
export const STATUSES = ['pass', 'skipped', 'fail', 'error'] as const;

/** How a node ended. `fail` means that the work ran and failed; `error` means that the work could not be done. */
export type NodeOutcome = { status: (typeof STATUSES)[number]; text: string };

/** The result of a node's step. */
export interface NodeEnd extends NodeOutcome {
  /** Why it did not pass. */
  fault?: Fault;
  /** What a person chose. */
  answer?: string;
  /** Of a fan-out node: the branches that it ran, and what they left in files. */
  parts?: NodeResult[];
  appendix?: string[];
}

/** A node that has run, as the walk keeps it. */
export interface NodeResult extends Omit<NodeEnd, 'parts' | 'appendix'> {
  name: string;
  label: string;
  /** The model that it asked for. */
  model?: string;
  /** A planner made it, so no edge leads from it. */
  isWorker?: true;
}

/** What an agent is told and allowed. */
export interface AgentSpec {
  /** Its `prompt` is the system text, with its `{name}`s. */
  agent: AgentStep;
  maxOutputTokens?: number;
  contextWindow?: number;
  temperature?: number;
}

export type Work =
  | { handler: 'noop' }
  | { handler: 'gate'; condition?: string }
  /** A literal command has its `{name}`s; the expression `pipe` stands for a node without a prompt. */
  | { handler: 'shell'; shell: ShellStep }
  | { handler: 'human'; ask: AskStep }
  | { handler: 'codergen'; brief: AgentSpec; task?: string }
  | { handler: 'parallel'; converge: string }
  /** `workers` has one entry for each model. They take the tasks in turn. */
  | { handler: 'dynamic_parallel'; converge: string; planner: AgentSpec; workers: AgentSpec[]; maxTasks: number }
  /** The first half of a `dynamic_parallel`, which is made when that is reached. */
  | { handler: 'planner'; brief: AgentSpec; maxTasks: number };

export interface Deadline {
  ms: number;
  /** Includes the first attempt. Each attempt has the whole time. */
  attempts: number;
  action: 'abort' | 'skip' | 'escalate';
}

/** A check from qanat.yaml, recorded in the plan when the run is admitted. */
export interface Validator {
  id: string;
  required: boolean;
  check: ShellStep | ToolStep;
}

/** The work of one node. Its pipe is its input and its result is a `NodeEnd`. */
export interface NodeStep extends StepBase {
  kind: 'node';
  name: string;
  label: string;
  work: Work;
  /** Further attempts after an `error`. */
  retries: number;
  deadline?: Deadline;
  validators?: Validator[];
  /** For its command and its validators. */
  untrusted?: boolean;
  /** What the walk knows on reaching it. Never in a pinned plan. */
  arrival?: { status: NodeOutcome['status']; dispatched: number; branches: NodeStep[] };
}

export interface DotEdge {
  to: string;
  label?: string;
  condition?: string;
  weight: number;
}

/** Its `needs` are the nodes that can hand it the token. */
export interface DotNode extends Vertex {
  do: NodeStep;
  /** The nodes whose texts make its input, in the order of their edges. */
  sources: string[];
  edges: DotEdge[];
  suggestedNext?: string;
  goalGate?: true;
}

export interface DotStep extends StepBase {
  kind: 'dot';
  start: string;
  nodes: DotNode[];
  /** `first`: with no edge left, take the one whose target has the smallest name, although its condition is false. */
  unmatched?: 'first';
  validators?: Validator[];
}
