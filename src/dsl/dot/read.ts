/** From the text of a DOT file to a pipeline of one step. */

import { Findings } from '../load/findings.ts';
import { type Definition, PLACE_OF_STEP, type Source } from '../load/source.ts';
import type { Pipeline } from '../plan.ts';
import { AttributeReader, warnOfUnused } from './attributes.ts';
import { checkNode, checkReach, findStart, type ReadNode } from './check.ts';
import { otherDialectUses } from './dialect.ts';
import type { Digraph } from './digraph.ts';
import { EDGE_ATTRIBUTES, type ReadEdge, readEdge } from './edges.ts';
import { type GraphDefaults, NODE_ATTRIBUTES, readNode } from './node.ts';
import type { DotNode, DotStep } from './plan.ts';
import { DotSyntaxError } from './scanner.ts';
import { parseStylesheet } from './stylesheet.ts';
import { parseDigraph } from './syntax.ts';

const GRAPH_ATTRIBUTES = ['label', 'default_model', 'model_stylesheet', 'unmatched', 'timeout_secs', 'untrusted'];
const DEFAULT_NAME = 'pipeline';
/** Finds the name in a file that is too broken to parse, so that its callers are shown its mistakes. */
const NAME_LINE = /^digraph +"?([^\s"{]+)/im;

/** Reads a DOT definition as far as it can be read. */
export function readDot(source: Source): Definition {
  const findings = new Findings(source);
  const unread = { source, diagnostics: findings.list, locate: PLACE_OF_STEP };
  let graph: Digraph;
  try {
    graph = parseDigraph(unfence(source.text));
  } catch (error) {
    if (!(error instanceof DotSyntaxError)) throw error;
    findings.error(error.offset, error.message);
    return { ...unread, name: NAME_LINE.exec(source.text)?.[1] };
  }
  const name = graph.name || DEFAULT_NAME;
  // A file in another dialect breaks many other rules too. Those errors would only hide this one.
  const other = otherDialectUses(graph);
  for (const { offset, message } of other) findings.error(offset, message);
  if (other.length > 0) return { ...unread, name };

  const attributes = new AttributeReader(graph.attributes, graph.offset, findings);
  const nodes = readNodes(graph, findings, {
    defaultModel: attributes.text('default_model')?.trim(),
    stylesheet: attributes.parsed('model_stylesheet', (text) => parseStylesheet(text, graph.nodes)),
  });
  const start = findStart(nodes, graph.offset, findings);
  for (const node of nodes.values()) checkNode(node, nodes);
  if (start !== undefined) checkReach(nodes, start);

  const step: DotStep = {
    kind: 'dot',
    at: source.position(graph.offset),
    start: start ?? '',
    // Whatever leads to the start cannot be reached, so it does not wait for it.
    nodes: [...nodes.values()].map(({ node }) => (node.name === start ? { ...node, needs: [], sources: [] } : node)),
    unmatched: attributes.oneOf('unmatched', ['first']),
  };
  const description = attributes.text('label') ?? '';
  const pipeline: Pipeline = {
    name,
    description,
    file: source.file,
    timeoutMs: attributes.duration('timeout_secs'),
    untrustedCommands: attributes.flag('untrusted'),
    steps: [step],
  };
  const readers = [...nodes.values()];
  const subgraphs = graph.subgraphs.map((each) => new AttributeReader(each, graph.offset, findings));
  const edges = readers.flatMap(({ out }) => out.map((edge) => edge.attributes));
  warnOfUnused([attributes], GRAPH_ATTRIBUTES, 'graph');
  warnOfUnused(subgraphs, GRAPH_ATTRIBUTES, 'subgraph');
  warnOfUnused(edges, EDGE_ATTRIBUTES, 'edge');
  warnOfUnused(
    readers.map((node) => node.attributes),
    NODE_ATTRIBUTES,
    'kind of node',
  );
  return { ...unread, name, pipeline, locate: locator(nodes, attributes) };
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

/** The checks that all agent steps get point at `model` and `capabilities.tools`. */
function locator(nodes: Map<string, ReadNode>, graph: AttributeReader): Definition['locate'] {
  const byPlace = new Map([...nodes.values()].map((read) => [read.node.do.at, read]));
  return (owner, path) => {
    const read = 'at' in owner ? byPlace.get(owner.at) : undefined;
    if (read === undefined || !('kind' in owner) || owner.kind !== 'agent') return PLACE_OF_STEP(owner, path);
    const wanted = path[0] === 'model' ? owner.model : (owner.tools?.[Number(path.at(-1))] ?? String(path.at(-1)));
    const { attributes: node } = read;
    const places =
      path[0] === 'model'
        ? ([
            [node, 'model'],
            [node, 'planner_model'],
            [graph, 'model_stylesheet'],
            [graph, 'default_model'],
          ] as const)
        : ([[node, 'tools']] as const);
    for (const [attributes, name] of places) {
      const index = attributes.raw(name)?.indexOf(wanted ?? '') ?? -1;
      if (index >= 0) return graph.findings.source.position(attributes.at(name, index));
    }
    return owner.at;
  };
}

const LEADING_FENCE = /^\s*(```|~~~)[^\n]*/;
const TRAILING_FENCE = /(```|~~~)$/;
const PREAMBLE = /\s+|(?:\/\/|#)[^\n]*|\/\*[\s\S]*?\*\//y;
const HEAD = /(strict\s+)?(digraph(?![\w-]|\s*:)|graph\s+([\w"]+\s*)?\{|graph\{)/iy;

/** The text without the code fence that models often put around it. Every offset stays the same. */
function unfence(text: string): string {
  if (!LEADING_FENCE.test(text)) return text;
  return text
    .replace(LEADING_FENCE, (fence) => fence.replace(/\S/g, ' '))
    .trimEnd()
    .replace(TRAILING_FENCE, '');
}

/** By the file's extension or, as a definition may come without a file, by its first word. */
export function isDot({ text, file }: Source): boolean {
  if (/\.dot$/i.test(file)) return true;
  const bare = unfence(text);
  HEAD.lastIndex = 0;
  for (PREAMBLE.lastIndex = 0; PREAMBLE.test(bare); ) HEAD.lastIndex = PREAMBLE.lastIndex;
  return HEAD.test(bare);
}
