/** The checks of admission that concern tools. `qanat validate` runs them too. */

import { type Diagnostic, QanatError } from '../../common/errors.ts';
import { walkPlan } from '../../dsl/analysis/plan-facts.ts';
import type { Catalog } from '../../dsl/checks/catalog.ts';
import type { AgentStep, Plan, Step } from '../../dsl/plan.ts';
import type { Settings } from '../../project/settings.ts';
import { identityLayers, type Layer, refusalOf, SHELL_TOOL } from '../tools/grants.ts';
import { mayReach, type Named } from '../tools/names.ts';
import type { Toolbox } from '../tools/toolbox.ts';

export interface GateOptions {
  /** Start no MCP server, and accept any name that one of them might serve. */
  offline?: boolean;
}

function toolsNamed(step: Step): string[] {
  if (step.kind === 'tool') return [step.name];
  return (step.kind === 'agent' && step.tools) || [];
}

/** What exists for a plan to name. Only the MCP servers whose tools it names are started. */
export async function catalogFor(
  plan: Plan,
  settings: Settings,
  toolbox: Toolbox,
  { offline = false }: GateOptions = {},
): Promise<Catalog> {
  const { config } = settings;
  const named = new Set([...walkPlan(plan)].flatMap(({ step }) => toolsNamed(step)));
  const servers = Object.keys(config.mcp_servers);
  const served = offline ? [] : await toolbox.listServed(settings, [...named]);
  return {
    tools: [...toolbox.listLocal(settings), ...served],
    isUnchecked: (tool) =>
      offline && (config.worker_tools.includes(tool) || servers.some((server) => mayReach([tool], server, config))),
    models: [...Object.keys(config.models), ...(settings.defaultModel === undefined ? [] : ['default'])],
    modelIds: Object.fromEntries(
      Object.entries(config.models)
        .reverse()
        .flatMap(([name, { model }]) => (model ? [[model, name]] : [])),
    ),
    identities: [...new Set(['default', ...Object.keys(config.identities)])],
  };
}

/** A test stubs its models and the tools of MCP servers, so it needs none of them configured. */
export async function catalogForTest(plan: Plan, settings: Settings, toolbox: Toolbox): Promise<Catalog> {
  const known = await catalogFor(plan, settings, toolbox, { offline: true });
  const serverOf = (tool: string) => /^(.+?)__/.exec(tool)?.[1];
  const builtIn = new Set([undefined, ...known.tools.map(({ name }) => serverOf(name))]);
  return {
    ...known,
    isUnchecked: (tool) => known.isUnchecked(tool) || !builtIn.has(serverOf(tool)),
    models: walkPlan(plan).flatMap(({ step }) => (step.kind === 'agent' && step.model) || []),
  };
}

/** Throws `denied` at the first step, at any depth, that asks for more than the launcher has. It starts no server. */
export async function checkGrants(plan: Plan, launcher: string, settings: Settings, toolbox: Toolbox): Promise<void> {
  const [first] = grantRefusals(plan, launcher, settings, toolbox);
  if (first) throw new QanatError('denied', first.message, { file: first.file, line: first.line });
}

/** Every step that `checkGrants` would refuse. */
export function grantRefusals(plan: Plan, launcher: string, settings: Settings, toolbox: Toolbox): Diagnostic[] {
  const launcherLayers = identityLayers(launcher, settings, 'invalid');
  const firstRefusal = (tools: Named[], layers: Layer[]) =>
    tools.map((tool) => refusalOf(tool, layers, settings)).find(Boolean);
  const byName = (name: string) => toolbox.identify(settings, name);

  const agentRefusal = ({ identity = launcher, tools = [], toolsIfGranted }: AgentStep) => {
    // A pattern asks for whatever is allowed. A name asks for that exact tool, so it is an error if that is not allowed.
    const wanted = tools.filter((name) => !toolsIfGranted && !name.includes('*')).map(byName);
    return firstRefusal(wanted, [...launcherLayers, ...identityLayers(identity, settings, 'invalid')]);
  };

  const stepRefusal = (step: Step): string | undefined => {
    if (step.kind === 'agent') return agentRefusal(step);
    if (step.kind !== 'shell' && step.kind !== 'tool') return undefined;
    return firstRefusal([step.kind === 'shell' ? SHELL_TOOL : byName(step.name)], launcherLayers);
  };

  return walkPlan(plan).flatMap(({ step, pipeline }) => {
    const message = stepRefusal(step);
    return message ? [{ severity: 'error' as const, file: pipeline.file, ...step.at, message }] : [];
  });
}
