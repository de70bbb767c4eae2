/** Which nodes of a `graph` step may start. It has no effects and changes nothing that it is given. */
import type { Dag } from './dag.ts';

/** How many of a node's needs have ended, and how many of those chose it. */
export interface Tally {
  ended: number;
  chosen: number;
}

/** The whole state of a schedule. A node with no entry has heard from none of its needs. */
type Tallies = ReadonlyMap<number, Tally>;

/** A node has ended. It chose `all` of its followers if it ran, and `none` if it was skipped. */
export interface EndedNode {
  node: number;
  chose: 'all' | 'none';
}

interface Advance {
  /** Only the entries that change, so that a step costs what it touches and not the size of the graph. */
  tallies: Tallies;
  /** Nodes that may now run. Each is named once in a schedule, here or in `skip`. */
  start: number[];
  /** Nodes that never will. They have ended already, as choosing `none`. */
  skip: number[];
}

/** The nodes that may run before anything has ended. */
export function roots({ needs }: Dag): number[] {
  return [...needs.keys()].filter((node) => needs[node]?.length === 0);
}

/** What follows from one node having ended. */
export function advance(dag: Dag, before: Tallies, end: EndedNode): Advance {
  const tallies = new Map<number, Tally>();
  const start: number[] = [];
  const skip: number[] = [];
  const ends = [end];
  for (const { node, chose } of ends) {
    for (const follower of dag.followers[node] ?? []) {
      const was = tallies.get(follower) ?? before.get(follower) ?? { ended: 0, chosen: 0 };
      const isChosen = chose === 'all';
      const tally = { ended: was.ended + 1, chosen: was.chosen + Number(isChosen) };
      tallies.set(follower, tally);
      const isLast = tally.ended === dag.needs[follower]?.length;
      if (isLast && tally.chosen === 0) {
        skip.push(follower);
        ends.push({ node: follower, chose: 'none' });
      } else if (dag.eager[follower] ? isChosen && was.chosen === 0 : isLast) start.push(follower);
    }
  }
  return { tallies, start, skip };
}
