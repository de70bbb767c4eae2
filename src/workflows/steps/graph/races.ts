/** The two things in a graph that timing decides: the winner of a `join: any`, and which nodes an `end` kills. */
import { isInstant } from '../../../dsl/analysis/plan-facts.ts';
import type { Scope } from '../../engine/engine.ts';
import type { GraphProgress } from './progress.ts';

/** Its value is the names of the nodes that had finished, the one that ended the graph last. */
const ENDING = { topic: 'end' };

/** In a retry, both are decided as in the earlier run. */
export class Races {
  /** Nodes that wait for the need that won in the earlier run, with the one that came first this time. */
  private readonly waiting = new Map<number, { winner: number; first: number }>();
  private readonly recalled = new Map<number, number | undefined>();

  private constructor(
    private readonly progress: GraphProgress,
    private readonly scope: Scope,
    /** If no node takes time, the order is always the same, so nothing has to be recorded. */
    private readonly isTimed: boolean,
    /** The nodes that the earlier run finished, the one that ended it last. */
    private finished?: string[],
  ) {}

  static async open(progress: GraphProgress, scope: Scope): Promise<Races> {
    const { nodes } = progress.step;
    const mayEnd = nodes.some(({ end }) => end);
    const isTimed =
      (mayEnd || progress.dag.eager.includes(true)) &&
      !nodes.every((node) => isInstant(node.do, scope.config.pipelines));
    const finished = mayEnd && isTimed ? await scope.engine.recall(ENDING, scope) : undefined;
    return new Races(progress, scope, isTimed, finished as string[] | undefined);
  }

  /** The ready node to start next, if any. A node that an `end` killed in the earlier run waits, in case that end comes again. */
  next(running: number): number | undefined {
    const { ready } = this.progress;
    if (this.finished === undefined) return ready.keys().next().value;
    const known = [...ready.keys()].filter((node) => this.finished?.includes(this.nameOf(node)));
    const ordinary = known.find((node) => this.nameOf(node) !== this.finished?.at(-1));
    if (ordinary !== undefined || running > 0) return ordinary;
    if (known.length === 0) this.finished = undefined;
    return known[0] ?? ready.keys().next().value;
  }

  /** The need that a `join: any` continues from. Undefined while it has not finished: `wake` makes the node ready again. */
  async winner(node: number, first: number, scope: Scope): Promise<number[] | undefined> {
    if (!this.isTimed) return [first];
    const decision = { topic: `first:${this.nameOf(node)}` };
    if (!this.recalled.has(node)) {
      const [name] = ((await scope.engine.recall(decision, scope)) ?? []) as string[];
      this.recalled.set(
        node,
        this.progress.dag.needs[node]?.find((need) => this.nameOf(need) === name),
      );
    }
    const winner = this.recalled.get(node);
    if (winner !== undefined) {
      const chose = this.progress.visits.get(winner)?.chose;
      if (chose === 'all') return [winner];
      if (chose === undefined) return void this.waiting.set(node, { winner, first });
    }
    await scope.engine.decide(decision, [this.nameOf(first)], scope);
    return [first];
  }

  wake(): void {
    for (const [node, { winner, first }] of this.waiting) {
      if (!this.progress.visits.has(winner)) continue;
      this.waiting.delete(node);
      this.progress.ready.set(node, first);
    }
  }

  async end(): Promise<void> {
    const names = this.progress.log.map(({ node }) => this.nameOf(node));
    if (this.isTimed && this.finished?.at(-1) !== names.at(-1))
      await this.scope.engine.decide(ENDING, names, this.scope);
  }

  private nameOf(node: number): string {
    return this.progress.nodeAt(node).name;
  }
}
