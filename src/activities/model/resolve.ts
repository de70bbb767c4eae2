import { QanatError } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { didYouMean } from '../../common/text.ts';
import type { AgentStep } from '../../dsl/plan.ts';
import { isCodingEntry } from '../../project/config/coding-agents.ts';
import { resolveHeaders } from '../../project/config/headers.ts';
import type { CodingEntry, Config, ModelEntry } from '../../project/config/schema.ts';
import type { Settings } from '../../project/settings.ts';
import { refuseLost } from '../../project/variables.ts';
import { readSecret } from '../secrets.ts';

/** An entry under `models:`, ready to be called. */
export type Model = Omit<ModelEntry, 'headers'> & {
  name: string;
  key?: string;
  headers: Record<string, string>;
};

/** An identity, and the model to use if it is not the identity's own. */
export interface ModelChoice {
  identity: string;
  model?: string;
}

function unknownModel(name: string, { models }: Config): QanatError {
  const known = Object.keys(models);
  const lines = [
    `An agent needs the model '${name}', and qanat.yaml has none by that name.${didYouMean(name, known)}`,
    known.length > 0 ? `Name one of its models (${known.join(', ')}) with \`model:\`, or add:` : 'Add to qanat.yaml:',
    '',
    '  models:',
    `    ${name}: {provider: anthropic, model: claude-sonnet-4-5}   # reads ANTHROPIC_API_KEY`,
    '',
    'or, for a local server such as Ollama:',
    '',
    '  models:',
    `    ${name}: {provider: openai-compatible, base_url: "http://127.0.0.1:11434/v1", model: qwen3}`,
  ];
  return new QanatError('setup', lines.join('\n'));
}

function resolveModel(name: string, settings: Settings): Model {
  const { config, env, lost } = settings;
  const entry = own(config.models, name);
  if (!entry) throw unknownModel(name, config);
  if (isCodingEntry(entry))
    throw new QanatError('setup', `The model '${name}' is a coding agent, which can be neither cached nor a fallback.`);
  if (entry.provider === 'openai-compatible' && !entry.base_url)
    throw new QanatError(
      'setup',
      `The model '${name}' has no address. In qanat.yaml, add base_url: "http://HOST:PORT/v1" to models.${name}.`,
    );
  const headers = resolveHeaders(entry.headers, (variable) => readSecret(settings, variable));
  if (!entry.api_key_env) return { ...entry, name, headers };
  refuseLost(lost, [entry.api_key_env]);
  const key = own(env, entry.api_key_env)?.trim();
  if (!key)
    throw new QanatError(
      'setup',
      `The model '${name}' needs a key, and ${entry.api_key_env} is not set. Export it where you launch the run ` +
        `(for a fleet or a trigger, where the worker starts), or add the line ${entry.api_key_env}=... to ${config.env_file}.`,
    );
  return { ...entry, name, headers, key };
}

export function chosenName({ identity, model }: ModelChoice, settings: Settings): string {
  const chosen = model ?? own(settings.config.identities, identity)?.model ?? 'default';
  return chosen === 'default' ? (settings.defaultModel ?? chosen) : chosen;
}

export type ChosenCoder = { name: string; entry: CodingEntry };

/** Undefined unless the chosen model is a coding agent. */
export function chosenCoder(choice: ModelChoice, settings: Settings): ChosenCoder | undefined {
  const name = chosenName(choice, settings);
  const entry = own(settings.config.models, name);
  return entry && isCodingEntry(entry) ? { name, entry } : undefined;
}

/** Whether a step's model is a coding agent. One that is an `!expr` may be any. */
export function mayBeCoder({ identity, model, computed }: AgentStep, launcher: string, settings: Settings): boolean {
  if (computed?.model) return Object.values(settings.config.models).some(isCodingEntry);
  return chosenCoder({ identity: identity ?? launcher, model }, settings) !== undefined;
}

/** The chosen model and then, once each, its fallbacks and theirs. Throws `setup` if any of them is unusable. */
export function resolveChain(choice: ModelChoice, settings: Settings): Model[] {
  const names = new Set([chosenName(choice, settings)]);
  const chain: Model[] = [];
  // Iterating a set also visits what is added on the way.
  for (const name of names) {
    const next = resolveModel(name, settings);
    chain.push(next);
    for (const fallback of next.fallback) names.add(fallback);
  }
  return chain;
}
