/** From the attributes of a node in Qanat's own dialect to its work. */

import type { Position } from '../../common/errors.ts';
import { checkParts } from '../command/check.ts';
import { encodingName } from '../encoding.ts';
import type { AgentStep, ShellStep } from '../plan.ts';
import type { AttributeReader } from './attributes.ts';
import { readCondition } from './edges.ts';
import { commandParts } from './placeholders.ts';
import {
  type AgentSpec,
  type Deadline,
  type DotEdge,
  HANDLERS,
  type Handler,
  type NodeStep,
  type Work,
} from './plan.ts';
import { type Style, type Stylesheet, styleOf } from './stylesheet.ts';

export const NODE_ATTRIBUTES = `handler shape prompt label model tools context_window max_output_tokens goal_gate
  max_retries timeout_secs deadline_secs deadline_action suggested_next converge worker_prompt planner_model max_tasks
  untrusted checkpoint cwd encoding temperature`.split(/\s+/);

const SHAPES = new Map<string | undefined, Handler>([
  ['Mdiamond', 'noop'],
  ['Msquare', 'noop'],
  ['diamond', 'gate'],
  ['hexagon', 'gate'],
  ['parallelogram', 'shell'],
  ['component', 'parallel'],
]);
/** No node launches a pipeline or talks to a chat, whatever its `tools` say. */
const WITHHELD_TOOLS = ['spawn', 'run_pipeline', 'send_file', 'message'];
const MAX_TURNS = 30;
const DEFAULT_MAX_TASKS = 8;
const SHELL_TIMEOUT_MS = 300_000;
export const HUMAN_TIMEOUT_MS = 24 * 3600 * 1000;
const PLANNER_PROMPT = 'Split the request into tasks that do not overlap and can be worked on at the same time.';
const WORKER_PROMPT = 'Research this part of the request, and report what you find with its sources:\n\n{task}';

/** What the graph gives each of its nodes. */
export interface GraphDefaults {
  defaultModel?: string;
  stylesheet?: Stylesheet;
}

export function readNode(name: string, node: AttributeReader, edges: DotEdge[], graph: GraphDefaults): NodeStep {
  const at = node.findings.source.position(node.at());
  // A misspelt handler is already reported. Reading it as `noop` causes no further errors.
  const handler = node.text('handler')
    ? (node.oneOf('handler', HANDLERS) ?? 'noop')
    : (SHAPES.get(node.text('shape')) ?? 'codergen');
  // `\N` is how Graphviz writes its default label.
  const label = node.text('label')?.replace(/^\\N$/, () => name) ?? name;
  const style = { model: graph.defaultModel, ...styleOf(graph.stylesheet, name, handler) };
  const work = readWork(handler, node, { at, label, style, edges, timeoutMs: node.duration('timeout_secs') });
  // Every node is a checkpoint.
  node.raw('checkpoint');
  return {
    kind: 'node',
    at,
    name,
    label,
    work,
    retries: node.integer('max_retries', 0) ?? 0,
    deadline: readDeadline(node),
    untrusted: node.flag('untrusted'),
  };
}

interface NodeContext {
  at: Position;
  label: string;
  style: Style;
  edges: DotEdge[];
  timeoutMs?: number;
}

