/** Where a graph stands. It follows from the log of turns alone, so a child workflow can take over from that log. */

import type { Json } from '../../common/json.ts';
import { type Dag, dagOf, type Vertex } from '../../dsl/graph/dag.ts';
import { advance, roots, type Settlement, type Tally } from '../../dsl/graph/schedule.ts';
import type { Step } from '../../dsl/plan.ts';
import type { Scope } from '../scope.ts';
import { fork, join, type Thread } from '../thread.ts';

/** What came of visiting a node. */
export interface Verdict extends Pick<Settlement, 'chose'> {
  /** For its walker. */
  value?: Json;
  /** The graph is finished, and whatever is still running is killed. */
  ends?: true;
}

export interface Turn extends Verdict {
  node: number;
  /** The needs that it went on from: all of them, or the winner of a `join: any`. */
  after: number[];
  thread: Thread;
}

/** What a spelling of graphs adds to the scheduler: how a node is run, and what is kept of it. */
export interface Walker {
  nodes: readonly (Vertex & { do: Step; end?: true })[];
  maxParallel: number;
  visit(node: number, after: number[], scope: Scope): Promise<Verdict>;
  /** Hears of every node that settles, after all that it went on from. */
  note(turn: Turn): void;
  /** Hears of a node that the scheduler has just skipped. */
  skipped?(node: number, scope: Scope): void;
}

export class Board {
  readonly dag: Dag;
  /** The nodes that were visited, in the order in which they ended. */
  readonly log: Turn[] = [];
  /** Those too that were skipped. */
  readonly turns = new Map<number, Turn>();
  /** Nodes that may start, each with the need that made it so. */
  readonly ready: Map<number, number | undefined>;
  private readonly tallies = new Map<number, Tally>();

  constructor(
    readonly walker: Walker,
    private readonly origin: Thread,
  ) {
    this.dag = dagOf(walker.nodes);
    this.ready = new Map(roots(this.dag).map((node) => [node, undefined]));
  }

  get left(): number {
    return this.log.at(-1)?.ends ? 0 : this.walker.nodes.length - this.turns.size;
  }

  /** Gives the nodes that are skipped in consequence. */
  settle(turn: Turn): number[] {
    const { tallies, start, skip } = advance(this.dag, this.tallies, turn);
    for (const [node, tally] of tallies) this.tallies.set(node, tally);
    this.log.push(turn);
    this.ready.delete(turn.node);
    this.note(turn);
    for (const node of skip) {
      const after = this.dag.needs[node] ?? [];
      this.note({ node, after, chose: 'none', thread: this.threadAfter(after) });
    }
    for (const node of start) this.ready.set(node, turn.node);
    return skip;
  }

  /** In a retry, a node runs anew if one that it goes on from did, whatever the nodes beside it do. */
  threadAfter(needs: number[]): Thread {
    const thread = fork(this.origin);
    for (const need of needs) {
      const earlier = (this.turns.get(need) as Turn).thread;
      join(thread, { ...fork(earlier), dropped: [] });
      thread.workspace = earlier.workspace;
    }
    return thread;
  }

  private note(turn: Turn): void {
    this.turns.set(turn.node, turn);
    this.walker.note(turn);
  }
}
