/** A DOT file, as part of the plan: a graph in which one token moves. */
import type { Fault } from '../../common/errors.ts';
import type { JsonMap } from '../../common/json.ts';
import type { Vertex } from '../graph/dag.ts';
import type { AgentStep, AskStep, ShellStep, SleepStep, StepBase, ToolStep } from '../plan.ts';

export const HANDLERS = ['codergen', 'shell', 'gate', 'noop', 'parallel', 'dynamic_parallel', 'human'] as const;
export type Handler = (typeof HANDLERS)[number];

/** From best to worst, which is how a gate ranks its predecessors. */
export const STATUSES = ['pass', 'skipped', 'fail', 'error'] as const;

/** How a node ended. `fail` means that the work ran and failed; `error` means that the work could not be done. */
export type NodeOutcome = { status: (typeof STATUSES)[number]; text: string };

/** In the Attractor dialect: what a node says of how it ended. */
export interface Report {
  /** `success`, `partial_success`, `retry`, `fail`, `skipped` or any other word. */
  outcome: string;
  /** Of the edge that it prefers. */
  label?: string;
  /** The nodes that it would have next. */
  suggested?: string[];
  /** For the context. */
  updates?: JsonMap;
  notes?: string;
  /** Ranks a branch. */
  score?: number;
  /** The branch that a fan-in's model has chosen. */
  best?: string;
}

/** How a branch of an Attractor fan-out ended. */
export interface BranchEnd extends NodeOutcome {
  name: string;
  report: Report;
  fault?: Fault;
  /** What it changed in its worktree. */
  diff: string;
  files: string[];
  /** As in `WalkState`. */
  outcomes: Record<string, string>;
  errors: Fault[];
}

/** The result of a node's step. */
export interface NodeEnd extends NodeOutcome {
  report?: Report;
  /** What later agents are told of it, if that is not its text. */
  summary?: string;
  /** It reported `retry`, and `report` has the outcome for when no attempt is left. */
  wantsRetry?: boolean;
  branches?: BranchEnd[];
  /** Why it did not pass. */
  fault?: Fault;
  /** What a person chose. */
  answer?: string;
  /** Of a fan-out node: the branches that it ran, and what they left in files. */
  parts?: NodeResult[];
  appendix?: string[];
}

/** A node that has run, as the walk keeps it. */
export interface NodeResult extends Omit<NodeEnd, 'parts' | 'appendix' | 'branches'> {
  name: string;
  /** Of this visit, if that is not the node's own. */
  path?: string;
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

export type Work = OwnWork | AttractorWork;

/** The work of a node in Qanat's own dialect. */
export type OwnWork =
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

export type AttractorWork =
  | { handler: 'start' | 'exit' | 'conditional' }
  /** `instructions` tell it how to report. */
  | { handler: 'agent'; brief: AgentSpec; instructions: string }
  /** `declared` are the inputs whose `$name` its command may hold. */
  | { handler: 'command'; shell: ShellStep; declared: string[] }
  /** `fallback` is the choice that is taken if nobody answers. */
  | { handler: 'question'; ask: AskStep; fallback?: string }
  | { handler: 'wait'; sleep: SleepStep }
  /** `apply` brings the changes of branches into the project. */
  | {
      handler: 'fan_out';
      converge: string;
      branches: { name: string; do: DotStep }[];
      maxParallel: number;
      join: 'wait_all' | 'first_success';
      apply?: ToolStep;
    }
  | { handler: 'fan_in'; judge?: AgentSpec; apply?: ToolStep };

/** How much an agent is told of the run so far. */
export const FIDELITIES = ['full', 'truncate', 'compact', 'summary:low', 'summary:medium', 'summary:high'] as const;

/** With `full`, the agent goes on with the conversation that `thread` names. */
export interface Memory {
  fidelity?: (typeof FIDELITIES)[number];
  thread?: string;
}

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
  /** In the Attractor dialect, where it may run more than once. */
  maxVisits?: number;
  /** Its outcome if it still reports `retry` after its last attempt. That is `fail` unless this is set. */
  afterRetries?: 'partial_success' | 'retry';
  /** What an Attractor walk knows on reaching it. Never in a pinned plan. */
  visit?: VisitInput;
  /** What the walk knows on reaching it. Never in a pinned plan. */
  arrival?: { status: NodeOutcome['status']; dispatched: number; branches: NodeStep[] };
}

export interface VisitInput {
  context: JsonMap;
  /** For an agent: what it is told of the run so far, and the conversation that it goes on with. */
  summary?: string;
  conversation?: string;
  /** For a fan-in: the branches that have just ended. */
  branches?: BranchEnd[];
  /** For a fan-out: what each of its branches starts from. */
  state?: Pick<WalkState, 'context' | 'recent' | 'worked' | 'last'>;
}

/** All that an Attractor walk remembers. Its size does not grow with the number of visits. */
export interface WalkState {
  context: JsonMap;
  /** By node: how often it was visited. */
  visits: Record<string, number>;
  /** By node: its last outcome. */
  outcomes: Record<string, string>;
  /** By node: the error of its last visit, if that could not do its work. */
  errors: Record<string, Fault>;
  /** The latest visits that did work, and how many there have been in all. */
  recent: { name: string; outcome: string; text: string }[];
  worked: number;
  /** By conversation: what `worked` was after its last visit. */
  threads: Record<string, number>;
  restarts: number;
  /** Of all visits. */
  total: number;
  last?: NodeResult & { report: Report };
  /** Of the edge that was taken last. */
  memory?: Memory;
  branches?: BranchEnd[];
}

export interface DotEdge extends Memory {
  to: string;
  label?: string;
  condition?: string;
  weight: number;
  /** `loop_restart`. */
  restarts?: true;
}

/** Its `needs` are the nodes that can hand it the token. */
export interface DotNode extends Vertex, Memory {
  do: NodeStep;
  /** The nodes whose texts make its input, in the order of their edges. */
  sources: string[];
  edges: DotEdge[];
  suggestedNext?: string;
  goalGate?: true;
  /** Where an Attractor walk goes if the node fails and has no edge for that. */
  retryTarget?: string;
}

/** A node that must have succeeded when an Attractor walk ends. Otherwise the walk goes on at `target`. */
export interface GoalGate {
  name: string;
  target?: string;
}

export interface DotStep extends StepBase {
  kind: 'dot';
  start: string;
  nodes: DotNode[];
  /** `first`: with no edge left, take the one whose target has the smallest name, although its condition is false. */
  unmatched?: 'first';
  validators?: Validator[];
  /** Set in the Attractor dialect. */
  attractor?: Memory & { goal: string; gates: GoalGate[] };
  /** It is a branch of an Attractor fan-out. One that `writes` has a worktree. */
  branch?: 'reads' | 'writes';
  /** What a branch starts from. Never in a pinned plan. */
  state?: VisitInput['state'];
}

/** The nodes to which an Attractor walk can go straight from this one. The branches of a fan-out are walks of their own. */
export function successorsOf({ edges, retryTarget, do: { work } }: DotNode): string[] {
  if (work.handler === 'fan_out') return [work.converge];
  return [...edges.map(({ to }) => to), ...(retryTarget === undefined ? [] : [retryTarget])];
}
