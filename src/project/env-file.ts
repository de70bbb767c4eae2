/**
 * Reads an env file as a shell and Docker Compose do. `dotenv` finds the entries. But it ends a value at any `#`, knows
 * few escapes, and does not say how a value was quoted. So those are hidden from it, and applied to what it returns.
 */
import { existsSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { own } from '../common/json.ts';
import { readTextFile } from '../system/files.ts';

type Variables = Readonly<Record<string, string | undefined>>;

/** Noncharacters, which Unicode reserves for a program's own use. */
const [HASH, BACKSLASH] = ['\ufde0', '\ufde1'];
const NAME_BEFORE_VALUE = /^([ \t]*(?:export[ \t]+)?[\w.-]+)(?=[ \t]*[=:][ \t]*(['"`]?))/gm;
/** Added to each name: its offset, so that a name may be set twice, and the kind of its quotes. */
const SUFFIX = /\.qanat-\d+-(bare|double|single)/g;
const ESCAPE_OR_REFERENCE = /\\(.)|\$\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(?:(:?)([-+])((?:\$\{\w+\}|[^{}])*))?\}/gs;
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', '"': '"', '\\': '\\' };

/** The variables of a project's env file. `${NAME}` is one of `variables`, or else a value set above it. */
export function readEnvFile(root: string, name: string, variables: Variables = {}): Record<string, string> {
  const path = resolve(root, name);
  // A folder named .env is a Python virtual environment.
  if (!existsSync(path) || statSync(path).isDirectory()) return {};
  return parseEnvFile(readTextFile(path, name, 'setup'), variables);
}

export function parseEnvFile(text: string, variables: Variables = {}): Record<string, string> {
  const { parse } = createRequire(import.meta.url)('dotenv') as typeof import('dotenv');
  const prepared = text
    .replace(/\\([^'"])/g, (_, next) => BACKSLASH + (next === '\\' ? BACKSLASH : next))
    .replace(/(?<=\S)#/g, HASH)
    .replace(NAME_BEFORE_VALUE, (start, _, quote, offset) => {
      return `${start}.qanat-${offset}-${quote === '' ? 'bare' : quote === '"' ? 'double' : 'single'}`;
    });
  const values = new Map<string, string>();
  const lookUp = (name: string) => own(variables, name) ?? values.get(name);
  for (const [key, found] of Object.entries(parse(prepared))) {
    const written = found.replace(SUFFIX, '').replaceAll(HASH, '#').replaceAll(BACKSLASH, '\\');
    const value = key.endsWith('-single') ? written : expand(written, key.endsWith('-double'), lookUp);
    values.set(key.replace(SUFFIX, ''), value);
  }
  return Object.fromEntries(values);
}

/** `$$`, and a `$word` that names no variable, are most often part of a password. They stay as they are. */
function expand(value: string, isQuoted: boolean, lookUp: (name: string) => string | undefined): string {
  return value.replace(ESCAPE_OR_REFERENCE, (whole, escaped, bare, name, colon, operator, other) => {
    if (escaped !== undefined) return escaped === '$' ? '$' : (isQuoted && own(ESCAPES, escaped)) || whole;
    if (name === undefined) return (bare && lookUp(bare)) ?? whole;
    const found = lookUp(name);
    const isSet = colon ? Boolean(found) : found !== undefined;
    if (operator === (isSet ? '+' : '-')) return expand(other, isQuoted, lookUp);
    return found ?? '';
  });
}
