import { QanatError } from '../common/errors.ts';
import { isMap, mapText, own } from '../common/json.ts';
import { type Mask, MIN_SECRET_LENGTH, STARS } from '../common/masks.ts';
import { isCodingEntry } from '../project/config/coding-agents.ts';
import { resolveHeaders } from '../project/config/headers.ts';
import type { Config } from '../project/config/schema.ts';
import type { Settings } from '../project/settings.ts';
import { refuseLost } from '../project/variables.ts';

/** The dummy keys that local model servers take, such as `ollama` or `EMPTY`, are shorter than this. */
const MIN_KEY_LENGTH = 7;

const WELL_KNOWN_KEYS = [
  'ANTHROPIC_API_KEY',
  'OPENAI_API_KEY',
  'GOOGLE_GENERATIVE_AI_API_KEY',
  'GEMINI_API_KEY',
  'TEMPORAL_API_KEY',
  'AWS_SECRET_ACCESS_KEY',
  'AWS_SESSION_TOKEN',
];
const CREDENTIAL = /(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|COOKIE|_PWD|(^|_)(AUTH|PAT|DSN))(_|\d|$)/i;
const POINTER = /_(FILE|PATH|DIR|SOCK|URL|ID|NAME|USER)$/i;
const URL_PASSWORD = /^[a-z][a-z0-9+.-]*:\/\/[^/:@]*:([^/@]+)@/i;

const isCredential = (name: string) => CREDENTIAL.test(name) && !POINTER.test(name);

/** Every key of qanat.yaml that ends in `_env` names a variable that holds a key. */
function keysNamed(node: unknown): string[] {
  if (Array.isArray(node)) return node.flatMap(keysNamed);
  if (!isMap(node)) return [];
  return Object.entries(node).flatMap(([key, value]) =>
    key.endsWith('_env') && typeof value === 'string' ? [value] : keysNamed(value),
  );
}

/** The variables that qanat.yaml hands on to commands, MCP servers and coding agents. */
export function passedNames({ shell, mcp_servers, models }: Config): string[] {
  const owners = [shell, ...Object.values(mcp_servers), ...Object.values(models).filter(isCodingEntry)];
  return owners.flatMap(({ env }) => env);
}

const variablesOf = new WeakMap<Config, { keys: string[]; passed: string[] }>();

function variables(config: Config): { keys: string[]; passed: string[] } {
  let known = variablesOf.get(config);
  if (!known) {
    const named = passedNames(config);
    const credentials = named.filter(isCredential);
    known = {
      keys: [...WELL_KNOWN_KEYS, ...keysNamed(config), ...credentials],
      passed: [...named, 'HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy'],
    };
    variablesOf.set(config, known);
  }
  return known;
}

/** The variables that hold keys, as far as qanat.yaml and their names tell. */
export const keyNames = (config: Config): string[] => variables(config).keys;

/** What to mask in a run whose `!secret`s have these names: those, and every key that the worker knows of. */
export function namedSecrets({ config, env }: Settings, names: readonly string[]): Map<string, string> {
  const { keys, passed } = variables(config);
  const secrets = new Map<string, string>();
  const read = (name: string) => own(env, name)?.trim() ?? '';
  const add = (name: string, value: string, least: number) => {
    if (value.length >= least) secrets.set(name.replace(/[^\w.-]/g, '_'), value);
  };
  for (const name of names) add(name, read(name), MIN_SECRET_LENGTH);
  for (const name of keys) add(name, read(name), MIN_KEY_LENGTH);
  for (const name of passed) add(`${name}.password`, URL_PASSWORD.exec(read(name))?.[1] ?? '', MIN_KEY_LENGTH);
  for (const [name, value] of headerSecrets(config, read)) add(name, value, MIN_KEY_LENGTH);
  return secrets;
}

/** The keys that are written out in headers, and each token without the `Bearer` before it, as a server would quote it. */
function headerSecrets({ mcp_servers, models }: Config, read: (variable: string) => string): [string, string][] {
  const owners = Object.entries({ mcp_servers, models }).flatMap(([section, entries]) =>
    Object.entries(entries).map(
      ([name, entry]) => [`${section}.${name}`, 'headers' in entry ? entry.headers : undefined] as const,
    ),
  );
  return owners.flatMap(([owner, headers]) =>
    Object.entries(resolveHeaders(headers, read))
      .filter(([header]) => header.endsWith('authorization') || isCredential(header.replaceAll('-', '_')))
      .map(([header, value]): [string, string] => [`${owner}.${header}`, value.replace(/^[a-z]+ +/i, '')]),
  );
}

export function secretValues(settings: Settings, names: readonly string[]): string[] {
  return [...new Set(namedSecrets(settings, names).values())];
}

/** Reads a variable of the worker that something cannot do without. */
export function readSecret({ config, env, lost }: Settings, name: string): string {
  refuseLost(lost, [name]);
  const value = own(env, name);
  if (value) return value;
  throw new QanatError(
    'setup',
    `The secret ${name} is not set. Put it in ${config.env_file}, or export it where you launch the run (for a fleet or a trigger, where the worker starts).`,
  );
}

