/** From an entry under `models:` to a coding agent that can be started. */
import { resolve } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import type { CodingEntry } from '../../project/config/schema.ts';
import type { Settings } from '../../project/settings.ts';
import type { Grant } from '../../protocol/effects.ts';
import { findOnPath, isExecutable } from '../../system/programs/cache.ts';
import { factsOf, type ModelFacts, requirePrice } from '../model/prices.ts';
import type { ChosenCoder } from '../model/resolve.ts';
import { readSecret } from '../secrets.ts';
import { agentLayers, refusalOf, SHELL_TOOL } from '../tools/grants.ts';
import { claudeCode } from './agents/claude-code.ts';
import { codex } from './agents/codex.ts';
import { geminiCli } from './agents/gemini-cli.ts';
import { opencode } from './agents/opencode.ts';
import type { CodingAgent } from './define.ts';

const AGENTS: Record<CodingEntry['provider'], CodingAgent> = {
  codex,
  'claude-code': claudeCode,
  'gemini-cli': geminiCli,
  opencode,
};

export interface Coder extends ChosenCoder {
  agent: CodingAgent;
  /** Absolute. */
  program: string;
  /** The variables that its entry names. */
  env: Record<string, string>;
  cost: ModelFacts['cost'];
}

/** Its tools are its own, and among them is a shell. So no narrower list can hold for it. */
export function checkMayCode({ name }: ChosenCoder, grant: Grant, launcher: string, settings: Settings): void {
  const refusal = refusalOf(
    SHELL_TOOL,
    agentLayers({ ...grant, tools: grant.tools ?? ['*'] }, launcher, settings),
    settings,
  );
  if (refusal) throw new QanatError('denied', `The coding agent '${name}' needs the tool shell. ${refusal}`);
}

/** Throws `setup` if its program or a variable is missing, or if it cannot be kept under a cost cap. */
export async function resolveCoder(
  chosen: ChosenCoder,
  settings: Settings,
  root: string,
  isCapped: boolean,
): Promise<Coder> {
  const { name, entry } = chosen;
  const agent = AGENTS[entry.provider];
  const { command = agent.program } = entry;
  const program = command.includes('/') ? resolve(root, command) : findOnPath(command, settings.env);
  if (program === undefined || !isExecutable(program))
    throw new QanatError(
      'setup',
      `The model '${name}' needs the program ${command}, which ${program ? 'cannot be run' : 'is not on PATH'}. Install it ` +
        `with \`npm install --global ${agent.package}\`, or give its path as models.${name}.command in qanat.yaml.`,
    );
  const env = Object.fromEntries(entry.env.map((variable) => [variable, readSecret(settings, variable)]));
  const priced = {
    provider: agent.vendor ?? 'openai-compatible',
    model: entry.model ?? '',
    price: entry.price,
  } as const;
  const facts = entry.price || (entry.model && agent.vendor) ? await factsOf(priced) : {};
  if (isCapped && !agent.reportsCost) requirePrice({ name, model: entry.model ?? 'it names no `model`' }, facts);
  return { ...chosen, agent, program, env, cost: facts.cost };
}
