/** The grammar of Graphviz, with the wider names and the `#` comments that pipelines use. It gives no meaning. */
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { type Attributes, assign, type Block, Builder, type Digraph, openBlock } from './digraph.ts';
import { Scanner, type Word } from './scanner.ts';

/** @throws DotSyntaxError */
export function parseDigraph(source: string): Digraph {
  const scanner = new Scanner(source);
  const { offset } = scanner;
  if (source.length > LIMITS.definitionBytes)
    scanner.fail(`the file is over the size limit of ${formatBytes(LIMITS.definitionBytes)}`, 0);
  const builder = new Builder(scanner, scanner.keyword('strict') !== undefined);
  if (scanner.keyword('graph')) scanner.fail("a pipeline's edges have a direction: write 'digraph' and '->'", offset);
  if (!scanner.keyword('digraph')) scanner.expected("'digraph'");
  const name = scanner.word('name')?.text;
  const subgraphs = new Set<Block>();
  const root = readBlock(openBlock());
  scanner.take(';');
  if (!scanner.atEnd) scanner.expected("nothing after the graph's closing '}'");
  return {
    name,
    offset,
    attributes: root.own.graph,
    nodes: builder.nodes,
    edges: [...builder.edges.values()],
    subgraphs: [...subgraphs],
  };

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
    if (hops.length === 0 && !first.isGroup) for (const id of first.ids) builder.declare(id, attributes);
    let sources = first.ids;
    for (const { offset, ids } of hops) {
      for (const from of sources) for (const to of ids) builder.connect(block, { from, to, offset, attributes });
      sources = ids;
    }
  }

  /** One end of an edge: a subgraph, or nodes split by commas. */
  function readEnd(block: Block): { ids: string[]; isGroup: boolean } {
    if (scanner.keyword('subgraph') || scanner.sees('{')) {
      const title = scanner.word('name')?.text;
      const inner = (title !== undefined && block.named.get(title)) || openBlock(block);
      if (title !== undefined) block.named.set(title, inner);
      subgraphs.add(inner);
      return { ids: builder.membersOf(readBlock(inner)), isGroup: true };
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
    builder.mention(block, id);
    return id.text;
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
