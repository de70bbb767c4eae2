/** The two things in a graph that timing decides: the winner of a `join: any`, and what an `end` cuts short. */
import { isPure } from '../../dsl/analysis/plan-facts.ts';
import { decide, recall } from '../decisions.ts';
import type { Scope } from '../scope.ts';
import type { Board } from './board.ts';

const ENDING = 'Which nodes had finished when the graph ended?';

/** In a retry, both go as they went before. */
export class Races {
  /** Nodes that wait for the need that won in the earlier run, with the one that came first this time. */
  private readonly waiting = new Map<number, { winner: number; first: number }>();
  private readonly recalled = new Map<number, number | undefined>();

  private constructor(
    private readonly board: Board,
    private readonly scope: Scope,
    /** Without effects there is no timing, so nothing needs recording. */
    private readonly isTimed: boolean,
    /** The nodes that the earlier run finished, the one that ended it last. */
    private finished?: string[],
  ) {}

  static async open(board: Board, scope: Scope): Promise<Races> {
    const { nodes } = board.walker;
    const mayEnd = nodes.some(({ end }) => end);
    const isTimed =
      (mayEnd || board.dag.eager.includes(true)) && !nodes.every((node) => isPure(node.do, scope.charter.pipelines));
    const finished = mayEnd && isTimed ? await recall(ENDING, scope) : undefined;
    return new Races(board, scope, isTimed, finished as string[] | undefined);
  }

  /** The ready node to start next, if any. One that an `end` killed before is not begun while that may come again. */
  next(running: number): number | undefined {
    const { ready } = this.board;
    if (this.finished === undefined) return ready.keys().next().value;
    const known = [...ready.keys()].filter((node) => this.finished?.includes(this.nameOf(node)));
    const ordinary = known.find((node) => this.nameOf(node) !== this.finished?.at(-1));
    if (ordinary !== undefined || running > 0) return ordinary;
    if (known.length === 0) this.finished = undefined;
    return known[0] ?? ready.keys().next().value;
  }

  /** The need that a `join: any` goes on from. Undefined if that is yet to finish: `wake` then makes it ready again. */
  async winner(node: number, first: number, scope: Scope): Promise<number[] | undefined> {
    if (!this.isTimed) return [first];
    const topic = `Which need of ${this.nameOf(node)} came first?`;
    if (!this.recalled.has(node)) {
      const [name] = ((await recall(topic, scope)) ?? []) as string[];
      this.recalled.set(
        node,
        this.board.dag.needs[node]?.find((need) => this.nameOf(need) === name),
      );
    }
    const winner = this.recalled.get(node);
    if (winner !== undefined) {
      const chose = this.board.turns.get(winner)?.chose;
      if (chose === 'all') return [winner];
      if (chose === undefined) return void this.waiting.set(node, { winner, first });
    }
    await decide(topic, [this.nameOf(first)], scope);
    return [first];
  }

  wake(): void {
    for (const [node, { winner, first }] of this.waiting) {
      if (!this.board.turns.has(winner)) continue;
      this.waiting.delete(node);
      this.board.ready.set(node, first);
    }
  }

  async end(): Promise<void> {
    const names = this.board.log.map(({ node }) => this.nameOf(node));
    if (this.isTimed && this.finished?.at(-1) !== names.at(-1)) await decide(ENDING, names, this.scope);
  }

  private nameOf(node: number): string {
    return this.board.walker.nodes[node]?.name ?? '';
  }
}
