/** `model_stylesheet`: rules such as `* {llm_model: small} .review {llm_model: large; reasoning_effort: high}`. */

import { own } from '../../../common/json.ts';
import { didYouMean, preview } from '../../../common/text.ts';
import type { Reasoning } from '../../plan.ts';
import { DotSyntaxError } from '../scanner.ts';

export interface Style {
  model?: string;
  provider?: string;
  reasoning?: Reasoning;
}

export interface Stylesheet {
  rules: { selector: string; style: Style }[];
  /** The properties that mean nothing here, with their offsets. */
  ignored: [name: string, offset: number][];
}

export const EFFORTS: Record<string, Reasoning> = {
  ...{ none: 'off', minimal: 'low', low: 'low', medium: 'medium' },
  ...{ high: 'high', xhigh: 'high', max: 'high' },
};
const PROPERTIES: Record<string, keyof Style> = {
  ...{ llm_model: 'model', model: 'model', llm_provider: 'provider', provider: 'provider' },
  reasoning_effort: 'reasoning',
};
const SELECTOR = String.raw`(?:\*|[.#]?[\w-]+)`;
const RULE = new RegExp(String.raw`[\s;]*(${SELECTOR}(?:\s*,\s*${SELECTOR})*)\s*\{([^{}]*)\}`, 'dy');
const DECLARATION = /^(\s*)([\w-]+)\s*:\s*(["']?)([^\s"']+)\3\s*$/;

/** @throws DotSyntaxError */
export function parseStylesheet(written: string): Stylesheet {
  const source = written.replace(/\/\*.*?(\*\/|$)/gs, (comment) => ' '.repeat(comment.length));
  const sheet: Stylesheet = { rules: [], ignored: [] };
  const length = source.replace(/;/g, ' ').trimEnd().length;
  for (let offset = 0; offset < length; offset = RULE.lastIndex) {
    RULE.lastIndex = offset;
    const rule = RULE.exec(source);
    if (rule === null)
      throw new DotSyntaxError(
        'expected a rule: *, a shape, .class or #node, and then {property: value}',
        offset + source.slice(offset).search(/[^\s;]/),
      );
    const [, selectors = '', body = ''] = rule;
    const style = readStyle(body, rule.indices?.[2]?.[0] ?? offset, sheet);
    for (const selector of selectors.split(',')) sheet.rules.push({ selector: selector.trim(), style });
  }
  return sheet;
}

function readStyle(body: string, start: number, { ignored }: Stylesheet): Style {
  const style: Style = {};
  for (const { 0: text, index } of body.matchAll(/[^;,\n]+/g)) {
    if (text.trim() === '') continue;
    const [, margin = '', name, , value = ''] = DECLARATION.exec(text) ?? [];
    const offset = start + index + margin.length;
    if (name === undefined)
      throw new DotSyntaxError(`expected property: value, found ${preview(text.trim(), 60)}`, offset);
    const property = own(PROPERTIES, name);
    if (property === undefined) ignored.push([name, offset]);
    else if (property !== 'reasoning') style[property] = value;
    else if (own(EFFORTS, value)) style.reasoning = EFFORTS[value];
    else
      throw new DotSyntaxError(
        `${name} must be low, medium or high.${didYouMean(value, Object.keys(EFFORTS))}`,
        offset,
      );
  }
  return style;
}

/** Each property comes from the most specific rule that sets it, and of equal rules from the last. */
export function styleOf(sheet: Stylesheet | undefined, name: string, shape: string, classes: string[]): Style {
  const levels = [['*'], [shape], classes.map((each) => `.${each}`), [`#${name}`]];
  const rules = levels.flatMap(
    (selectors) => sheet?.rules.filter(({ selector }) => selectors.includes(selector)) ?? [],
  );
  return Object.assign({}, ...rules.map(({ style }) => style));
}
