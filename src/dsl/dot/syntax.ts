/** The grammar of Graphviz, with the wider names and the `#` comments that pipelines use. It gives no meaning. */
import { formatBytes, LIMITS } from '../limits.ts';
import { Scanner, type Word } from './scanner.ts';

export type Attributes = Map<string, { key: Word; value: Word }>;

export interface NodeSyntax {
  /** Its first mention. */
  id: Word;
  attributes: Attributes;
}

export interface EdgeSyntax {
  from: string;
  to: string;
  /** Of its arrow. */
  offset: number;
  attributes: Attributes;
}

/** A digraph with its subgraphs flattened and its defaults applied. */
export interface Digraph {
  name?: string;
  offset: number;
  attributes: Attributes;
  nodes: Map<string, NodeSyntax>;
  edges: EdgeSyntax[];
}

/** A graph or a subgraph. One that is opened again by its name goes on where it left off. */
interface Block {
  parent?: Block;
  depth: number;
  own: Record<'graph' | 'node' | 'edge', Attributes>;
  members: Set<string>;
  named: Map<string, Block>;
}

function openBlock(parent?: Block): Block {
  const own = { graph: new Map(), node: new Map(), edge: new Map() };
  return { parent, depth: parent ? parent.depth + 1 : 0, own, members: new Set(), named: new Map() };
}

function assign(target: Attributes, source: Attributes): Attributes {
  for (const [key, attribute] of source) target.set(key, attribute);
  return target;
}

/** @throws DotSyntaxError */
export function parseDigraph(source: string): Digraph {
  const scanner = new Scanner(source);
  const nodes = new Map<string, NodeSyntax>();
  const edges = new Map<string | number, EdgeSyntax>();
  const { offset } = scanner;
  const isStrict = scanner.keyword('strict');
  if (scanner.keyword('graph')) scanner.fail("a pipeline's edges have a direction: write 'digraph' and '->'", offset);
  if (!scanner.keyword('digraph')) scanner.expected("'digraph'");
  const name = scanner.word('name')?.text;
  let expanded = 0;
  const root = readBlock(openBlock());
  scanner.take(';');
  if (!scanner.atEnd) scanner.expected("nothing after the graph's closing '}'");
  return { name, offset, attributes: root.own.graph, nodes, edges: [...edges.values()] };

  function readBlock(block: Block): Block {
    const opening = scanner.offset;
    if (!scanner.take('{')) scanner.expected("'{'");
    if (block.depth > LIMITS.nesting)
      scanner.fail(`subgraphs nest deeper than the limit of ${LIMITS.nesting}`, opening);
    while (!scanner.take('}')) {
      if (scanner.atEnd) scanner.fail("this '{' has no closing '}'", opening);
      if (!scanner.take(';')) readStatement(block);
    }
    return block;
  }

  function readStatement(block: Block): void {
    const kind = scanner.keyword('graph', 'node', 'edge');
    if (kind) {
      if (!scanner.sees('[')) scanner.expected(`'[' (a node called ${kind} needs quotes)`);
      assign(block.own[kind], readAttributes());
      return;
    }
    const { offset: start } = scanner;
    const key = scanner.word('name');
    if (key && scanner.take('=')) {
      block.own.graph.set(key.text, { key, value: readValue(key) });
      return;
    }
    scanner.offset = start;
    const first = readEnd(block);
    const hops: { offset: number; ids: string[] }[] = [];
    for (let { offset } = scanner; scanner.take('->'); offset = scanner.offset)
      hops.push({ offset, ...readEnd(block) });
    const attributes = readAttributes();
    if (hops.length === 0 && !first.isGroup) for (const id of first.ids) give(nodes.get(id), attributes);
    let sources = first.ids;
    for (const { offset, ids } of hops) {
      for (const from of sources) for (const to of ids) give(addEdge(block, from, to, offset), attributes);
      sources = ids;
    }
  }

  /** One end of an edge: a subgraph, or nodes split by commas. */
  function readEnd(block: Block): { ids: string[]; isGroup: boolean } {
    if (scanner.keyword('subgraph') || scanner.sees('{')) {
      const title = scanner.word('name')?.text;
      const inner = (title !== undefined && block.named.get(title)) || openBlock(block);
      if (title !== undefined) block.named.set(title, inner);
      const ids = [...readBlock(inner).members];
      spend(title === undefined ? 0 : ids.length);
      return { ids, isGroup: true };
    }
    const ids: string[] = [];
    do ids.push(readNode(block));
    while (scanner.take(','));
    return { ids, isGroup: false };
  }

  function readNode(block: Block): string {
    if (scanner.sees('--')) scanner.fail("a pipeline's edges have a direction: write '->'");
    const id = scanner.word('name') ?? scanner.expected('the name of a node');
    // A port only says where a line is drawn.
    while (scanner.take(':')) if (!scanner.word('name')) scanner.expected('the name of a port');
    if (!nodes.has(id.text)) {
      if (nodes.size === LIMITS.graphNodes)
        scanner.fail(`more than the limit of ${LIMITS.graphNodes} nodes`, id.offset);
      nodes.set(id.text, withDefaults({ id, attributes: new Map() }, block, 'node'));
    }
    for (let outer: Block | undefined = block; outer; outer = outer.parent) outer.members.add(id.text);
    return id.text;
  }

  function addEdge(block: Block, from: string, to: string, offset: number): EdgeSyntax {
    const key = isStrict ? JSON.stringify([from, to]) : edges.size;
    const edge = edges.get(key) ?? withDefaults({ from, to, offset, attributes: new Map() }, block, 'edge');
    edges.set(key, edge);
    spend(from.length + to.length + 2);
    return edge;
  }

  function withDefaults<T extends { attributes: Attributes }>(target: T, block: Block, kind: 'node' | 'edge'): T {
    if (block.parent) withDefaults(target, block.parent, kind);
    give(target, block.own[kind]);
    return target;
  }

  function give(target: { attributes: Attributes } | undefined, attributes: Attributes): void {
    for (const { key, value } of attributes.values()) spend(key.text.length + value.text.length + 1);
    if (target) assign(target.attributes, attributes);
  }

  /** Groups and defaults multiply, as the aliases of YAML do, and count against the same limit. */
  function spend(size: number): void {
    expanded += size;
    if (expanded <= LIMITS.definitionBytes) return;
    scanner.fail(
      `with its groups and defaults written out, the graph is over the limit of ${formatBytes(LIMITS.definitionBytes)}`,
    );
  }

  function readAttributes(): Attributes {
    const attributes: Attributes = new Map();
    while (scanner.take('[')) {
      while (!scanner.take(']')) {
        if (scanner.take(',') || scanner.take(';')) continue;
        const key = scanner.word('name') ?? scanner.expected("an attribute or ']' (is a value missing its quotes?)");
        if (!scanner.take('=')) scanner.expected(`'=' after ${key.text} (a value with spaces needs quotes)`);
        attributes.set(key.text, { key, value: readValue(key) });
      }
    }
    return attributes;
  }

  function readValue(key: Word): Word {
    return scanner.word('value') ?? scanner.expected(`a value for ${key.text}`);
  }
}
