import { type Dag, inOrder } from './dag.ts';

/** A set of nodes at one bit each, so that keeping the ancestors of every node stays cheap. */
export class NodeSet {
  private readonly words: Uint32Array;

  constructor(private readonly capacity: number) {
    this.words = new Uint32Array(Math.ceil(capacity / 32));
  }

  has(node: number): boolean {
    return (this.word(node >> 5) & (1 << node)) !== 0;
  }

  add(node: number): this {
    this.words[node >> 5] = this.word(node >> 5) | (1 << node);
    return this;
  }

  addAll(other: NodeSet): this {
    for (let index = 0; index < this.words.length; index++) this.words[index] = this.word(index) | other.word(index);
    return this;
  }

  intersection(other: NodeSet): NodeSet {
    const common = new NodeSet(this.capacity);
    for (let index = 0; index < this.words.length; index++) common.words[index] = this.word(index) & other.word(index);
    return common;
  }

  meets(other: NodeSet): boolean {
    return this.words.some((word, index) => (word & other.word(index)) !== 0);
  }

  /** The highest member, or -1. */
  last(): number {
    const index = this.words.findLastIndex((word) => word !== 0);
    return index < 0 ? -1 : index * 32 + 31 - Math.clz32(this.word(index));
  }

  /** In ascending order, the members that `other` lacks. */
  *without(other?: NodeSet): Generator<number> {
    for (let index = 0; index < this.words.length; index++) {
      for (let bits = this.word(index) & ~(other?.word(index) ?? 0); bits !== 0; bits &= bits - 1) {
        yield index * 32 + 31 - Math.clz32(bits & -bits);
      }
    }
  }

  private word(index: number): number {
    return this.words[index] ?? 0;
  }
}

/** `needs` with all of their ancestors. */
export function reachedThrough(needs: readonly number[], ancestors: readonly (NodeSet | undefined)[]): NodeSet {
  const reached = new NodeSet(ancestors.length);
  for (const need of needs) {
    const further = ancestors[need];
    if (further) reached.addAll(further);
    reached.add(need);
  }
  return reached;
}

/** For each node that is not on or behind a cycle, all that it needs, directly or not. */
export function ancestorsOf(dag: Dag): (NodeSet | undefined)[] {
  const ancestors = dag.needs.map((): NodeSet | undefined => undefined);
  for (const node of inOrder(dag)) ancestors[node] = reachedThrough(dag.needs[node] ?? [], ancestors);
  return ancestors;
}
