/** The shape of a graph, with nodes known by their place in the order of declaration. */
export interface Dag {
  needs: number[][];
  /** The reverse of `needs`. */
  followers: number[][];
  /** Whether a node starts on the first of its needs, without waiting for the rest. */
  eager: boolean[];
}

/** What the scheduler needs to know of a node, in either spelling. */
export interface Vertex {
  name: string;
  needs: readonly string[];
  join?: 'any';
}

/** Needs that name no node are left out: the static checks report them. */
export function dagOf(nodes: readonly Vertex[]): Dag {
  const places = new Map(nodes.map(({ name }, place) => [name, place]));
  const needs = nodes.map((node) => [...new Set(node.needs)].flatMap((name) => places.get(name) ?? []));
  const followers = nodes.map((): number[] => []);
  for (const [node, list] of needs.entries()) for (const need of list) followers[need]?.push(node);
  return { needs, followers, eager: nodes.map(({ join }) => join === 'any') };
}

/** The nodes, each after all that it needs. Those on or behind a cycle are missing. */
export function inOrder({ needs, followers }: Dag): number[] {
  const waiting = needs.map((list) => list.length);
  const order = [...waiting.keys()].filter((node) => waiting[node] === 0);
  for (const node of order) {
    for (const follower of followers[node] ?? []) {
      waiting[follower] = (waiting[follower] ?? 0) - 1;
      if (waiting[follower] === 0) order.push(follower);
    }
  }
  return order;
}

/** The nodes of one cycle, if there is any: each is needed by the next, and the last by the first. */
export function findCycle(dag: Dag): number[] | undefined {
  const free = new Set(inOrder(dag));
  const isStuck = (node: number) => !free.has(node);
  // A stuck node has a stuck need, so a walk along those must return to a node that it has visited.
  const walked = new Set<number>();
  let node = [...dag.needs.keys()].find(isStuck);
  for (; node !== undefined && !walked.has(node); node = dag.needs[node]?.find(isStuck)) walked.add(node);
  if (node === undefined) return undefined;
  const path = [...walked];
  return [node, ...path.slice(path.indexOf(node) + 1).reverse()];
}

/** Such as `a -> b -> a`, with the middle of a long one left out. */
export function describeCycle(cycle: number[], nodes: readonly Vertex[]): string {
  const names = [...cycle, ...cycle.slice(0, 1)].map((node) => nodes[node]?.name);
  return (names.length > 12 ? [...names.slice(0, 6), '…', ...names.slice(-5)] : names).join(' -> ');
}
