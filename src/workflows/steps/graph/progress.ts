/** How far a graph has come. It follows from the log of visits alone, so a child workflow can take over from that log. */
import type { Json } from '../../../common/json.ts';
import { storesRead } from '../../../dsl/analysis/plan-facts.ts';
import { type Dag, dagOf } from '../../../dsl/graph/dag.ts';
import { NodeSet, reachedThrough } from '../../../dsl/graph/node-set.ts';
import type { GraphNode, GraphStep } from '../../../dsl/graph/plan.ts';
import { advance, type EndedNode, roots, type Tally } from '../../../dsl/graph/schedule.ts';
import { GraphState } from '../../../dsl/graph/state.ts';
import type { Expression } from '../../../dsl/plan.ts';
import { type BranchState, fork, join } from '../../engine/branch.ts';
import type { Scope } from '../../engine/engine.ts';
import { evaluate } from '../../engine/scope.ts';

/** How a node ended. Histories hold these, so the fields keep their names. */
export interface Visit extends EndedNode {
  /** Absent if the node was skipped. `error` is that of a node with `continue_on_fail`. */
  value?: { result: Json; error?: Json };
  /** It finishes the graph, and whatever is still running is killed. */
  ends?: true;
  /** The needs that it waited for: all of them, or the winner of a `join: any`. */
  after: number[];
  thread: BranchState;
}

export class GraphProgress {
  readonly dag: Dag;
  /** The nodes that were visited, in the order in which they ended. */
  readonly log: Visit[] = [];
  /** By node. It also has the nodes that were skipped because none of their needs ran. */
  readonly visits = new Map<number, Visit>();
  /** The nodes that may start, each with the need that made it ready. */
  readonly ready: Map<number, number | undefined>;
  readonly state: GraphState;
  private readonly tallies = new Map<number, Tally>();
  private readonly ancestors: (NodeSet | undefined)[];
  private readonly results = new Map<number, Json>();

  constructor(
    readonly step: GraphStep,
    private readonly scope: Scope,
  ) {
    this.dag = dagOf(step.nodes);
    this.ready = new Map(roots(this.dag).map((node) => [node, undefined]));
    this.state = new GraphState(step.nodes, scope.ctx);
    this.ancestors = step.nodes.map(() => undefined);
  }

  /** The number of nodes that have neither ended nor been skipped. */
  get left(): number {
    return this.log.at(-1)?.ends ? 0 : this.step.nodes.length - this.visits.size;
  }

  nodeAt(index: number): GraphNode {
    return this.step.nodes[index] as GraphNode;
  }

  /** Adds a node that has ended. Gives the nodes that are skipped because of it. */
  add(visit: Visit): number[] {
    const { tallies, start, skip } = advance(this.dag, this.tallies, visit);
    for (const [node, tally] of tallies) this.tallies.set(node, tally);
    this.log.push(visit);
    this.ready.delete(visit.node);
    this.note(visit);
    for (const node of skip) {
      const after = this.dag.needs[node] ?? [];
      this.note({ node, after, chose: 'none', thread: this.branchAfter(after) });
    }
    for (const node of start) this.ready.set(node, visit.node);
    return skip;
  }

  /** In a retry, a node runs again if a node that it waited for did. What the nodes beside it do makes no difference. */
  branchAfter(needs: number[]): BranchState {
    const branch = fork(this.scope.branch);
    for (const need of needs) {
      const earlier = (this.visits.get(need) as Visit).thread;
      join(branch, { ...fork(earlier), dropped: [] });
      branch.workspace = earlier.workspace;
    }
    return branch;
  }

  /** The nodes whose writes a node sees, given the needs that it waited for. */
  ancestorsThrough(after: number[]): NodeSet {
    return reachedThrough(after, this.ancestors);
  }

  pipeOf({ needs }: GraphNode, after: number[]): Json {
    const ran = after.filter((need) => this.results.has(need));
    const entries = ran.map((need) => [this.nodeAt(need).name, this.results.get(need)] as [string, Json]);
    if (needs.length > 1) return Object.fromEntries(entries);
    return entries[0] === undefined ? this.scope.pipe : entries[0][1];
  }

  /** Evaluates an expression over the stores as the nodes in `seen` left them. */
  evaluate(expression: Expression, seen: NodeSet, scope: Scope): Json {
    const reads = storesRead({ kind: 'transform', value: expression, at: this.step.at });
    return evaluate(expression, { ...scope, ctx: this.state.view(reads, seen) });
  }

  /** If no node ran, the pipe passes on, as it does past a skipped step. */
  result(): Json {
    const ran = [...this.results.keys()];
    if (this.step.result === undefined)
      return ran.length > 0 ? (this.results.get(Math.max(...ran)) as Json) : this.scope.pipe;
    const all = new NodeSet(this.step.nodes.length);
    for (const node of ran) all.add(node);
    return this.evaluate(this.step.result, all, this.scope);
  }

  private note(visit: Visit): void {
    const { node, after, value } = visit;
    this.visits.set(node, visit);
    this.ancestors[node] = this.ancestorsThrough(after);
    if (value === undefined) return;
    this.results.set(node, value.result);
    if (value.error === undefined) this.state.succeeded(node, value.result);
    else this.state.failed(node, value.error);
  }
}
