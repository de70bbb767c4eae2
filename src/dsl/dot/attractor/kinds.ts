/** What a node does, by its `type`, its shape or its name. */
import { own } from '../../../common/json.ts';
import type { AttributeReader } from '../attributes.ts';

/** For each kind, its shapes and then its `type`s. */
const KINDS = {
  start: ['Mdiamond', 'start'],
  exit: ['Msquare', 'exit'],
  agent: ['', 'codergen agent'],
  prompt: ['tab', 'prompt'],
  command: ['parallelogram', 'tool command'],
  question: ['hexagon', 'wait.human human'],
  conditional: ['diamond', 'conditional'],
  fan_out: ['component', 'parallel'],
  fan_in: ['tripleoctagon', 'parallel.fan_in'],
  wait: ['insulator', 'wait'],
} as const;

export type Kind = keyof typeof KINDS;

const LOOP = 'is a loop of kilroy. Write an edge back to an earlier node, with a condition and max_visits.';
const CONCURRENT = 'is a concurrent section of kilroy. Use shape=component and shape=tripleoctagon.';
const MANAGER = 'supervises another graph. Call that graph from a YAML pipeline.';
const REFUSED = {
  ...{ house: MANAGER, 'stack.manager_loop': MANAGER },
  ...{ trapezium: LOOP, invtrapezium: LOOP, pentagon: CONCURRENT, cylinder: CONCURRENT },
};

function kindsBy(column: 0 | 1): Map<string, Kind> {
  return new Map(
    Object.entries(KINDS).flatMap(([kind, row]) => row[column].split(' ').map((name) => [name, kind as Kind])),
  );
}
const [BY_SHAPE, BY_TYPE] = [kindsBy(0), kindsBy(1)];

export const PROMPTS = ['prompt', 'llm_prompt', 'prompt_file'];
export const COMMANDS = ['tool_command', 'script'];

export function kindOfNode(name: string, node: AttributeReader): Kind {
  const key = node.text('type') === undefined ? 'shape' : 'type';
  const written = node.text(key)?.trim() ?? 'box';
  const refusal = own<string>(REFUSED, written);
  if (refusal) node.findings.error(node.at(key), `Qanat does not run ${key}=${written}, which ${refusal}`);
  // After a mistake, a node that does nothing causes no further errors.
  if (refusal || (key === 'type' && !node.oneOf('type', [...BY_TYPE.keys()]))) return 'conditional';
  const given = (key === 'type' ? BY_TYPE : BY_SHAPE).get(written);
  const has = (names: string[]) => names.some((each) => node.attributes.get(each)?.value.text.trim());
  if (given === 'conditional' && has(PROMPTS)) return 'agent';
  if (given === 'command' && has(PROMPTS) && !has(COMMANDS)) {
    node.findings.add('warning', node.at(), `'${name}' has a prompt and no 'tool_command', so it runs as an agent.`);
    return 'agent';
  }
  if (given !== undefined) return given;
  if (has(COMMANDS)) return 'command';
  if (has(PROMPTS)) return 'agent';
  if (written === 'circle' || /^start$/i.test(name)) return 'start';
  return written === 'doublecircle' || /^(exit|end)$/i.test(name) ? 'exit' : 'agent';
}
