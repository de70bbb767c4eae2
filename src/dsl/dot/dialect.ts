/** Tells Qanat's own dialect of DOT from Attractor's. They give the same words other meanings, so it never guesses. */
import type { AttributeReader } from './attributes.ts';
import type { Attributes, Digraph } from './digraph.ts';

export type Dialect = 'qanat' | 'attractor';

/** Something in a file that says which dialect it is in, or that the two read differently. */
interface Mark {
  what: string;
  offset: number;
}

/** An attribute, and what its value must look like, if that matters. */
type Sign = [name: string, value?: RegExp];

const named = (names: string): Sign[] => names.split(/\s+/).map((name) => [name]);

const SIGNS: Record<Dialect | 'unclear', Sign[]> = {
  qanat: [
    ...named(`handler converge timeout_secs deadline_secs deadline_action tools default_model worker_prompt
      suggested_next planner_model max_tasks unmatched`),
    ['condition', /\boutcome\.(status|contains)\b/],
    ['prompt', /^[\s!(]*outcome\.(status|contains)\b/],
    ['model_stylesheet', /\b(handler|node):\s*\S+\s*\{/],
  ],
  attractor: [
    ...named(`goal type tool_command script llm_model llm_provider reasoning_effort timeout default_max_retries
      default_max_retry retry_target fallback_retry_target loop_restart fidelity default_fidelity thread_id
      allow_partial auto_status join_policy error_policy max_visits max_node_visits node_type is_codergen llm_prompt
      prompt_file agent_mode agent_tool max_agent_turns context_fidelity_default context_thread_default loop_id loop_max
      loop_count loop_until_file loop_until_file_contains retry_policy on_failure backend`),
    ['shape', /^(tripleoctagon|house|insulator)$/],
    ['condition', /^\s*(outcome|preferred_label|context\.[\w.]+)\s*(=(?!=)|!=(?!\s*"))/],
    ['model_stylesheet', /(^|\})\s*[.#]\w|\b(llm_model|llm_provider|reasoning_effort)\s*:/],
  ],
  unclear: [['goal_gate'], ['shape', /^(hexagon|tab|trapezium|invtrapezium)$/], ['prompt', /^@\S+$|\$goal\b/]],
};

/** Undefined, with an error, if the file does not say. */
export function dialectOf(graph: Digraph, attributes: AttributeReader): Dialect | undefined {
  const { findings } = attributes;
  if (attributes.text('dialect') !== undefined) return attributes.oneOf('dialect', ['qanat', 'attractor']);
  if (/\.fabro$/i.test(findings.source.file)) return 'attractor';

  const qanat = firstMark(graph, SIGNS.qanat);
  const attractor = firstMark(graph, SIGNS.attractor) ?? choiceForPerson(graph);
  const ask = 'Add dialect="qanat" or dialect="attractor" to the graph.';
  if (qanat && attractor) {
    const line = findings.source.position(qanat.offset).line;
    const both = `${attractor.what} belongs to the Attractor dialect of DOT, and ${qanat.what} in line ${line} to Qanat's.`;
    return void findings.error(attractor.offset, `${both} ${ask}`);
  }
  if (qanat || attractor) return qanat ? 'qanat' : 'attractor';

  const hasEnds = [/^Mdiamond$/, /^Msquare$/].every((shape) => firstMark(graph, [['shape', shape]]));
  const unclear = hasEnds && !hasCommandInPrompt(graph) ? firstMark(graph, SIGNS.unclear) : undefined;
  if (unclear === undefined) return 'qanat';
  const problem = `${unclear.what} means one thing in Qanat's dialect of DOT, and another in the Attractor dialect.`;
  return void findings.error(unclear.offset, `${problem} ${ask}`);
}

function firstMark(graph: Digraph, signs: Sign[]): Mark | undefined {
  for (const { attributes } of [graph, ...graph.nodes.values(), ...graph.edges])
    for (const [name, pattern] of signs) {
      const written = attributes.get(name);
      // With a handler, a shape is only drawn.
      if (written === undefined || (name === 'shape' && attributes.has('handler'))) continue;
      if (pattern === undefined) return { what: `'${name}'`, offset: written.key.offset };
      const { text, offset } = written.value;
      if (pattern.test(text)) return { what: name === 'shape' ? `'shape=${text}'` : `This '${name}'`, offset };
    }
  return undefined;
}

const hasShape = (attributes: Attributes | undefined, shape: string) =>
  attributes?.get('shape')?.value.text === shape && !attributes.has('handler');

function hasCommandInPrompt({ nodes }: Digraph): boolean {
  return [...nodes.values()].some(
    ({ attributes }) => hasShape(attributes, 'parallelogram') && attributes.has('prompt'),
  );
}

function choiceForPerson({ nodes, edges }: Digraph): Mark | undefined {
  for (const { from, attributes } of edges) {
    const label = attributes.get('label')?.value;
    if (label && /^\[\w\] /.test(label.text) && hasShape(nodes.get(from)?.attributes, 'hexagon'))
      return { what: 'A choice for a person on the edge of a hexagon', offset: label.offset };
  }
  return undefined;
}
