/** Other engines read DOT too. Their files parse here, but would run with another meaning, so they are refused. */

import type { Attributes, Digraph } from './digraph.ts';
import type { Word } from './scanner.ts';

const ATTRACTOR = 'the Attractor dialect';
const KILROY = "kilroy's Attractor dialect";
const FABRO = "Fabro's Attractor dialect";

const NO_LOOPS = 'a graph has no loops: call it from a fold with until';
const FRESH = 'a node starts a new conversation, with the text of the nodes before it';

/** For each attribute, whose it is and what to write in its place. */
const OTHER_ATTRIBUTES = new Map(
  (
    [
      [ATTRACTOR, 'goal', "put the goal in the prompts, or give it as the run's input"],
      [ATTRACTOR, 'type', 'write handler'],
      [ATTRACTOR, 'tool_command', 'write the command as prompt'],
      [ATTRACTOR, 'llm_model llm_provider reasoning_effort', 'write model, with a name from models: in qanat.yaml'],
      [ATTRACTOR, 'timeout', 'write timeout_secs'],
      [ATTRACTOR, 'default_max_retries default_max_retry', 'write node [max_retries=N]'],
      [ATTRACTOR, 'retry_target fallback_retry_target loop_restart', NO_LOOPS],
      [ATTRACTOR, 'fidelity default_fidelity thread_id', FRESH],
      [ATTRACTOR, 'allow_partial auto_status', 'a node passes or fails: route on outcome.status'],
      [ATTRACTOR, 'join_policy error_policy', 'a parallel node waits for every branch, then goes to converge'],
      [KILROY, 'node_type is_codergen', 'write handler'],
      [KILROY, 'llm_prompt', 'write prompt'],
      [KILROY, 'agent_mode agent_tool max_agent_turns', 'a codergen node is an agent of up to 30 turns'],
      [KILROY, 'context_fidelity_default context_thread_default', FRESH],
      [KILROY, 'loop_id loop_max loop_count loop_until_file loop_until_file_contains', NO_LOOPS],
      [FABRO, 'script', 'write the command as prompt'],
      [FABRO, 'max_visits max_node_visits', NO_LOOPS],
    ] as const
  ).flatMap(([dialect, names, instead]) => names.split(' ').map((name) => [name, { dialect, instead }] as const)),
);

/** Shapes that would be agents here, where no `handler` says otherwise. */
const OTHER_SHAPES = new Map([
  ['tripleoctagon', { dialect: ATTRACTOR, instead: 'write handler=noop, and name the node in converge' }],
  ['house', { dialect: ATTRACTOR, instead: 'call the other pipeline from YAML' }],
  ['insulator', { dialect: FABRO, instead: 'write a shell node that sleeps' }],
]);

/** The first use of each thing that belongs to another dialect. */
export function otherDialectUses(graph: Digraph): { offset: number; message: string }[] {
  const found = new Map<string, { offset: number; message: string }>();
  const note = (what: string, { offset }: Word, { dialect = ATTRACTOR, instead = '' }) => {
    const message = `${what} belongs to ${dialect}, which Qanat does not run. Here, ${instead}.`;
    if (!found.has(what)) found.set(what, { offset, message });
  };
  const matching = (attributes: Attributes, name: string, pattern: RegExp) => {
    const value = attributes.get(name)?.value;
    return value && pattern.test(value.text) ? value : undefined;
  };

  for (const { attributes } of [graph, ...graph.nodes.values(), ...graph.edges]) {
    for (const [name, { key }] of attributes) {
      const other = OTHER_ATTRIBUTES.get(name);
      if (other) note(`The attribute '${name}'`, key, other);
    }
    const shape = attributes.has('handler') ? undefined : attributes.get('shape')?.value;
    const other = shape && OTHER_SHAPES.get(shape.text);
    if (other) note(`The attribute 'shape=${shape.text}'`, shape, other);
  }
  for (const { from, attributes } of graph.edges) {
    const condition = matching(
      attributes,
      'condition',
      /^\s*(outcome|preferred_label|context\.[\w.]+)\s*(=(?!=)|!=(?!\s*"))/,
    );
    if (condition)
      note("A 'condition' written as key=value", condition, { instead: 'write outcome.status == \\"pass\\"' });
    const source = graph.nodes.get(from)?.attributes;
    const shape = source && !source.has('handler') && matching(source, 'shape', /^hexagon$/);
    if (shape && matching(attributes, 'label', /^\[\w\] /)) {
      note("The attribute 'shape=hexagon', as a choice for a person,", shape, { instead: 'write handler=human' });
    }
  }
  const sheet = matching(
    graph.attributes,
    'model_stylesheet',
    /(^|\})\s*[.#]\w|\b(llm_model|llm_provider|reasoning_effort)\s*:/,
  );
  if (sheet) {
    const instead = 'select by *, handler:KIND or node:NAME, and set model, max_tokens or temperature';
    note("A 'model_stylesheet' with classes, ids or llm_ properties", sheet, { instead });
  }
  return [...found.values()];
}
