import { type Json, own } from '../../common/json.ts';
import { type DotNode, type DotStep, type NodeStep, STATUSES } from '../../dsl/dot/plan.ts';
import { chooseNext } from '../../dsl/dot/route.ts';
import { toText } from '../../dsl/expression/values.ts';
import { expected } from '../failure.ts';
import type { Turn, Verdict, Walker } from '../graph/board.ts';
import { runBodyOfNode } from '../graph/traverse.ts';
import type { Scope } from '../scope.ts';
import { type Ending, endingOf, failedEnding, type Gathered, merge, SEPARATOR } from './ending.ts';

/** The nodes of a DOT file. Only the node that has the token runs, and it hands it to one other at most. */
export class DotWalker implements Walker {
  readonly nodes: DotNode[];
  readonly maxParallel = 1;
  /** Every node and worker that has run, with branches before their fan-out. */
  readonly endings: Ending[] = [];
  /** Where the token is. */
  last!: Ending;
  private readonly byName = new Map<string, Ending>();
  private readonly places: Map<string, number>;
  private readonly input: string;
  private dispatched = 0;

  constructor(
    private readonly step: DotStep,
    { ctx, pipe }: Scope,
  ) {
    this.nodes = step.nodes;
    this.places = new Map(step.nodes.map(({ name }, place) => [name, place]));
    this.input = toText(own(ctx, 'input') ?? pipe ?? '');
  }

  async visit(place: number, _after: number[], scope: Scope): Promise<Verdict> {
    const node = this.nodes[place] as DotNode;
    if (node.needs.length === 0 && node.name !== this.step.start) return { chose: 'none' };
    // A branch that the token comes to later is not run again: only its edge is chosen.
    const branch = this.byName.get(node.name);
    const endings = branch ? [] : await this.run(node, scope);
    const ending = branch ?? (endings.at(-1) as Ending);
    const next = this.next(node, ending, scope);
    return {
      chose: (next === undefined ? undefined : this.places.get(next)) ?? 'none',
      value: endings as unknown as Json,
    };
  }

  note({ node, value }: Turn): void {
    if (value === undefined) return;
    const endings = value as unknown as Ending[];
    this.dispatched += Math.max(0, endings.length - 1);
    for (const ending of endings) {
      this.endings.push(ending);
      if (!ending.isWorker) this.byName.set(ending.name, ending);
    }
    this.last = this.byName.get(this.nodes[node]?.name ?? '') as Ending;
  }

  private async run(node: DotNode, scope: Scope): Promise<Ending[]> {
    const earlier = node.sources.flatMap((name) => this.byName.get(name) ?? []);
    const input = node.name === this.step.start ? this.input : earlier.map(({ text }) => text).join(SEPARATOR);
    const status = STATUSES.findLast((worst) => earlier.some((ending) => ending.status === worst)) ?? 'pass';
    const { handler } = node.do.work;
    const targets = handler === 'parallel' ? [...new Set(node.edges.map(({ to }) => to))] : [];
    const branches = targets.filter((name) => !this.byName.has(name)).map((name) => this.stepOf(name));
    const isFan = 'converge' in node.do.work;
    const step =
      isFan || handler === 'gate'
        ? { ...node.do, arrival: { status, dispatched: this.dispatched, branches } }
        : node.do;
    try {
      const result = await runBodyOfNode(step, { ...scope, pipe: input });
      const { parts, appendix } = (isFan && (result as Gathered | null)) || {};
      if (parts === undefined) return [endingOf(step, input, result)];
      const fresh = new Map(parts.map((part) => [part.name, part]));
      const all =
        handler === 'parallel' ? targets.flatMap((name) => fresh.get(name) ?? this.byName.get(name) ?? []) : parts;
      return [...parts, merge(step, all, appendix)];
    } catch (error) {
      const { fault } = expected(error);
      if (fault.outcome === undefined) throw error;
      return [failedEnding(step, fault)];
    }
  }

  private next(node: DotNode, ending: Ending, { ctx }: Scope): string | undefined {
    const { work } = node.do;
    if (ending.status === 'error' || (ending.status === 'pass' && node.goalGate)) return undefined;
    if ('converge' in work) return work.converge;
    // A question that nobody answered has chosen nothing.
    if (work.handler === 'human' && work.ask.choices)
      return node.edges.find(({ label }) => label === ending.answer)?.to;
    return chooseNext({ ...node, unmatched: this.step.unmatched }, ending, ctx);
  }

  private stepOf(name: string): NodeStep {
    return (this.nodes[this.places.get(name) as number] as DotNode).do;
  }
}
