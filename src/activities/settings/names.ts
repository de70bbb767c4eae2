/** Which variables a run may need, and which of them are secrets. */
import { secretsNamed, walkPlan } from '../../dsl/analysis/plan-facts.ts';
import type { Plan } from '../../dsl/plan.ts';
import { isCodingEntry } from '../../project/config/coding-agents.ts';
import { headerVariables } from '../../project/config/headers.ts';
import type { Config } from '../../project/config/schema.ts';
import type { Settings } from '../../project/settings.ts';
import { AMBIENT } from '../sandbox/environment.ts';
import { keyNames, passedNames, secretValues } from '../secrets.ts';

/** With these, the sandbox finds its own program and git's settings. */
const FOR_THE_SANDBOX = ['XDG_CACHE_HOME', 'XDG_CONFIG_HOME', 'GIT_CONFIG_GLOBAL'];
/** They change what a command prints. */
export const LOCALE = /^(TZ|LANG|LANGUAGE|LC_\w+)$/;
/** A password in a URL or a connection string, a key in a query or after an option, or a private key. */
const HOLDS_A_SECRET =
  /:\/\/[^/@\s]*:[^/@\s]+@|(key|token|secret|password|pwd|sig)=|"--?[\w-]*(key|token|secret|password)"|PRIVATE KEY/i;
/** Of a section of qanat.yaml. Any header may be a key, whatever its name. */
const HAS_HEADERS = /"headers":\{"/;
const DOUBTFUL_NAME = /HOOK|PRIVATE|SIGN|SALT|(^|_)(PW|PIN|SK)(_|$)/i;
const RANDOM_TEXT = /[a-z\d]{16}/i;

/** All that an effect may read. */
export function savedNames(config: Config, secrets: string[]): string[] {
  return [...new Set([...AMBIENT, ...FOR_THE_SANDBOX, ...passedNames(config), ...keyNames(config), ...secrets])];
}

/** Those that the project names for the kinds of step that this plan has. */
export function usedNames(config: Config, plan: Plan): string[] {
  const kinds = new Set(walkPlan(plan).map(({ step }) => step.kind));
  const usesTools = kinds.has('tool') || kinds.has('agent');
  const names = [
    ...secretsNamed(plan),
    ...(usesTools || kinds.has('shell') ? ['TZ', ...config.shell.env] : []),
    ...(usesTools
      ? Object.values(config.mcp_servers).flatMap(({ env, bearer_env, headers }) => [
          ...env,
          bearer_env,
          ...headerVariables(headers),
        ])
      : []),
    ...(kinds.has('agent')
      ? Object.values(config.models).flatMap((model) =>
          isCodingEntry(model) ? model.env : [model.api_key_env, ...headerVariables(model.headers)],
        )
      : []),
  ];
  return [...new Set(names)].filter((name): name is string => name !== undefined && name !== 'PATH');
}

/** A retry takes the other basic variables afresh, like `PATH`: they describe the terminal, and not the work. */
export function keptInRetry(name: string, config: Config): boolean {
  return name !== 'PATH' && (LOCALE.test(name) || passedNames(config).includes(name));
}

/** A run that moves takes these from its new worker, because they describe a machine. */
export function isOfTheMachine(name: string, config: Config): boolean {
  return name !== 'PATH' && !keptInRetry(name, config);
}

/** Tells whether a variable is a secret: by its name, or because its value holds one. */
export function secretTest(settings: Settings, named: string[]): (name: string) => boolean {
  const keys = new Set([...keyNames(settings.config), ...named]);
  const values = secretValues(settings, named);
  const passed = passedNames(settings.config);
  return (name) => {
    const value = settings.env[name] ?? '';
    // If the password is `postgres`, that does not make a secret of `PATH` or of `PGUSER`.
    const holdsOne =
      passed.includes(name) && name !== 'PATH' && values.some((each) => each.length >= 12 && value.includes(each));
    return keys.has(name) || holdsOne || HOLDS_A_SECRET.test(value);
  };
}

/** A stricter test, for what goes into a history unencrypted. */
export function mayBeSecret(name: string, text: string): boolean {
  return (
    name !== 'PATH' &&
    (DOUBTFUL_NAME.test(name) || [HOLDS_A_SECRET, RANDOM_TEXT, HAS_HEADERS].some((sign) => sign.test(text)))
  );
}
