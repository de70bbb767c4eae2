import { type Fault, isRecoverable } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { storesRead } from '../../dsl/analysis/plan-facts.ts';
import { isTruthy } from '../../dsl/expression/values.ts';
import { NodeSet, reachedThrough } from '../../dsl/graph/node-set.ts';
import type { GraphNode, GraphStep } from '../../dsl/graph/plan.ts';
import { checkWrite, GraphState } from '../../dsl/graph/state.ts';
import type { Expression } from '../../dsl/plan.ts';
import { locate } from '../run-step.ts';
import { evaluate, type Scope } from '../scope.ts';
import { beginTrace, endTrace } from '../trace.ts';
import type { Turn, Verdict, Walker } from './board.ts';
import { runBodyOfNode } from './traverse.ts';

type Ending = { result: Json; error?: Json };

/** The nodes of a `graph` step. Each is handed the stores that it reads, as its ancestors left them. */
export class GraphWalker implements Walker {
  readonly nodes: GraphNode[];
  readonly maxParallel: number;
  private readonly state: GraphState;
  private readonly ancestors: (NodeSet | undefined)[];
  private readonly results = new Map<number, Json>();

  constructor(
    private readonly step: GraphStep,
    { ctx }: Scope,
  ) {
    this.nodes = step.nodes;
    this.maxParallel = step.maxParallel;
    this.state = new GraphState(step.nodes, ctx);
    this.ancestors = step.nodes.map(() => undefined);
  }

  async visit(place: number, after: number[], outer: Scope): Promise<Verdict> {
    const node = this.nodes[place] as GraphNode;
    const seen = reachedThrough(after, this.ancestors);
    const scope = { ...outer, pipe: this.pipeOf(node, after, outer) };
    try {
      if (node.if !== undefined && !isTruthy(this.evaluate(node.if, seen, scope))) {
        this.skipped(place, scope);
        return { chose: 'none' };
      }
      scope.ctx = this.state.view(storesRead(node.do), seen);
    } catch (error) {
      throw locate(error, { ...node.do, at: node.at }, scope);
    }
    try {
      const result = await runBodyOfNode(node.do, scope);
      checkWrite(node, result);
      return { chose: 'all', value: { result }, ends: node.end };
    } catch (error) {
      const { fault } = locate(error, node.do, scope);
      if (!node.continueOnFail || !isRecoverable(fault.kind)) throw error;
      return { chose: 'all', value: { result: null, error: fault as Fault & Json } };
    }
  }

  note({ node, after, value }: Turn): void {
    this.ancestors[node] = reachedThrough(after, this.ancestors);
    if (value === undefined) return;
    const { result, error } = value as Ending;
    this.results.set(node, result);
    if (error === undefined) this.state.succeeded(node, result);
    else this.state.failed(node, error);
  }

  skipped(node: number, scope: Scope): void {
    endTrace(beginTrace((this.nodes[node] as GraphNode).do, scope), 'skipped');
  }

  /** If no node ran, the pipe passes on, as it does a skipped step. */
  result(scope: Scope): Json {
    const ran = [...this.results.keys()];
    if (this.step.result === undefined)
      return ran.length > 0 ? (this.results.get(Math.max(...ran)) as Json) : scope.pipe;
    const all = new NodeSet(this.nodes.length);
    for (const node of ran) all.add(node);
    return this.evaluate(this.step.result, all, scope);
  }

  private evaluate(expression: Expression, seen: NodeSet, scope: Scope): Json {
    const reads = storesRead({ kind: 'transform', value: expression, at: this.step.at });
    return evaluate(expression, { ...scope, ctx: this.state.view(reads, seen) });
  }

  private pipeOf({ needs }: GraphNode, after: number[], { pipe }: Scope): Json {
    const ran = after.filter((need) => this.results.has(need));
    const entries = ran.map((need) => [this.nodes[need]?.name, this.results.get(need)] as [string, Json]);
    if (needs.length > 1) return Object.fromEntries(entries);
    return entries[0] === undefined ? pipe : entries[0][1];
  }
}