function readWork(handler: Handler, node: AttributeReader, context: NodeContext): Work {
  const { at, label, edges, timeoutMs, style } = context;
  const prompt = handler === 'noop' || handler === 'parallel' ? undefined : node.text('prompt');
  const converge = handler.endsWith('parallel') ? (node.text('converge')?.trim() ?? '') : '';
  switch (handler) {
    case 'noop':
      return { handler };
    case 'gate':
      return { handler, condition: prompt?.trim() === 'true' ? undefined : readCondition(node, 'prompt') };
    case 'shell':
      return { handler, shell: readCommand(node, context) };
    case 'human': {
      const labels = edges.flatMap((edge) => edge.label || []);
      const ask = { at, prompt: prompt ?? label, choices: labels.length > 0 ? [...new Set(labels)] : undefined };
      return { handler, ask: { kind: 'ask', ...ask, timeoutMs: timeoutMs ?? HUMAN_TIMEOUT_MS } };
    }
    case 'codergen':
      return { handler, brief: readAgentSpec(node, context, prompt ?? '', node.text('model')?.trim() ?? style.model) };
    case 'parallel':
      return { handler, converge };
    case 'dynamic_parallel': {
      const listed = node.list('model');
      const pool = listed?.length ? listed : [style.model];
      const planner = readAgentSpec(
        node,
        context,
        prompt ?? PLANNER_PROMPT,
        node.text('planner_model')?.trim() ?? pool[0],
      );
      planner.agent.tools = [];
      const given = node.text('worker_prompt') ?? WORKER_PROMPT;
      // Workers that were not told their task would all do the same.
      const workerPrompt = given.includes('{task}') ? given : `${given}\n\n{task}`;
      const maxTasks = node.integer('max_tasks', 1) ?? DEFAULT_MAX_TASKS;
      const workers = pool.slice(0, maxTasks).map((model) => readAgentSpec(node, context, workerPrompt, model));
      return { handler, converge, planner, workers, maxTasks };
    }
  }
}

function readCommand(node: AttributeReader, { at, timeoutMs = SHELL_TIMEOUT_MS }: NodeContext): ShellStep {
  const prompt = node.text('prompt');
  const parts = commandParts(prompt ?? '', (name) => (name === 'input' ? '' : undefined));
  for (const { offset, message } of checkParts(parts)) node.findings.error(node.at('prompt', offset), message);
  const command = prompt === undefined ? { expr: 'pipe' } : { value: prompt.trimEnd() };
  return {
    kind: 'shell',
    at,
    command,
    cwd: readCwd(node),
    encoding: readEncoding(node),
    timeoutMs,
    parse: 'full',
    untrusted: prompt === undefined || undefined,
  };
}

function readAgentSpec(
  node: AttributeReader,
  { at, style, timeoutMs }: NodeContext,
  prompt: string,
  model?: string,
): AgentSpec {
  const listed = node.list('tools');
  for (const tool of listed?.filter((name) => WITHHELD_TOOLS.includes(name)) ?? []) {
    node.findings.add('warning', node.at('tools'), `A node cannot be given the tool '${tool}'.`);
  }
  const tools = listed?.filter((name) => !WITHHELD_TOOLS.includes(name));
  const agent: AgentStep = {
    kind: 'agent',
    at,
    prompt,
    model,
    tools,
    maxTurns: MAX_TURNS,
    timeoutMs,
    cwd: readCwd(node),
  };
  const maxOutputTokens = node.integer('max_output_tokens', 1) ?? style.max_tokens;
  return {
    agent,
    maxOutputTokens,
    contextWindow: node.integer('context_window', 1),
    temperature: node.decimal('temperature', 'a number such as 0.2', (value) => value >= 0) ?? style.temperature,
  };
}

export function readEncoding(node: AttributeReader): string | undefined {
  return node.read('encoding', 'an encoding such as windows-1252', (text) => encodingName.safeParse(text).data);
}

export function readCwd(node: AttributeReader): ShellStep['cwd'] {
  const value = node.text('cwd');
  return value === undefined ? undefined : { value };
}

function readDeadline(node: AttributeReader): Deadline | undefined {
  const ms = node.duration('deadline_secs');
  const actions = ['abort', 'skip', 'escalate'] as const;
  const policy = node.read(
    'deadline_action',
    'abort, skip, escalate, retry:N or retry(N)',
    (text) => {
      const retry = /^retry(?::\s*(\d{1,9})|\(\s*(\d{1,9})\s*\))$/i.exec(text);
      const action = retry ? 'abort' : actions.find((each) => each === text.toLowerCase());
      return action && { action, attempts: Math.max(1, Number(retry?.[1] ?? retry?.[2] ?? 1)) };
    },
    actions,
  );
  if (policy && node.text('deadline_secs') === undefined) {
    node.findings.add('warning', node.at('deadline_action'), "'deadline_action' does nothing without 'deadline_secs'.");
  }
  return ms === undefined ? undefined : { ms, attempts: 1, action: 'abort', ...policy };
}
