/** Finds where the branches of a fan-out end, and makes each a graph of its own. */
import { LIMITS } from '../../../common/limits.ts';
import type { ToolStep } from '../../plan.ts';
import type { ReadNode } from '../check.ts';
import { type DotNode, type DotStep, successorsOf, type Work } from '../plan.ts';

type Nodes = ReadonlyMap<string, ReadNode>;
type FanOut = Extract<Work, { handler: 'fan_out' }>;

/** Fills in the branches of every fan-out. Gives the nodes that are left for the graph itself. */
export function splitOffBranches(nodes: Nodes, start: string, graph: Omit<DotStep, 'start' | 'nodes'>): DotNode[] {
  const inBranch = new Set<string>();
  let count = 0;
  for (const read of nodes.values()) {
    const { work } = read.node.do;
    if (work.handler !== 'fan_out') continue;
    for (const branch of branchesOf(read, work, nodes)) {
      count += branch.length;
      if (count > LIMITS.graphNodes) {
        const limit = `the limit of ${LIMITS.graphNodes} nodes`;
        read.attributes.findings.error(read.attributes.at(), `Written out one by one, the branches are over ${limit}.`);
        return [];
      }
      const { name, do: first } = branch[0] as DotNode;
      for (const node of branch) inBranch.add(node.name);
      const writes = branch.some(
        ({ do: { work } }) => 'shell' in work || ('brief' in work && work.brief.agent.tools?.length),
      );
      const step: DotStep = { ...graph, at: first.at, start: name, nodes: branch, branch: writes ? 'writes' : 'reads' };
      work.branches.push({ name, do: step });
    }
    const join = nodes.get(work.converge)?.node.do;
    // A fan-in applies the changes of the best branch. Without one, the fan-out applies those of all.
    if (work.branches.some(({ do: { branch } }) => branch === 'writes'))
      (join?.work.handler === 'fan_in' ? join.work : work).apply = applyStep(read.node);
  }

  const outside = new Set([start, ...(graph.attractor?.gates.flatMap(({ target }) => target ?? []) ?? [])]);
  for (const name of outside) {
    const node = nodes.get(name)?.node;
    for (const next of node ? successorsOf(node) : []) outside.add(next);
  }
  return [...nodes.values()].map(({ node }) => node).filter(({ name }) => outside.has(name) || !inBranch.has(name));
}

const applyStep = ({ do: { at } }: DotNode): ToolStep => ({
  kind: 'tool',
  at,
  name: 'git__apply',
  args: { diff: { expr: 'pipe' } },
});

/** The nodes of each branch, its first one first. It also sets the node at which they meet. */
function branchesOf({ node, attributes }: ReadNode, work: FanOut, nodes: Nodes): DotNode[][] {
  const refuse = (problem: string) => {
    attributes.findings.error(attributes.at(), problem);
    return [];
  };
  const handlerOf = (name: string) => nodes.get(name)?.node.do.work.handler;
  const firsts = [...new Set(node.edges.map(({ to }) => to))];
  if (firsts.length > LIMITS.dotBranches)
    return refuse(`'${node.name}' has more branches than the limit of ${LIMITS.dotBranches}.`);

  const reached = firsts.map((first) => distancesFrom(first, nodes));
  const common = [...(reached[0]?.keys() ?? [])].filter((name) => reached.every((each) => each.get(name)));
  const farthest = (name: string) => Math.max(...reached.map((each) => each.get(name) ?? 0));
  common.sort((a, b) => farthest(a) - farthest(b));
  const join = common.find((name) => handlerOf(name) === 'fan_in') ?? common[0];
  if (join === undefined)
    return refuse(`The branches of '${node.name}' never meet. Lead each through its own nodes to one tripleoctagon.`);
  work.converge = join;

  const members = firsts.map((first) =>
    [...distancesFrom(first, nodes, join).keys()].filter((name) => name !== join && handlerOf(name) !== 'exit'),
  );
  const inner = members.flat().find((name) => handlerOf(name) === 'fan_out' || handlerOf(name) === 'fan_in');
  if (inner !== undefined)
    return refuse(`A branch of '${node.name}' leads to '${inner}' before '${join}'. A branch cannot fan out or in.`);
  if (members.some((names) => names.length === 0)) return refuse(`A branch of '${node.name}' has only an exit.`);
  return members.map((names) => names.map((name) => (nodes.get(name) as ReadNode).node));
}

/** How many edges lead to each node that a branch can reach. It goes past no fan-out, fan-in, exit or `end`. */
function distancesFrom(first: string, nodes: Nodes, end?: string): Map<string, number> {
  const distances = new Map([[first, 0]]);
  for (const [name, distance] of distances) {
    const { edges, do: step } = (nodes.get(name) as ReadNode).node;
    if (name === end || ['fan_out', 'fan_in', 'exit'].includes(step.work.handler)) continue;
    for (const { to } of edges) if (!distances.has(to)) distances.set(to, distance + 1);
  }
  return distances;
}
