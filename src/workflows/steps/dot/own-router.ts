/** Qanat's own dialect: each node runs at most once, on the texts of the nodes that lead to it. */
import { own } from '../../../common/json.ts';
import { chooseNext } from '../../../dsl/dot/condition.ts';
import { type DotNode, type DotStep, type NodeEnd, type NodeResult, STATUSES } from '../../../dsl/dot/plan.ts';
import { toText } from '../../../dsl/expression/values.ts';
import { dagOf } from '../../../dsl/graph/dag.ts';
import type { Scope } from '../../engine/engine.ts';
import { MIN_CHUNK_NODES } from '../../engine/history.ts';
import { subPath } from '../../engine/scope.ts';
import { merged, resultOfNode, SEPARATOR } from './result.ts';
import type { Arrival, Departure, Router, Visit } from './router.ts';

export class OwnRouter implements Router {
  last?: NodeResult;
  private readonly byName = new Map<string, NodeResult>();
  private followers?: number[][];
  private branchesRun = 0;

  constructor(
    private readonly step: DotStep,
    private readonly scope: Scope,
    private readonly indexes: ReadonlyMap<string, number>,
  ) {}

  arrive(node: DotNode): Arrival | undefined {
    const { scope, byName } = this;
    // A branch that the walk comes to later is not run again.
    if (byName.has(node.name)) return undefined;
    const sources = node.sources.flatMap((name) => byName.get(name) ?? []);
    const isStart = node.name === this.step.start;
    const input = isStart
      ? toText(own(scope.ctx, 'input') ?? scope.pipe ?? '')
      : sources.map(({ text }) => text).join(SEPARATOR);
    const arrival = {
      status: STATUSES.findLast((worst) => sources.some(({ status }) => status === worst)) ?? 'pass',
      dispatched: this.branchesRun,
      branches: branchesOf(node)
        .filter((name) => !byName.has(name))
        .map((name) => (this.step.nodes[this.indexes.get(name) as number] as DotNode).do),
    };
    const { work } = node.do;
    const step = 'converge' in work || work.handler === 'gate' ? { ...node.do, arrival } : node.do;
    return { step, input, path: subPath(scope, `nodes.${node.name}`) };
  }

  leave(node: DotNode, _arrival?: Arrival, end?: NodeEnd): Departure {
    const results = end ? this.resultsOf(node, end) : [];
    this.restore(node, { value: results });
    return { results, next: this.nextAfter(node, this.last as NodeResult) };
  }

  restore({ name }: DotNode, { value = [] }: Pick<Visit, 'value'>): void {
    this.branchesRun += Math.max(0, value.length - 1);
    for (const result of value) if (!result.isWorker) this.byName.set(result.name, result);
    this.last = this.byName.get(name);
  }

  isWorthChild({ name }: DotNode, isFirst: boolean): boolean {
    if (isFirst) return this.step.nodes.length >= MIN_CHUNK_NODES;
    this.followers ??= dagOf(this.step.nodes).followers;
    const reachable = new Set([this.indexes.get(name) as number]);
    for (const node of reachable) {
      if (reachable.size >= MIN_CHUNK_NODES) return true;
      for (const follower of this.followers[node] ?? []) reachable.add(follower);
    }
    return false;
  }

  private resultsOf(node: DotNode, end: NodeEnd): NodeResult[] {
    const { parts, appendix } = end;
    if (parts === undefined || node.do.work.handler !== 'parallel')
      return [...(parts ?? []), resultOfNode(node.do, end)];
    // The text of a `parallel` node also has the branches that had run before it.
    const all = branchesOf(node).flatMap(
      (name) => parts.find((part) => part.name === name) ?? this.byName.get(name) ?? [],
    );
    return [...parts, resultOfNode(node.do, merged(all, appendix))];
  }

  private nextAfter(node: DotNode, result: NodeResult): string | undefined {
    const { work } = node.do;
    if (result.status === 'error' || (result.status === 'pass' && node.goalGate)) return undefined;
    if ('converge' in work) return work.converge;
    // A question that nobody answered has chosen nothing.
    if (work.handler === 'human' && work.ask.choices)
      return node.edges.find(({ label }) => label === result.answer)?.to;
    return chooseNext({ ...node, unmatched: this.step.unmatched }, result, this.scope.ctx);
  }
}

function branchesOf({ edges, do: { work } }: DotNode): string[] {
  return work.handler === 'parallel' ? [...new Set(edges.map(({ to }) => to))] : [];
}
