/** The one scheduler, for `graph` steps and DOT files alike. It has no effects and changes nothing that it is given. */
import type { Dag } from './dag.ts';

/** How many of a node's needs have settled, and how many of those chose it. */
export interface Tally {
  settled: number;
  chosen: number;
}

/** The whole state of a schedule. A node with no entry has heard from none of its needs. */
type Tallies = ReadonlyMap<number, Tally>;

/** A node is over. One of a `graph` chooses `all` if it ran and `none` if not; one of a DOT file chooses one at most. */
export interface Settlement {
  node: number;
  chose: 'all' | 'none' | number;
}

interface Advance {
  /** Only the entries that change, so that a step costs what it touches and not the size of the graph. */
  tallies: Tallies;
  /** Nodes that may now run. Each is named once in a schedule, here or in `skip`. */
  start: number[];
  /** Nodes that never will. They have settled already, as choosing `none`. */
  skip: number[];
}

/** The nodes that may run before anything has settled. */
export function roots({ needs }: Dag): number[] {
  return [...needs.keys()].filter((node) => needs[node]?.length === 0);
}

/** What follows from one node having settled. */
export function advance(dag: Dag, before: Tallies, settlement: Settlement): Advance {
  const tallies = new Map<number, Tally>();
  const start: number[] = [];
  const skip: number[] = [];
  const settlements = [settlement];
  for (const { node, chose } of settlements) {
    for (const follower of dag.followers[node] ?? []) {
      const was = tallies.get(follower) ?? before.get(follower) ?? { settled: 0, chosen: 0 };
      const isChosen = chose === 'all' || chose === follower;
      const tally = { settled: was.settled + 1, chosen: was.chosen + Number(isChosen) };
      tallies.set(follower, tally);
      const isLast = tally.settled === dag.needs[follower]?.length;
      if (isLast && tally.chosen === 0) {
        skip.push(follower);
        settlements.push({ node: follower, chose: 'none' });
      } else if (dag.eager[follower] ? isChosen && was.chosen === 0 : isLast) start.push(follower);
    }
  }
  return { tallies, start, skip };
}
