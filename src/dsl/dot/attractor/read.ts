/** From a digraph in the Attractor dialect to the same step as in Qanat's. */
import type { Includes } from '../../load/source.ts';
import type { InputField } from '../../plan.ts';
import { AttributeReader } from '../attributes.ts';
import type { ReadGraph, ReadNode } from '../check.ts';
import type { Digraph, EdgeSyntax } from '../digraph.ts';
import type { ReadEdge } from '../edges.ts';
import { type DotNode, FIDELITIES, type GoalGate } from '../plan.ts';
import { splitOffBranches } from './branches.ts';
import { checkGraph, findStart } from './check.ts';
import { parseCondition, testsOf } from './condition.ts';
import { edgesAfter, instructionsFor } from './instructions.ts';
import { kindOfNode } from './kinds.ts';
import { readStyle, readText, readWork } from './node.ts';
import { parseStylesheet, styleOf } from './stylesheet.ts';

const MAX_VISITS = 25;

const KNOWN = {
  graph: `goal label dialect model_stylesheet default_max_retries max_node_visits retry_target fallback_retry_target
    default_fidelity default_thread vars untrusted`.split(/\s+/),
  node: `type prompt prompt_file tool_command timeout max_retries max_visits goal_gate retry_target fallback_retry_target
    fidelity thread_id llm_model llm_provider reasoning_effort max_turns max_tokens allow_partial auto_status join_policy
    max_parallel human.default_choice duration cwd encoding untrusted`.split(/\s+/),
  edge: ['label', 'condition', 'weight', 'fidelity', 'thread_id', 'loop_restart'],
};

export function readAttractor(graph: Digraph, attributes: AttributeReader, includes: Includes): ReadGraph {
  const { findings } = attributes;
  const inputs = readInputs(attributes);
  const sheet = attributes.parsed('model_stylesheet', parseStylesheet);
  for (const [name, offset] of sheet?.ignored ?? [])
    findings.add('warning', attributes.at('model_stylesheet', offset), `The property '${name}' is ignored.`);
  const defaults = {
    style: readStyle(attributes),
    retries: attributes.integer('default_max_retries', 0) ?? attributes.integer('default_max_retry', 0) ?? 0,
    maxVisits: attributes.integer('max_node_visits', 0) || MAX_VISITS,
    retryTarget: readRetryTarget(attributes, graph),
  };
  const outgoing = new Map([...graph.nodes.keys()].map((name): [string, ReadEdge[]] => [name, []]));
  for (const edge of graph.edges) outgoing.get(edge.from)?.push(readEdge(edge, attributes));
  const subgraphClasses = classesOfSubgraphs(graph);

  const nodes = new Map<string, ReadNode>();
  const gates: GoalGate[] = [];
  for (const [name, { id, attributes: written }] of graph.nodes) {
    const reader = new AttributeReader(written, id.offset, findings);
    const out = outgoing.get(name) ?? [];
    const edges = out.map(({ edge }) => edge);
    const at = findings.source.position(id.offset);
    const label = reader.text('label')?.replace(/^\\N$/, () => name) ?? name;
    const classes = [...(reader.text('class')?.split(/[\s,]+/) ?? []), ...(subgraphClasses.get(name) ?? [])];
    const style = { ...defaults.style, ...styleOf(sheet, name, reader.text('shape') ?? 'box', classes) };
    const context = { at, label, edges, style, includes, declared: Object.keys(inputs) };
    const work = readWork(kindOfNode(name, reader), reader, context);
    const retries = reader.integer('max_retries', 0) ?? defaults.retries;
    const maxVisits = reader.integer('max_visits', 0) || defaults.maxVisits;
    const node: DotNode = {
      ...{ name, needs: [], sources: [], edges, ...readMemory(reader) },
      retryTarget: readRetryTarget(reader, graph),
      do: { kind: 'node', at, name, label, work, retries, maxVisits, untrusted: reader.flag('untrusted') },
    };
    if (reader.flag('allow_partial')) node.do.afterRetries = 'partial_success';
    if (reader.flag('goal_gate')) gates.push({ name, target: node.retryTarget ?? defaults.retryTarget });
    nodes.set(name, { node, attributes: reader, out });
  }
  addInstructions(new Map([...nodes].map(([name, { node }]) => [name, node])));

  const goal = readText(attributes, ['goal'], includes) ?? '';
  const fidelity =
    attributes.oneOf('default_fidelity', FIDELITIES) ?? attributes.oneOf('context_fidelity_default', FIDELITIES);
  const thread = attributes.text('default_thread') ?? attributes.text('context_thread_default');
  const start = findStart(nodes, attributes);
  const base = {
    kind: 'dot',
    at: findings.source.position(graph.offset),
    attractor: { goal, gates, fidelity, thread },
  } as const;
  const step = { ...base, start, nodes: splitOffBranches(nodes, start, base) };
  checkGraph(nodes, step);
  const declared =
    Object.keys(inputs).length > 0 ? ({ goal: { type: 'string', required: false }, ...inputs } as const) : undefined;
  return {
    step,
    nodes,
    known: KNOWN,
    pipeline: { description: attributes.text('label') ?? goal, inputs: declared },
  };
}

