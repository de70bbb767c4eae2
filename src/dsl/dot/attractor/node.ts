/** From the attributes of a node to its work. */
import { type Position, QanatError } from '../../../common/errors.ts';
import { own } from '../../../common/json.ts';
import { checkParts } from '../../command/check.ts';
import type { Includes } from '../../load/source.ts';
import type { AgentStep, AskStep } from '../../plan.ts';
import type { AttributeReader } from '../attributes.ts';
import { HUMAN_TIMEOUT_MS, readCwd, readEncoding } from '../node.ts';
import type { AgentSpec, DotEdge, Work } from '../plan.ts';
import { COMMANDS, type Kind, PROMPTS } from './kinds.ts';
import { choiceOf, isSameLabel, splitLabel } from './report.ts';
import { EFFORTS, type Style } from './stylesheet.ts';
import { commandWithVariables } from './variables.ts';

const COMMAND_TIMEOUT_MS = 600_000;
const MAX_PARALLEL = 4;
const AGENT_TOOLS = [
  ...['read', 'write', 'edit', 'delete', 'list', 'glob', 'grep'].map((tool) => `file__${tool}`),
  'shell',
];
/** What a gate with `mode=freeform` asks for. */
const FREE_TEXT = { name: 'answer', fields: { text: { type: 'string' } } } as const;

export interface NodeContext {
  at: Position;
  label: string;
  edges: DotEdge[];
  /** From the stylesheet, over the graph's defaults. */
  style: Style;
  /** The inputs that the graph declares. */
  declared: string[];
  includes: Includes;
}

export function readWork(kind: Kind, node: AttributeReader, context: NodeContext): Work {
  switch (kind) {
    case 'start':
    case 'exit':
    case 'conditional':
      return { handler: kind };
    case 'agent':
    case 'prompt': {
      // A reply without a report is a success in any case.
      node.flag('auto_status');
      const brief = readAgent(node, context, readPrompt(node, context) ?? context.label, kind === 'agent');
      return { handler: 'agent', brief, instructions: '' };
    }
    case 'command':
      return readCommand(node, context);
    case 'question':
      return readQuestion(node, context);
    case 'wait':
      if (node.text('duration') === undefined) node.findings.error(node.at(), "A wait needs a 'duration'.");
      return {
        handler: kind,
        sleep: { kind: 'sleep', at: context.at, for: { value: `${node.duration('duration')}ms` } },
      };
    case 'fan_out': {
      const maxParallel = node.integer('max_parallel', 1) ?? MAX_PARALLEL;
      const join = node.oneOf('join_policy', ['wait_all', 'first_success']) ?? 'wait_all';
      return { handler: kind, converge: '', branches: [], maxParallel, join };
    }
    case 'fan_in': {
      const prompt = readPrompt(node, context);
      return { handler: kind, judge: prompt === undefined ? undefined : readAgent(node, context, prompt, false) };
    }
  }
}

/** The first of these attributes that is given. A `prompt_file`, or a single word after an `@`, names a file. */
export function readText(node: AttributeReader, names: string[], includes: Includes): string | undefined {
  const name = names.find((each) => node.text(each) !== undefined);
  const text = name && node.text(name);
  const path = name === 'prompt_file' ? text?.trim() : /^\s*@(\S+)\s*$/.exec(text ?? '')?.[1];
  try {
    return path === undefined ? text : includes.read(path).text.trimEnd();
  } catch (error) {
    if (!(error instanceof QanatError)) throw error;
    node.findings.error(node.at(name), error.message);
    return text;
  }
}

const readPrompt = (node: AttributeReader, { includes }: NodeContext) => readText(node, PROMPTS, includes);

/** What a node or the graph says itself about its model. */
export function readStyle(attributes: AttributeReader): Style {
  const style: Style = {
    model: (attributes.text('llm_model') ?? attributes.text('model'))?.trim(),
    provider: (attributes.text('llm_provider') ?? attributes.text('provider'))?.trim(),
    reasoning: attributes.read('reasoning_effort', 'low, medium or high', (text) => own(EFFORTS, text)),
  };
  return Object.fromEntries(Object.entries(style).filter(([, value]) => value !== undefined));
}