/** Given the name of the secret that each key holds, gives the values. */
export function readSecrets(settings: Settings, names: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(names).map(([key, name]) => [key, readSecret(settings, name)]));
}

const inJson = (text: string) => JSON.stringify(text).slice(1, -1);
const escaping = (units: RegExp) => (secret: string) =>
  inJson(secret).replace(units, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** How programs write a secret. Masks hold these indexes, so add only at the end. */
const SPELLINGS: { spell(secret: string): string; isJson?: true }[] = [
  { spell: (secret) => secret },
  { spell: inJson, isJson: true },
  { spell: escaping(/[\u0080-\uffff]/g), isJson: true },
  { spell: (secret) => inJson(secret).replaceAll('/', '\\/'), isJson: true },
  { spell: escaping(/[<>&]/g), isJson: true },
  { spell: encodeURIComponent },
];
const MAX_JSON_DEPTH = 6;

export type Spelt = Pick<Mask, 'spelling' | 'backslashes'> & { text: string };

/** The text that a mask stands for. Undefined if the mask is damaged. */
export function spell(secret: string, { spelling, backslashes }: Omit<Spelt, 'text'>): string | undefined {
  const way = SPELLINGS[Number(spelling)];
  if (!way?.isJson) return backslashes === '' ? way?.spell(secret) : undefined;
  const depth = Math.log2(backslashes.length);
  if (!Number.isInteger(depth) || depth > MAX_JSON_DEPTH) return undefined;
  let text = depth === 0 ? secret : way.spell(secret);
  for (let more = 1; more < depth; more++) text = inJson(text);
  return text;
}

/** The different texts in which a secret is recognised: as it is, in a URL, in JSON, and in JSON inside JSON. */
export function spellings(secret: string): Spelt[] {
  const found = new Map<string, Spelt>();
  for (const [index, { isJson }] of SPELLINGS.entries()) {
    if (index === 0 && inJson(secret) !== secret) continue;
    for (const count of isJson ? [1, 2, 4] : [0]) {
      const way = { spelling: String(index), backslashes: '\\'.repeat(count) };
      const text = spell(secret, way) as string;
      if (!found.has(text)) found.set(text, { ...way, text });
    }
  }
  return [...found.values()];
}

/** Longest first, so that a secret that contains another leaves no remainder. A log shows UTF-16 with its NULs. */
function formsOf(secrets: readonly string[]): string[] {
  const forms = secrets.flatMap((secret) => [...spellings(secret).map(({ text }) => text), [...secret].join('\0')]);
  return [...new Set(forms)].sort((a, b) => b.length - a.length);
}

function hide(text: string, forms: string[]): string {
  return forms.reduce((rest, form) => rest.replaceAll(form, STARS), text);
}

/** For what only people read, such as an error: each secret, as it is or escaped for JSON or a URL, becomes `***`. */
export function mask<T>(value: T, secrets: readonly string[]): T {
  if (secrets.length === 0) return value;
  const forms = formsOf(secrets);
  return mapText(value, (text) => hide(text, forms));
}

/** The lines of the secrets that have several, such as a private key. */
export function secretLines(secrets: readonly string[]): string[] {
  return secrets
    .flatMap((secret) => (/[\r\n]/.test(secret) ? secret.split(/[\r\n]+/) : []))
    .map((line) => line.trim())
    .filter((line) => line.length >= MIN_SECRET_LENGTH);
}

/** Masks text that is shown a line at a time, so each line of a secret is a secret too. */
export class LogMask {
  private known?: string[];

  constructor(private readonly secrets: readonly string[]) {}

  private get forms(): string[] {
    this.known ??= formsOf([...this.secrets, ...secretLines(this.secrets)]);
    return this.known;
  }

  lines(text: string): string {
    return hide(text, this.forms);
  }

  /** For text that may end in the middle of a secret. */
  unfinished(text: string): string {
    // Half a character decodes as U+FFFD.
    const whole = text.replace(/\ufffd$/, '');
    let end = whole.length;
    // The start of one secret may be the end of another, which the cut would then leave unmasked.
    for (let cut = this.secretStartAt(whole, end); cut > 0; cut = this.secretStartAt(whole, end)) end -= cut;
    return end === whole.length ? this.lines(text) : this.lines(whole.slice(0, end)) + STARS;
  }

  /** Whether a text that has passed `mask` still holds something that a log hides. */
  hasSecretLine(text: string): boolean {
    return formsOf(secretLines(this.secrets)).some((form) => text.includes(form));
  }

  /** The length of the longest start of a secret that ends at `end`, or 0. */
  private secretStartAt(text: string, end: number): number {
    for (let length = Math.min(end, this.forms[0]?.length ?? 0); length >= MIN_SECRET_LENGTH; length--) {
      const last = text.slice(end - length, end);
      if (this.forms.some((form) => form.startsWith(last))) return length;
    }
    return 0;
  }
}
