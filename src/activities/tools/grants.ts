/** Capabilities only narrow: the launcher's identity, then the step's identity, then the step. */
import { type ErrorKind, QanatError } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { didYouMean } from '../../common/text.ts';
import { LAUNCH_TOOLS } from '../../dsl/checks/launch-tools.ts';
import type { Settings } from '../../project/settings.ts';
import type { Grant } from '../../protocol/effects.ts';
import type { EffectContext } from '../effects/performer.ts';
import { type Named, namesOf, selects } from './names.ts';
import type { ToolInfo } from './toolbox.ts';

/** What a `shell` step needs. */
export const SHELL_TOOL: Named = { name: 'shell', aliases: [] };

const READ_ONLY_FILE_TOOLS = ['file__read', 'file__list', 'file__glob', 'file__grep'];

/** One limit on tools: the patterns that it allows, and the message for a tool that it refuses. */
export interface Layer {
  patterns: string[];
  refusal(tool: string): string;
}

/** The layer of an identity, if it has one. `unknown` is the kind of error for an identity that does not exist. */
export function identityLayers(name: string, { config }: Settings, unknown: ErrorKind = 'denied'): Layer[] {
  const identity = own(config.identities, name);
  if (!identity && name !== 'default') {
    const hint = didYouMean(name, Object.keys(config.identities));
    throw new QanatError(unknown, `There is no identity "${name}" under identities in qanat.yaml.${hint}`);
  }
  if (!identity?.tools) return [];
  const refusal = (tool: string) =>
    `The identity "${name}" may not use the tool ${tool}. To allow it, add it to identities.${name}.tools in qanat.yaml.`;
  return [{ patterns: identity.tools, refusal }];
}

/** All the layers of an agent. Where neither it nor its identity lists tools, it only reads files. */
export function agentLayers(grant: Grant, launcher: string, settings: Settings): Layer[] {
  const identity = identityLayers(grant.identity ?? launcher, settings);
  const patterns = grant.tools ?? (identity.length > 0 ? ['*'] : READ_ONLY_FILE_TOOLS);
  const refusal = (tool: string) => `This agent was not given the tool ${tool}: it is not in capabilities.tools.`;
  return [...identityLayers(launcher, settings), ...identity, { patterns, refusal }];
}

/** Why a tool may not be used, if some layer stops it. */
export function refusalOf(tool: Named, layers: Layer[], { config }: Settings): string | undefined {
  const names = namesOf(tool, config);
  return layers.find((layer) => !selects(layer.patterns, names))?.refusal(tool.name);
}

export function checkAllowed(tool: Named, layers: Layer[], settings: Settings): void {
  const refusal = refusalOf(tool, layers, settings);
  if (refusal) throw new QanatError('denied', refusal);
}

export function checkLauncherMay(tool: Named, launcher: string, settings: Settings): void {
  checkAllowed(tool, identityLayers(launcher, settings), settings);
}

/** The tools that a model is offered, each by the name that its step wrote, since the prompt will use that one too. */
export async function toolsForAgent(
  grant: Grant,
  { run, settings, tools }: Pick<EffectContext, 'run' | 'settings' | 'tools'>,
): Promise<ToolInfo[]> {
  const allowed = await tools.list(
    settings,
    ...agentLayers(grant, run.launcher, settings).map((layer) => layer.patterns),
  );
  return allowed.map((tool) => ({
    ...tool,
    name: tool.aliases.find((alias) => grant.tools?.includes(alias)) ?? tool.name,
  }));
}

/** Whether an identity may start runs over MCP: with the launch tool of this name, or else with any of them. */
export function mayLaunch(settings: Settings, identity: string, tool?: string): boolean {
  const names = tool ? [tool] : Object.values(LAUNCH_TOOLS);
  return identityLayers(identity, settings, 'invalid').every((layer) => selects(layer.patterns, names));
}