function readAgent(node: AttributeReader, { at, style }: NodeContext, prompt: string, hasTools: boolean): AgentSpec {
  const { model, provider, reasoning } = { ...style, ...readStyle(node) };
  const agent: AgentStep = {
    kind: 'agent',
    at,
    prompt,
    model,
    modelId: model === undefined ? undefined : { provider },
    settings: reasoning && { reasoning },
    tools: hasTools ? AGENT_TOOLS : [],
    toolsIfGranted: true,
    maxTurns: node.integer('max_agent_turns', 1) ?? node.integer('max_turns', 1),
    timeoutMs: node.duration('timeout'),
    cwd: readCwd(node),
  };
  return { agent, maxOutputTokens: node.integer('max_tokens', 1) };
}

function readCommand(node: AttributeReader, { at, declared }: NodeContext): Work {
  const name = COMMANDS.find((each) => node.text(each) !== undefined);
  if (name === undefined) node.findings.error(node.at(), "This node runs a command, and has no 'tool_command'.");
  // A script with a #! line can hold no value. Every command runs in sh, so this one needs no such line.
  const command = ((name && node.text(name)) ?? '').replace(/^#!(?=\/bin\/sh\n)/, '# ').trimEnd();
  for (const { offset, message } of checkParts(commandWithVariables(command, declared)))
    node.findings.error(node.at(name, offset), message);
  const timeoutMs = node.duration('timeout') ?? COMMAND_TIMEOUT_MS;
  const place = { cwd: readCwd(node), encoding: readEncoding(node) };
  return {
    handler: 'command',
    declared,
    shell: { kind: 'shell', at, command: { value: command }, timeoutMs, parse: 'full', ...place },
  };
}

function readQuestion(node: AttributeReader, context: NodeContext): Work {
  const { at, label, edges } = context;
  const written = [node.text('label') && label, readPrompt(node, context)].filter(Boolean);
  const timeoutMs = node.duration('timeout') ?? HUMAN_TIMEOUT_MS;
  const ask: AskStep = { kind: 'ask', at, prompt: written.join('\n\n') || label, timeoutMs };
  if (node.text('mode') === 'freeform') return { handler: 'question', ask: { ...ask, schema: FREE_TEXT } };

  const choices = edges.map(choiceOf);
  if (choices.length === 0)
    node.findings.error(node.at(), "A person chooses one of this node's edges, and it has none.");
  const repeated = choices.find((choice, index) => choices.indexOf(choice) < index);
  if (repeated) node.findings.error(node.at(), `Two edges offer the choice '${repeated}'. Give each its own label.`);
  const aliases = aliasesOf(choices);
  const named = (text: string) =>
    choices[edges.findIndex(({ to }) => to === text)] ??
    choices.find((choice) => isSameLabel(choice, text)) ??
    own(aliases, text.toLowerCase());
  const [fallback] = ['human.default_choice', 'default_choice'].flatMap(
    (name) => node.read(name, "the label, the key or the target of one of the node's edges", named, choices) ?? [],
  );
  return { handler: 'question', ask: { ...ask, choices, aliases }, fallback };
}

/** A person may type a choice's key or its text alone, in any case, unless that would fit two choices. */
function aliasesOf(choices: string[]): Record<string, string> {
  const owners = new Map<string, Set<string>>();
  for (const choice of choices)
    for (const alias of [choice, ...Object.values(splitLabel(choice))].map((each) => each.toLowerCase()))
      owners.set(alias, (owners.get(alias) ?? new Set<string>()).add(choice));
  return Object.fromEntries([...owners].flatMap(([alias, all]) => (all.size === 1 ? [[alias, ...all]] : [])));
}
