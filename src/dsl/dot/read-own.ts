/** From a digraph in Qanat's own dialect to its step. */
import type { Findings } from '../load/findings.ts';
import { AttributeReader } from './attributes.ts';
import { checkNode, checkReach, findStart, type ReadGraph, type ReadNode } from './check.ts';
import type { Digraph } from './digraph.ts';
import { EDGE_ATTRIBUTES, type ReadEdge, readEdge } from './edges.ts';
import { type GraphDefaults, NODE_ATTRIBUTES, readNode } from './node.ts';
import type { DotNode, DotStep } from './plan.ts';
import { parseStylesheet } from './stylesheet.ts';

const KNOWN = {
  graph: ['label', 'dialect', 'default_model', 'model_stylesheet', 'unmatched', 'timeout_secs', 'untrusted'],
  node: NODE_ATTRIBUTES,
  edge: EDGE_ATTRIBUTES,
};

export function readOwnDialect(graph: Digraph, attributes: AttributeReader): ReadGraph {
  const { findings } = attributes;
  const nodes = readNodes(graph, findings, {
    defaultModel: attributes.text('default_model')?.trim(),
    stylesheet: attributes.parsed('model_stylesheet', (text) => parseStylesheet(text, graph.nodes)),
  });
  const start = findStart(nodes, graph.offset, findings);
  for (const node of nodes.values()) checkNode(node, nodes);
  if (start !== undefined) checkReach(nodes, start);

  const step: DotStep = {
    kind: 'dot',
    at: findings.source.position(graph.offset),
    start: start ?? '',
    // Whatever leads to the start cannot be reached, so it does not wait for it.
    nodes: [...nodes.values()].map(({ node }) => (node.name === start ? { ...node, needs: [], sources: [] } : node)),
    unmatched: attributes.oneOf('unmatched', ['first']),
  };
  const pipeline = { description: attributes.text('label') ?? '', timeoutMs: attributes.duration('timeout_secs') };
  return { step, nodes, pipeline, known: KNOWN };
}

function readNodes(graph: Digraph, findings: Findings, defaults: GraphDefaults): Map<string, ReadNode> {
  const edges = graph.edges.map((edge) => readEdge(edge, findings));
  const outgoing = new Map([...graph.nodes.keys()].map((name): [string, ReadEdge[]] => [name, []]));
  for (const edge of edges) outgoing.get(edge.from)?.push(edge);

  const nodes = new Map<string, ReadNode>();
  for (const [name, { id, attributes: written }] of graph.nodes) {
    const attributes = new AttributeReader(written, id.offset, findings);
    const out = outgoing.get(name) ?? [];
    const leaving = out.map(({ edge }) => edge);
    const node: DotNode = {
      name,
      needs: [],
      sources: [],
      edges: leaving,
      do: readNode(name, attributes, leaving, defaults),
      suggestedNext: attributes.text('suggested_next')?.trim(),
      goalGate: attributes.flag('goal_gate') || undefined,
    };
    nodes.set(name, { node, attributes, out });
  }

  for (const { from, edge } of edges) nodes.get(edge.to)?.node.sources.push(from);
  for (const { node } of nodes.values()) node.needs = [...new Set(node.sources)];
  for (const { node } of nodes.values()) node.sources = [...node.needs];
  for (const [name, { node }] of nodes) {
    const { work } = node.do;
    const converge = 'converge' in work ? nodes.get(work.converge)?.node : undefined;
    if (converge === undefined || converge.needs.includes(name)) continue;
    // The converge node gets the fan-out's text even when no edge leads there.
    if (work.handler === 'dynamic_parallel' || converge.sources.length === 0) converge.sources.push(name);
    converge.needs = [...converge.needs, name];
  }
  return nodes;
}
