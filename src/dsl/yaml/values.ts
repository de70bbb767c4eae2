/** The forms of single values. */
import * as z from 'zod';
import { parseDuration } from '../../common/duration.ts';
import type { Json } from '../../common/json.ts';
import type { Expression } from '../plan.ts';
import { about, type Form, literal, refine, required } from './forms.ts';
import { isBlank } from './node.ts';
import { describe } from './shape.ts';

/** A comment that was meant as one has a space after its `#`. `issue #12` has none. */
const CUT_SHORT = /^ #\S/;

const scalar = () => z.union([z.string(), z.number(), z.boolean(), z.null()]);

export const name = literal(z.string().min(1));
export const flag = literal(z.boolean());

export function integer(min: number, max = Number.MAX_SAFE_INTEGER): Form<number> {
  return literal(z.int().min(min).max(max));
}

/** Any scalar, as it was written: the command `true` is not a boolean, nor is the version `1.10` the number 1.1. */
export const text: Form<string> = {
  shape: scalar,
  read(node, reader, label) {
    if (!reader.isUntagged(node, label)) return undefined;
    if (node.style === 'plain' && CUT_SHORT.test(reader.findings.source.text.slice(node.end, node.end + 3)))
      reader.findings.add('warning', node.end + 1, `This # starts a comment. To keep it in ${label}, use quotes.`);
    return node.text ?? reader.error(node, `${label} must be text, not ${describe(node.value)}. Put it in quotes.`);
  },
};

export const filledText = refine(text, (value, node, reader, label) =>
  value.trim() === '' ? reader.error(node, `${label} must not be empty.`) : value,
);

export const template = about(required(filledText, ''), 'Text in which {ctx.a.b}, {pipe}, {item} and {acc} are filled');

/** Its syntax is checked here, so whoever meets an expression in a plan may take it to parse. */
export const expression: Form<Expression> = {
  shape: scalar,
  read(node, reader, label) {
    if (node.tag !== '!expr' && !reader.isUntagged(node, label)) return undefined;
    if (node.text === undefined)
      return reader.error(node, `${label} must be an expression, not ${describe(node.value)}. Put it in quotes.`);
    if (isBlank(node)) return reader.error(node, `${label} must not be empty.`);
    return reader.expression(typeof node.value === 'string' ? node.text : spell(node.value), node);
  },
};

/** The expression for a scalar. Expressions have no exponents. */
function spell(value: Json): string {
  const json = JSON.stringify(value);
  return typeof value === 'number' && json.includes('e') ? `parse_json('${json}')` : json;
}

export const delay: Form<number> = {
  shape: () => z.union([z.number().min(0), z.string()]),
  read(node, reader, label) {
    if (!reader.isUntagged(node, label)) return undefined;
    const wanted = 'seconds, or a duration such as 90s, 15m or 2h';
    return parseDuration(node.value) ?? reader.error(node, `${label} must be ${wanted}, not ${describe(node.value)}.`);
  },
};

export const duration = refine(delay, (ms, node, reader, label) =>
  ms > 0 ? ms : reader.error(node, `${label} must be more than 0.`),
);