function readEdge({ from, to, offset, attributes: written }: EdgeSyntax, { findings }: AttributeReader): ReadEdge {
  const attributes = new AttributeReader(written, offset, findings);
  const edge = {
    to,
    label: attributes.text('label'),
    condition: attributes.parsed('condition', parseCondition) && attributes.text('condition'),
    weight: attributes.decimal('weight', 'a number', () => true) ?? 0,
    restarts: attributes.flag('loop_restart') || undefined,
    ...readMemory(attributes),
  };
  return { from, edge, attributes };
}

function readMemory(attributes: AttributeReader): Pick<DotNode, 'fidelity' | 'thread'> {
  return { fidelity: attributes.oneOf('fidelity', FIDELITIES), thread: attributes.text('thread_id') };
}

/** The first of the two that names a node. */
function readRetryTarget(attributes: AttributeReader, { nodes }: Digraph): string | undefined {
  const targets = ['retry_target', 'fallback_retry_target'].map((name) => {
    const target = attributes.text(name)?.trim();
    if (target === undefined || nodes.has(target)) return target;
    attributes.findings.add('warning', attributes.at(name), `There is no node '${target}'.`, [target, nodes.keys()]);
    return undefined;
  });
  return targets.find(Boolean);
}

/** `vars="a, b=default"`. */
function readInputs(attributes: AttributeReader): Record<string, InputField> {
  const entries = [...(attributes.list('vars') ?? []), ...(attributes.list('inputs') ?? [])];
  return Object.fromEntries(
    entries.map((entry) => {
      const [name = '', ...value] = entry.split('=');
      return [name.trim(), { type: 'string', default: value.length > 0 ? value.join('=').trim() : undefined }];
    }),
  );
}

/** A subgraph with the label `Loop A` gives its nodes the class `loop-a`. */
function classesOfSubgraphs({ subgraphs }: Digraph): Map<string, string[]> {
  const classes = new Map<string, string[]>();
  for (const { own: written, members } of subgraphs) {
    const label = written.graph.get('label')?.value.text.trim().toLowerCase();
    const name = label?.replace(/\s+/g, '-').replace(/[^\w-]/g, '');
    if (name) for (const member of members) classes.set(member, [...(classes.get(member) ?? []), name]);
  }
  return classes;
}

function addInstructions(nodes: Map<string, DotNode>): void {
  for (const node of nodes.values()) {
    const { work } = node.do;
    if (work.handler !== 'agent') continue;
    const edges = edgesAfter(node, nodes);
    work.instructions = instructionsFor(edges);
    // Otherwise such an edge could never be taken.
    if (
      edges
        .flat()
        .flatMap(testsOf)
        .some(({ key, value }) => key === 'outcome' && value === 'retry')
    )
      node.do.afterRetries ??= 'retry';
  }
}
