/** The rules that concern a DOT graph as a whole. */

import { dagOf, describeCycle, findCycle } from '../graph/dag.ts';
import type { Findings, Misspelling } from '../load/findings.ts';
import type { Pipeline } from '../plan.ts';
import type { AttributeReader } from './attributes.ts';
import type { ReadEdge } from './edges.ts';
import type { DotNode, DotStep } from './plan.ts';

export interface ReadNode {
  node: DotNode;
  attributes: AttributeReader;
  out: ReadEdge[];
}

/** A digraph as one of the dialects has read it. */
export interface ReadGraph {
  step: DotStep;
  nodes: Map<string, ReadNode>;
  pipeline: Pick<Pipeline, 'description' | 'inputs' | 'timeoutMs'>;
  /** The dialect's attributes, from which to suggest one in place of a misspelt one. */
  known: Record<'graph' | 'node' | 'edge', string[]>;
}

type Nodes = ReadonlyMap<string, ReadNode>;

/** The node called `start`, or else the only one that nothing leads to. */
export function findStart(nodes: Nodes, offset: number, findings: Findings): string | undefined {
  const all = [...nodes.values()].map(({ node }) => node);
  const cycle = findCycle(dagOf(all));
  if (cycle) {
    const last = nodes.get(all[cycle.at(-1) ?? 0]?.name ?? '');
    const closing = last?.out.find(({ edge }) => edge.to === all[cycle[0] ?? 0]?.name)?.attributes.at();
    const advice =
      'For a graph with loops, write dialect="attractor". Or use max_retries, or call this pipeline from a repeat.';
    findings.error(
      closing ?? last?.attributes.at('converge') ?? offset,
      `The graph has a cycle: ${describeCycle(cycle, all)}. ${advice}`,
    );
  }
  if (nodes.size === 0) findings.error(offset, 'The graph has no nodes.');
  if (nodes.has('start')) return 'start';
  const [first, second, ...more] = all.filter(({ needs }) => needs.length === 0);
  if (second === undefined) return first?.name;
  const names =
    [first, second, ...more.slice(0, 3)].map((node) => node?.name).join(', ') + (more.length > 3 ? ', …' : '');
  findings.error(second.do.at, `The graph has no single start: no edge leads to ${names}. Call one node 'start'.`);
  return undefined;
}

export function checkNode({ node, attributes, out }: ReadNode, nodes: Nodes): void {
  const { name, edges, suggestedNext, do: step } = node;
  const { work } = step;
  const { findings } = attributes;
  const warn = (at: number, message: string, near?: Misspelling) => findings.add('warning', at, message, near);

  if ('converge' in work && !nodes.has(work.converge)) {
    const problem = work.converge
      ? `There is no node '${work.converge}'.`
      : `The node '${name}' needs 'converge': the node that runs after its branches.`;
    findings.error(attributes.at('converge'), problem, [work.converge, nodes.keys()]);
  }
  if ((work.handler === 'codergen' || work.handler === 'dynamic_parallel') && !attributes.text('prompt')) {
    warn(attributes.at(), `The ${work.handler} node '${name}' has no prompt.`);
  }
  if (work.handler === 'gate' && attributes.text('shape') === 'hexagon' && !attributes.text('prompt')) {
    warn(attributes.at('shape'), `The gate '${name}' always passes. To wait for a person, write handler=human.`);
  }
  if (node.goalGate && edges.length === 0)
    warn(attributes.at('goal_gate'), `The goal gate '${name}' has no edge to take if it fails.`);
  if (work.handler === 'parallel' && edges.length === 0)
    warn(attributes.at(), `The parallel node '${name}' has no branches.`);
  if (suggestedNext !== undefined && !edges.some(({ to }) => to === suggestedNext)) {
    warn(attributes.at('suggested_next'), `No edge leads from '${name}' to '${suggestedNext}'.`, [
      suggestedNext,
      edges.map(({ to }) => to),
    ]);
  }

  const maker = nodes.get(/^(.*)(?:_task_\d+|\.planner)$/.exec(name)?.[1] ?? '')?.node;
  if (maker?.do.work.handler === 'dynamic_parallel') {
    findings.error(attributes.at(), `The name '${name}' is taken by what '${maker.name}' starts. Choose another.`);
  }

  const targets = new Set<string>();
  const labels = new Set<string | undefined>();
  for (const { edge, attributes: written } of out) {
    if (targets.has(edge.to)) warn(written.at(), `The edge ${name} -> ${edge.to} is repeated.`);
    if (work.handler === 'parallel') {
      const branch = nodes.get(edge.to)?.node.do.work;
      if (branch && 'converge' in branch)
        findings.error(written.at(), `A branch is one node deep, so '${edge.to}' cannot fan out itself.`);
      if (edge.to === work.converge)
        warn(written.at(), `This edge makes '${edge.to}' a branch, so it runs beside the others and not after them.`);
      if (edge.condition)
        warn(written.at('condition'), 'Every branch of a parallel node runs, whatever its condition.');
    }
    if (work.handler === 'human' && work.ask.choices && (!edge.label || edge.condition || labels.has(edge.label))) {
      findings.error(
        written.at(),
        `The edges of '${name}' are a person's choices: give each a different label and no condition.`,
      );
    }
    targets.add(edge.to);
    labels.add(edge.label);
  }
}

/** Warns about the nodes that no path from the start reaches, not even as a branch. */
export function checkReach(nodes: Nodes, start: string): void {
  const reached = new Set([start]);
  const branches = new Set<string>();
  for (const name of reached) {
    const node = nodes.get(name)?.node;
    const work = node?.do.work;
    for (const { to } of node?.edges ?? [])
      if (work?.handler !== 'dynamic_parallel') (work?.handler === 'parallel' ? branches : reached).add(to);
    if (work && 'converge' in work) reached.add(work.converge);
  }
  for (const [name, { attributes }] of nodes) {
    if (reached.has(name) || branches.has(name)) continue;
    attributes.findings.add(
      'warning',
      attributes.at(),
      `The node '${name}' is unreachable from '${start}', so it never runs.`,
    );
  }
}
