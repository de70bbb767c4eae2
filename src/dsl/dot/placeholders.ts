/** The `{input}` and `{name}` of a DOT prompt. A name that is not given stays as it was written. */

import type { Json } from '../../common/json.ts';
import type { PlacedPart } from '../command/check.ts';
import { toText } from '../expression/values.ts';

export type Lookup = (name: string) => Json | undefined;

const IN_TEXT = /\{([^\s{}]+)\}/g;
/** `${name}` is a shell variable, and does not match. */
const IN_COMMAND = /(?<!\$)\{([^\s{}]+)\}/g;

/** What was put in is not scanned again. */
export function fillText(prompt: string, lookUp: Lookup, pattern = IN_TEXT): string {
  return splitAtNames(prompt, pattern, lookUp)
    .map((part) => ('code' in part ? part.code : part.data))
    .join('');
}

export function commandParts(prompt: string, lookUp: Lookup): PlacedPart[] {
  return splitAtNames(prompt, IN_COMMAND, lookUp);
}

/** The name is the one group of `pattern` that has matched. */
export function splitAtNames(prompt: string, pattern: RegExp, lookUp: Lookup): PlacedPart[] {
  const parts: PlacedPart[] = [];
  let done = 0;
  for (const match of prompt.matchAll(pattern)) {
    const { 0: whole, index } = match;
    const value = lookUp(match.slice(1).find(Boolean) ?? '');
    if (value === undefined) continue;
    parts.push({ code: prompt.slice(done, index), offset: done }, { data: toText(value), offset: index });
    done = index + whole.length;
  }
  return [...parts, { code: prompt.slice(done), offset: done }];
}
