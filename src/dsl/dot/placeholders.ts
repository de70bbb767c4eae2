/** The `{input}` and `{name}` of a DOT prompt. A name that is not given stays as it was written. */

import type { Json } from '../../common/json.ts';
import type { PlacedPart } from '../command/check.ts';
import { toText } from '../expression/values.ts';

export type Lookup = (name: string) => Json | undefined;

const IN_TEXT = /\{([^\s{}]+)\}/g;
/** `${name}` is a shell variable, and does not match. */
const IN_COMMAND = /(?<!\$)\{([^\s{}]+)\}/g;

/** What was put in is not scanned again. */
export function fillText(prompt: string, lookUp: Lookup): string {
  return split(prompt, IN_TEXT, lookUp)
    .map((part) => ('code' in part ? part.code : part.data))
    .join('');
}

export function commandParts(prompt: string, lookUp: Lookup): PlacedPart[] {
  return split(prompt, IN_COMMAND, lookUp);
}

function split(prompt: string, pattern: RegExp, lookUp: Lookup): PlacedPart[] {
  const parts: PlacedPart[] = [];
  let done = 0;
  for (const { 0: whole, 1: name = '', index } of prompt.matchAll(pattern)) {
    const value = lookUp(name);
    if (value === undefined) continue;
    parts.push({ code: prompt.slice(done, index), offset: done }, { data: toText(value), offset: index });
    done = index + whole.length;
  }
  return [...parts, { code: prompt.slice(done), offset: done }];
}
