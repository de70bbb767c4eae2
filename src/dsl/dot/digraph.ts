/** What the statements of a DOT file add up to, by the rules of Graphviz. */
import { formatBytes, LIMITS } from '../../common/limits.ts';
import type { Scanner, Word } from './scanner.ts';

export type Attributes = Map<string, { key: Word; value: Word }>;

interface NodeSyntax {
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
  subgraphs: Block[];
}

/** A graph or a subgraph. One that is opened again by its name keeps its defaults and members. */
export interface Block {
  parent?: Block;
  depth: number;
  own: Record<'graph' | 'node' | 'edge', Attributes>;
  members: Set<string>;
  named: Map<string, Block>;
}

export function openBlock(parent?: Block): Block {
  const own = { graph: new Map(), node: new Map(), edge: new Map() };
  return { parent, depth: parent ? parent.depth + 1 : 0, own, members: new Set(), named: new Map() };
}

export function assign(target: Attributes, source: Attributes): void {
  for (const [key, attribute] of source) target.set(key, attribute);
}

/** Merges what is declared twice, and gives each node and edge the defaults that hold where it first appears. */
export class Builder {
  readonly nodes = new Map<string, NodeSyntax>();
  readonly edges = new Map<string | number, EdgeSyntax>();
  private expanded = 0;

  constructor(
    private readonly scanner: Scanner,
    /** Whether a repeated edge is the same edge. */
    private readonly isStrict: boolean,
  ) {}

  mention(block: Block, id: Word): void {
    if (!this.nodes.has(id.text)) {
      if (this.nodes.size === LIMITS.graphNodes)
        this.scanner.fail(`the graph is over the limit of ${LIMITS.graphNodes} nodes`, id.offset);
      this.nodes.set(id.text, this.withDefaults({ id, attributes: new Map() }, block, 'node'));
    }
    for (let outer: Block | undefined = block; outer; outer = outer.parent) outer.members.add(id.text);
  }

  declare(id: string, attributes: Attributes): void {
    this.give(this.nodes.get(id) as NodeSyntax, attributes);
  }

  connect(block: Block, { attributes, ...ends }: EdgeSyntax): void {
    const key = this.isStrict ? JSON.stringify([ends.from, ends.to]) : this.edges.size;
    const edge = this.edges.get(key) ?? this.withDefaults({ ...ends, attributes: new Map() }, block, 'edge');
    this.edges.set(key, edge);
    this.spend(ends.from.length + ends.to.length + 2);
    this.give(edge, attributes);
  }

  membersOf(block: Block): string[] {
    this.spend(block.members.size);
    return [...block.members];
  }

  private withDefaults<T extends { attributes: Attributes }>(target: T, block: Block, kind: 'node' | 'edge'): T {
    if (block.parent) this.withDefaults(target, block.parent, kind);
    this.give(target, block.own[kind]);
    return target;
  }

  private give(target: { attributes: Attributes }, attributes: Attributes): void {
    for (const { key, value } of attributes.values()) this.spend(key.text.length + value.text.length + 1);
    assign(target.attributes, attributes);
  }

  /** Groups and defaults multiply, as the aliases of YAML do, and count against the same limit. */
  private spend(size: number): void {
    this.expanded += size;
    if (this.expanded <= LIMITS.definitionBytes) return;
    const limit = formatBytes(LIMITS.definitionBytes);
    this.scanner.fail(`with its groups and defaults written out, the graph is over the limit of ${limit}`);
  }
}
