/** Marks the commands that can run after a model's write as untrusted, and refuses a launch in which that would fail. */
import type { Diagnostic } from '../../common/errors.ts';
import { walkPlan } from '../../dsl/analysis/plan-facts.ts';
import { analyseTrust, type CommandTrust, type PlanTrust } from '../../dsl/analysis/trust.ts';
import { allSteps, argumentsOf, formulasOf, referencesOf, topSteps } from '../../dsl/analysis/walk.ts';
import { refuseErrors } from '../../dsl/load/findings.ts';
import type { AgentStep, Pipeline, Plan, Step, ToolStep } from '../../dsl/plan.ts';
import type { Planned } from '../../project/pipelines/plan-request.ts';
import type { Settings } from '../../project/settings.ts';
import { mayBeCoder } from '../model/resolve.ts';
import { configuredSandbox } from '../sandbox/confine.ts';
import { agentLayers } from '../tools/grants.ts';
import { mayReach, namesOf, selects } from '../tools/names.ts';
import { Toolbox } from '../tools/toolbox.ts';
import type { GateOptions } from './check-tools.ts';

/** The tools that start a command, with the argument that holds it. */
const COMMAND_TOOLS = new Map([
  ['shell', 'command'],
  ['exec__sandboxed_exec', 'argv'],
]);
/** It is not read-only, but what it changes is on other machines. */
const REMOTE_TOOL = 'web__fetch';

interface Launch extends GateOptions {
  root: string;
  launcher: string;
  settings: Settings;
  toolbox: Toolbox;
  /** With `offline`: take the tools of MCP servers for read-only, so that only what is certain is reported. */
  lenient?: boolean;
}

/** Whether a tool that passes each list of patterns can change files here. One that is not known counts as if it can. */
async function anyWrites(filters: string[][], { settings, toolbox, offline, lenient }: Launch): Promise<boolean> {
  const { config } = settings;
  const allows = (names: string[]) => filters.every((patterns) => selects(patterns, names));
  const local = toolbox.listLocal(settings);
  if (local.some(({ name, aliases, readOnly }) => !readOnly && name !== REMOTE_TOOL && allows([name, ...aliases])))
    return true;
  const isLocal = (name: string) => local.some((tool) => [tool.name, ...tool.aliases].includes(name));
  if (config.worker_tools.some((name) => !isLocal(name) && allows(namesOf({ name, aliases: [] }, config)))) return true;

  if (lenient) return false;
  const served = filters.map((patterns) => patterns.filter((pattern) => !isLocal(pattern)));
  for (const [server, { command }] of Object.entries(config.mcp_servers)) {
    if (!command || !served.every((patterns) => mayReach(patterns, server, config))) continue;
    const tools = offline
      ? undefined
      : await toolbox.list(settings, [`${server}__*`], ...filters).catch(() => undefined);
    if (!tools || tools.some(({ name, readOnly }) => !readOnly && !isLocal(name))) return true;
  }
  return false;
}

/** The analysis of a plan for this launcher. Only a plan with a command needs to ask any MCP server for its tools. */
async function trustOf({ plan, input }: Pick<Planned, 'plan' | 'input'>, launch: Launch): Promise<PlanTrust> {
  const { launcher, settings, toolbox } = launch;
  const commandArgument = ({ name }: ToolStep) => COMMAND_TOOLS.get(toolbox.identify(settings, name).name);
  const isCommand = (step: Step) =>
    step.kind === 'shell' || (step.kind === 'tool' && commandArgument(step) !== undefined);
  const steps = walkPlan(plan);
  if (!steps.some(({ step }) => isCommand(step) || step.kind === 'remote_call'))
    return { plan, commands: [], writers: new Map() };

  const keyOf = (step: AgentStep | ToolStep) =>
    JSON.stringify(
      step.kind === 'tool' ? [[step.name]] : agentLayers(step, launcher, settings).map(({ patterns }) => patterns),
    );
  const writing = new Map<string, boolean>();
  for (const { step, pipeline } of steps) {
    if (step.kind !== 'agent' && !(step.kind === 'tool' && (pipeline.untrusted || step.untrusted))) continue;
    const key = keyOf(step);
    if (!writing.has(key)) writing.set(key, await anyWrites(JSON.parse(key), launch));
  }
  const mayWrite = (step: AgentStep | ToolStep) =>
    writing.get(keyOf(step)) === true || (step.kind === 'agent' && mayBeCoder(step, launcher, settings));
  const appliesDiff = ({ name }: ToolStep) => toolbox.identify(settings, name).name === 'git__apply';
  return analyseTrust(plan, { mayWrite, commandArgument, appliesDiff, inputs: Object.keys(input) });
}

