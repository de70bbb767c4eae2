/** The checks of a `graph` step's shape. What its nodes read is checked with every other read. */

import { LIMITS } from '../../common/limits.ts';
import type { Findings } from '../load/findings.ts';
import { type Dag, dagOf, describeCycle, findCycle } from './dag.ts';
import { ancestorsOf, NodeSet } from './node-set.ts';
import type { GraphNode } from './plan.ts';
import { ERRORS } from './state.ts';

/** The offset of a key of a node, or of an item under it. */
type Locate = (node: GraphNode, ...path: string[]) => number;

export function checkGraph(nodes: GraphNode[], findings: Findings, at: Locate): void {
  const surplus = nodes[LIMITS.graphNodes];
  if (surplus) {
    findings.error(surplus.at, `The graph has ${nodes.length} nodes; the limit is ${LIMITS.graphNodes}.`);
    return;
  }
  const names = new Set(nodes.map(({ name }) => name));
  for (const node of nodes) {
    const { name, into } = node;
    if (!/^[^\s.{}]+$/.test(name))
      findings.error(node.at, "A node's name is that of a store: it has no dot, brace or space.");
    if (name === ERRORS || into === ERRORS) {
      findings.error(
        name === ERRORS ? node.at : at(node, 'into'),
        `'${ERRORS}' holds the errors of nodes. Choose another name.`,
      );
    } else if (into !== undefined && names.has(into)) {
      findings.error(at(node, 'into'), `'${into}' already holds the result of the node of that name. Choose another.`);
    }
    if (node.reducer && into === undefined)
      findings.error(at(node, 'reducer'), "'reducer' needs 'into': the store to merge into.");
    if (node.join && node.needs.length === 0)
      findings.error(at(node, 'join'), "'join: any' needs 'needs' to choose from.");
    for (const need of node.needs) {
      if (!names.has(need)) findings.error(at(node, 'needs', need), `There is no node '${need}'.`, [need, names]);
    }
  }

  const dag = dagOf(nodes);
  const cycle = findCycle(dag);
  if (cycle === undefined) checkWriters(nodes, dag, findings, at);
  else {
    const message = `Nodes may not need each other in a cycle: ${describeCycle(cycle, nodes)}.`;
    findings.error(at(nodes[cycle[0] ?? 0] as GraphNode, 'needs'), `${message} For a loop, use a fold with 'until'.`);
  }
}

/** A writer with no reducer replaces what the others wrote, so it must come before or after each of them. */
function checkWriters(nodes: GraphNode[], dag: Dag, findings: Findings, at: Locate): void {
  if (!nodes.some(({ into, reducer }) => into !== undefined && reducer === undefined)) return;
  const writers = new Map<string | undefined, NodeSet>();
  for (const [place, { into }] of nodes.entries())
    writers.set(into, (writers.get(into) ?? new NodeSet(nodes.length)).add(place));
  const before = ancestorsOf(dag);
  const after = ancestorsOf({ ...dag, needs: dag.followers, followers: dag.needs });

  for (const [place, node] of nodes.entries()) {
    if (node.into === undefined || node.reducer !== undefined) continue;
    const [all, earlier] = [writers.get(node.into), before[place]] as [NodeSet, NodeSet];
    const [concurrent] = all.without(
      new NodeSet(nodes.length)
        .add(place)
        .addAll(earlier)
        .addAll(after[place] as NodeSet),
    );
    const last = all.intersection(earlier).last();
    if (concurrent !== undefined) {
      const problem = `'${node.name}' and '${nodes[concurrent]?.name}' both write '${node.into}', and neither needs the other.`;
      findings.error(at(node, 'into'), `${problem} Give this one a reducer: append, merge, sum or replace.`);
    } else if (last > place) {
      const problem = `Writes are merged in the order of declaration, so that of '${nodes[last]?.name}' comes after this one.`;
      findings.add('warning', at(node, 'into'), `${problem} Declare '${node.name}' after it.`);
    }
  }
}
