/** All that decides an effect's result, apart from its step's `cache`. It is more than a retry compares. */
import { resolve } from 'node:path';
import { type Json, own } from '../../common/json.ts';
import { shellWord } from '../../common/text.ts';
import { readsOf } from '../../dsl/command/variables.ts';
import { headerVariables } from '../../project/config/headers.ts';
import type { Settings } from '../../project/settings.ts';
import type { Effect, ModelEffect, ShellEffect, ToolEffect } from '../../protocol/effects.ts';
import { VERSION } from '../../system/installation.ts';
import { prepareWhole } from '../effects/masking.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';
import { slowKeyOf } from '../masks.ts';
import { resolveChain } from '../model/resolve.ts';
import type { Bounds } from '../sandbox/bounds.ts';
import { AMBIENT, variablesNamed } from '../sandbox/environment.ts';
import { readSecrets } from '../secrets.ts';
import { LOCALE } from '../settings/names.ts';
import { BUILT_IN } from '../tools/builtin/index.ts';
import { checkLauncherMay, SHELL_TOOL, toolsForAgent } from '../tools/grants.ts';
import { permittedTool } from '../tools/performer.ts';
import { type ProgramNames, programsIn } from './programs.ts';

export interface Input {
  value: unknown;
  programs?: ProgramNames;
  /** The one file that it reads, which is a source without being named. */
  reads?: string;
}

const LOCALE_NAMES = AMBIENT.filter((name) => LOCALE.test(name));

/** Throws if the effect is not allowed, or cannot run. */
export async function inputOf(
  performer: Performer<Effect>,
  effect: Effect,
  context: EffectContext,
  bounds: Bounds,
): Promise<Input> {
  const resolved = performer.reuseInput?.(effect, context) ?? performer.input(effect);
  const { value, ...rest } =
    effect.type === 'shell'
      ? ofCommand(effect, context, bounds)
      : effect.type === 'tool'
        ? await ofTool(performer, effect, context, bounds)
        : await ofModel(effect as ModelEffect, context);
  const trust = [bounds.untrusted, effect.runDirOnly, context.run.foreignCache, bounds.worktrees && 'isolated'];
  return { value: [effect.type, resolved, trust, value], ...rest };
}

function ofCommand(effect: ShellEffect, { run, settings }: EffectContext, { cwd }: Bounds): Input {
  const { script, env, secrets, parse, encoding } = effect;
  checkLauncherMay(SHELL_TOOL, run.launcher, settings);
  const { shell } = settings.config;
  // The other basic variables, such as TERM, describe a terminal or a machine. They count where the command names them.
  const named = readsOf(script).names.filter((name) => AMBIENT.includes(name) && name !== 'TMPDIR');
  const variables = variablesOf(settings, [...shell.env, ...named], secrets);
  const programs = { names: programsIn(script), cwd, path: env.PATH };
  return { value: [parse, encoding, shell, variables], programs };
}

async function ofTool(
  performer: Performer<Effect>,
  effect: ToolEffect,
  context: EffectContext,
  { cwd }: Bounds,
): Promise<Input> {
  const { settings } = context;
  const { shell, web, mcp_servers } = settings.config;
  const tool = await permittedTool(effect, context);
  const { name, description, readOnly } = tool;
  // Preparing a command would set up its sandbox.
  const access = readOnly ? (await prepareWhole(performer, effect, context)).access : undefined;
  const version = BUILT_IN.includes(tool) ? { value: [VERSION, shell, web] } : await tool.version?.();
  const server = Object.entries(mcp_servers).find(([prefix]) => name.startsWith(`${prefix}__`))?.[1];
  const names = server ? [server.env, server.bearer_env ?? [], headerVariables(server.headers)].flat() : shell.env;
  const variables = variablesOf(
    settings,
    names,
    effect.variables ? { ...effect.secrets, ...effect.variables.secrets } : effect.secrets,
  );
  const command = server?.command && [server.command, ...server.args].map(shellWord).join(' ');
  return {
    value: [name, description, version?.value, server, effect.computed, variables],
    programs: command ? { names: programsIn(command), cwd: context.root, startedAt: version?.startedAt } : undefined,
    reads: access === 'file' ? resolve(cwd, String(effect.args.path)) : undefined,
  };
}

async function ofModel({ grant, model }: ModelEffect, context: EffectContext): Promise<Input> {
  const chain = resolveChain({ identity: grant.identity ?? context.run.launcher, model }, context.settings);
  const tools = await toolsForAgent(grant, context);
  const models = chain.map(({ name, key, api_key_env, price, limits, fallback, ...settings }) => settings);
  return { value: [models, tools] };
}

/** Any of them may be a password, and the name of an entry must be of no use for guessing that. */
function variablesOf(settings: Settings, names: string[], secrets?: Record<string, string>): Json {
  const values = [variablesNamed(settings, names), readSecrets(settings, secrets)];
  const digest = names.length > 0 || secrets ? slowKeyOf(JSON.stringify(values)).toString('hex') : null;
  return [LOCALE_NAMES.map((name) => own(settings.env, name) ?? null), digest];
}