/** Every command that would lose a secret or a variable by being untrusted, and has not said whether it is. */
function trustRefusals(commands: CommandTrust[], { config }: Settings): Diagnostic[] {
  return refusalsOf(commands, ({ step, pipeline }) => {
    const lost = [
      ...(readsAnswerLink(step, pipeline) ? ['question.url'] : []),
      ...argumentsOf(step).flatMap((part) => ('secret' in part ? `!secret ${part.secret}` : [])),
      ...(config.shell.env.length > 0 ? [`shell.env (${config.shell.env.join(', ')})`] : []),
    ];
    if (lost.length === 0) return undefined;
    return `It would lose ${lost.join(' and ')}. Give it \`untrusted: true\` to run it with only its own env and no network, or`;
  });
}

function readsAnswerLink(step: Step, pipeline: Pipeline): boolean {
  const reads = formulasOf(step)
    .flatMap(referencesOf)
    .some(({ name, fields }) => name === 'question' && fields[0]?.name !== 'prompt');
  return reads && allSteps(topSteps(pipeline)).some((each) => each.kind === 'ask' && allSteps([each]).includes(step));
}

function refusalsOf(commands: CommandTrust[], problemOf: (command: CommandTrust) => string | undefined): Diagnostic[] {
  return commands.flatMap((command) => {
    const { step, pipeline, afterWrite } = command;
    const problem = afterWrite && problemOf(command);
    if (!problem) return [];
    const message =
      `This command can run after ${afterWrite}, where a model or untrusted code may write files, so it is untrusted. ` +
      `${problem} \`untrusted: false\` if it runs none of those files. The key also goes on a pipeline, a DOT node or ` +
      'graph, or a validator in qanat.yaml.';
    return [{ severity: 'error' as const, file: pipeline.file, ...step.at, message }];
  });
}

/** Gives the marked plan. Throws if a command that has not said whether it is untrusted would fail for being so. */
export async function checkTrust(planned: Pick<Planned, 'plan' | 'input'>, launch: Launch): Promise<PlanTrust> {
  const trust = await trustOf(planned, launch);
  await checkCommands(trust.commands, launch);
  return trust;
}

/** Throws if one of the commands that have an `afterWrite` would fail for it. */
export async function checkCommands(
  commands: CommandTrust[],
  { settings, root, offline }: Pick<Launch, 'settings' | 'root' | 'offline'>,
): Promise<void> {
  refuseErrors(trustRefusals(commands, settings));
  if (offline || !commands.some(({ afterWrite }) => afterWrite)) return;
  const sandbox = await configuredSandbox(settings, root);
  if (sandbox.kind !== 'none') return;
  const problem = `Untrusted code runs only in a sandbox, and ${sandbox.reason}. ${sandbox.advice}, or give the command`;
  refuseErrors(
    refusalsOf(commands, () => problem),
    'denied',
  );
}

/** What a launch of the plan would be refused for, as far as `qanat validate` can tell without starting anything. */
export async function trustMistakes(plan: Plan, settings: Settings, root: string): Promise<Diagnostic[]> {
  const launch = { root, launcher: 'default', settings, toolbox: new Toolbox({ root }), offline: true, lenient: true };
  return trustRefusals((await trustOf({ plan, input: {} }, launch)).commands, settings);
}
