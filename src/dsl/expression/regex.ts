/** Regular expressions in RE2's syntax, which match in time that is linear in the text. */
import type { RE2JS } from 're2js';
import { messageOf, QanatError } from '../../common/errors.ts';
import libraries from './libraries.cts';

const MAX_LENGTH = 1000;
/** Each one keeps the states that it has been through, which may take megabytes. */
const MAX_CACHED = 32;

type Regex = Pick<RE2JS, 'test' | 'exec' | 'groupCount' | 'programSize'>;

const compiled = new Map<string, Regex>();

/** @throws `expression` if it is not valid. */
export function compileRegex(source: string): Regex {
  const known = compiled.get(source);
  if (known) return known;
  if (source.length > MAX_LENGTH)
    throw new QanatError('expression', `The regular expression is over the limit of ${MAX_LENGTH} characters.`);
  if (compiled.size >= MAX_CACHED) compiled.clear();
  try {
    const regex = libraries.re2().RE2JS.compile(source);
    compiled.set(source, regex);
    return regex;
  } catch (error) {
    const reason = messageOf(error).replace(/^error parsing regexp: /, '');
    const advice = /\(\?<?[=!]|\\[1-9]/.test(source) ? ' Lookarounds and backreferences are not supported.' : '';
    throw new QanatError('expression', `The regular expression is not valid: ${reason}.${advice}`);
  }
}
