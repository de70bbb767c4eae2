/** The rules that concern an Attractor graph as a whole. */
import { visitOf } from '../../../common/step-paths.ts';
import type { AttributeReader } from '../attributes.ts';
import type { ReadNode } from '../check.ts';
import type { DotStep } from '../plan.ts';

type Nodes = ReadonlyMap<string, ReadNode>;

/** The node that is marked as the start, or else the one that is called so. */
export function findStart(nodes: Nodes, graph: AttributeReader): string {
  const all = [...nodes.values()];
  const starts = all.filter(({ node }) => node.do.work.handler === 'start');
  const [first, second] = starts.length > 0 ? starts : all.filter(({ node }) => /^start$/i.test(node.name));
  if (first === undefined) graph.findings.error(graph.at(), 'The graph has no start. Give one node shape=Mdiamond.');
  if (first && second)
    graph.findings.error(
      second.attributes.at(),
      `The graph has two starts: '${first.node.name}' and '${second.node.name}'.`,
    );
  return first?.node.name ?? '';
}

export function checkGraph(nodes: Nodes, { start, attractor }: DotStep): void {
  const reached = new Set([start, ...(attractor?.gates.flatMap(({ target }) => target ?? []) ?? [])]);
  for (const name of reached) {
    const { edges = [], retryTarget = name } = nodes.get(name)?.node ?? {};
    for (const next of [retryTarget, ...edges.map(({ to }) => to)]) reached.add(next);
  }
  for (const read of nodes.values()) {
    const { node, attributes } = read;
    const warn = (message: string) => attributes.findings.add('warning', attributes.at(), message);
    if (visitOf(node.name) > 1)
      attributes.findings.error(attributes.at(), "A node's name may not end in @ and a number.");
    if (start !== '' && !reached.has(node.name))
      warn(`The node '${node.name}' is unreachable from '${start}', so it never runs.`);
    if (node.do.work.handler === 'agent' && node.do.work.brief.agent.prompt === node.name)
      warn(`The node '${node.name}' has neither a prompt nor a label, so its agent gets only its name as a task.`);
    checkEdges(read);
  }
}

function checkEdges({ node, out }: ReadNode): void {
  const { handler } = node.do.work;
  const rivals = new Map<string, string>();
  for (const { edge, attributes } of out) {
    const { to, condition, weight, label } = edge;
    const warn = (message: string) => attributes.findings.add('warning', attributes.at(), message);
    if (handler === 'exit') warn(`The run ends at '${node.name}', so this edge is never taken.`);
    if (handler === 'fan_out' && condition) warn('Every branch of a fan-out runs, whatever its condition.');
    if (handler === 'fan_out' || handler === 'question') continue;
    const key = JSON.stringify([condition ?? { label }, weight]);
    const rival = rivals.get(key) ?? to;
    rivals.set(key, rival);
    if (rival !== to)
      warn(
        `Only one of the edges to '${rival}' and '${to}' is taken. To run both, put a node with shape=component before them.`,
      );
  }
}
