/** What the nodes of a `graph` have written, and what each of them sees of it. */
import { QanatError } from '../../common/errors.ts';
import { isMap, type Json, type JsonMap, own, setOwn } from '../../common/json.ts';
import { typeName } from '../expression/values.ts';
import { NodeSet } from './node-set.ts';
import type { GraphNode, Reducer } from './plan.ts';

/** The store that holds, by name, the errors of the nodes that `continue_on_fail` allowed to fail. */
export const ERRORS = 'errors';

/** What a store holds before anything is merged into it. */
const EMPTY = { append: [], merge: {}, sum: 0, replace: undefined };

interface Store {
  name: string;
  empty: Json | undefined;
  writers: NodeSet;
  writes: Map<number, { reducer: Reducer; value: Json }>;
  /** The latest view. The next one mostly only adds later writers to it, so a chain does not fold all of them again. */
  latest?: { of: NodeSet; value: Json | undefined };
}

/** Views depend on which nodes are seen, never on the order in which they finished. */
export class GraphState {
  private readonly stores = new Map<string, Store>();

  constructor(
    private readonly nodes: readonly GraphNode[],
    private readonly outside: JsonMap,
  ) {
    for (const { into, reducer = 'replace', continueOnFail } of nodes) {
      if (into !== undefined) this.store(into).empty ??= EMPTY[reducer];
      if (continueOnFail) this.store(ERRORS).empty = EMPTY.merge;
    }
  }

  succeeded(place: number, value: Json): void {
    const { name, into, reducer = 'replace' } = this.nodes[place] as GraphNode;
    if (into !== undefined) this.write(into, place, reducer, value);
    this.write(name, place, 'replace', value);
  }

  failed(place: number, error: Json): void {
    const { name } = this.nodes[place] as GraphNode;
    this.write(ERRORS, place, 'merge', { [name]: error });
    this.write(name, place, 'replace', null);
  }

  /** The stores among `names`, as the nodes in `seen` left them. */
  view(names: ReadonlySet<string> | 'all', seen: NodeSet): JsonMap {
    const view: JsonMap = {};
    for (const name of names === 'all' ? new Set([...Object.keys(this.outside), ...this.stores.keys()]) : names) {
      const store = this.stores.get(name);
      const value = store ? this.fold(store, seen) : own(this.outside, name);
      if (value !== undefined) setOwn(view, name, value);
    }
    return view;
  }

  private fold(store: Store, seen: NodeSet): Json | undefined {
    const of = store.writers.intersection(seen);
    const { latest } = store;
    const [added = Infinity] = of.without(latest?.of);
    const base = latest && added > latest.of.last() && latest.of.without(of).next().done ? latest : undefined;
    const outer = store.name === ERRORS && store.empty ? undefined : own(this.outside, store.name);
    const places = [...of.without(base?.of)];
    const first = base ? base.value : outer === undefined ? store.empty : outer;
    const value = reduce(
      store.name,
      first,
      places.flatMap((place) => store.writes.get(place) ?? []),
    );
    store.latest = { of, value };
    return value;
  }

  private write(name: string, place: number, reducer: Reducer, value: Json): void {
    const store = this.store(name);
    store.writers.add(place);
    store.writes.set(place, { reducer, value });
  }

  private store(name: string): Store {
    const known = this.stores.get(name);
    const store = known ?? { name, empty: undefined, writers: new NodeSet(this.nodes.length), writes: new Map() };
    this.stores.set(name, store);
    return store;
  }
}

/** Earlier views are still in use, so a list or map is copied once and only the copy grows. */
function reduce(name: string, first: Json | undefined, writes: { reducer: Reducer; value: Json }[]): Json | undefined {
  let total = first;
  let copy: Json | undefined;
  for (const { reducer, value } of writes) {
    if (reducer === 'replace') {
      total = value;
      continue;
    }
    if (total === undefined) total = EMPTY[reducer];
    checkOperand(reducer, total, `the store '${name}'`);
    if (reducer === 'sum') {
      total = (total as number) + (value as number);
      if (!Number.isFinite(total))
        throw new QanatError('expression', `The sum in '${name}' is too large for a number.`);
    } else if (reducer === 'append') {
      if (total !== copy) total = copy = ([] as Json[]).concat(total);
      for (const element of Array.isArray(value) ? value : [value]) (total as Json[]).push(element);
    } else {
      if (total !== copy) total = copy = { ...(total as JsonMap) };
      for (const [key, field] of Object.entries(value as JsonMap)) setOwn(total as JsonMap, key, field);
    }
  }
  return total;
}

/** Refuses a result that the node's reducer does not take, while that can still be the node's own failure. */
export function checkWrite({ name, reducer = 'replace' }: GraphNode, result: Json): void {
  checkOperand(reducer, result, `the result of '${name}'`);
}

function checkOperand(reducer: Reducer, value: Json, what: string): void {
  const wanted =
    (reducer === 'sum' && typeof value !== 'number' && 'numbers') || (reducer === 'merge' && !isMap(value) && 'maps');
  if (wanted)
    throw new QanatError('expression', `The reducer ${reducer} takes ${wanted}, but ${what} is ${typeName(value)}.`);
}
