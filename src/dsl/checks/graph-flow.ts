import { LIMITS } from '../../common/limits.ts';
import { dagOf, inOrder } from '../graph/dag.ts';
import { ancestorsOf, NodeSet } from '../graph/node-set.ts';
import type { GraphNode, GraphStep } from '../graph/plan.ts';
import { ERRORS } from '../graph/state.ts';
import type { Step } from '../plan.ts';
import type { Reads } from './reads.ts';
import { ANYTHING, Bindings, type Knowledge, type Scope } from './scope.ts';

/** Walks the nodes of a graph, each in a scope that has what its ancestors write and nothing that other nodes do. */
export function flowOfGraph(
  step: GraphStep,
  scope: Scope,
  reads: Reads,
  walk: (step: Step, scope: Scope) => Knowledge,
) {
  const { nodes } = step;
  if (nodes.length > LIMITS.graphNodes) return;
  const dag = dagOf(nodes);
  const ancestors = ancestorsOf(dag);
  const writers = new Map<string, NodeSet>();
  const everyone = new NodeSet(nodes.length);
  for (const [place, { name, into, continueOnFail }] of nodes.entries()) {
    everyone.add(place);
    for (const store of [name, into, continueOnFail && ERRORS]) {
      if (store !== undefined) writers.set(store, (writers.get(store) ?? new NodeSet(nodes.length)).add(place));
    }
  }
  const results = new Map<string, Knowledge>();

  const seeing = (seen: NodeSet, reader?: GraphNode): Scope => ({
    ...scope,
    stores: new Bindings([], {
      get: (name) => (writers.get(name)?.meets(seen) ? (results.get(name) ?? ANYTHING) : scope.stores.get(name)),
      *names() {
        yield* writers.keys();
        yield* scope.stores.names();
      },
    }),
    whyUnseen(name) {
      // What a node writes itself, it may well read from the input.
      const [writer] = name === reader?.name || name === reader?.into ? [] : (writers.get(name)?.without() ?? []);
      if (writer === undefined || reader === undefined) return scope.whyUnseen?.(name);
      return `No node that '${reader.name}' needs writes '${name}'. Add '${nodes[writer]?.name}' to its needs.`;
    },
  });

  const certain = new Set<number>();
  const mayEnd = nodes.some(({ end }) => end);
  for (const place of inOrder(dag)) {
    const node = nodes[place] as GraphNode;
    const needs = dag.needs[place] ?? [];
    // A need that is misspelt has been reported, and what it would have brought need not be.
    const seen = needs.length < node.needs.length ? everyone : (ancestors[place] as NodeSet);
    const isReached = scope.isCertain && (needs.length === 0 || (!mayEnd && needs.some((need) => certain.has(need))));
    const pipe =
      node.needs.length === 0 ? scope.pipe : (node.needs.length === 1 && results.get(node.needs[0] ?? '')) || ANYTHING;
    const own = { ...seeing(seen, node), pipe, isCertain: isReached };
    if (node.if !== undefined) reads.check(step, { source: node.if, path: ['nodes', node.name, 'if'] }, own);
    else if (isReached) certain.add(place);
    const result = walk(node.do, { ...own, isCertain: certain.has(place) && !node.continueOnFail });
    results.set(node.name, node.continueOnFail ? ANYTHING : result);
  }
  if (step.result !== undefined) reads.check(step, { source: step.result, path: ['result'] }, seeing(everyone));
}
