/** The forms of single values, and of arguments: values that are literal unless they have a tag. */
import * as z from 'zod';
import { parseDuration, withinSleepLimit } from '../../common/duration.ts';
import { type Json, own } from '../../common/json.ts';
import { readKey } from '../../common/keys.ts';
import type { Computed, Expression, Secret } from '../plan.ts';
import { about, type Form, literal, recordOf, refine, required } from './forms.ts';
import { descend, isBlank, type YamlNode } from './node.ts';
import type { Reader } from './reader.ts';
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

/** Also takes `!file PATH`, and then reads the text of that file as if it were written here. */
export function orFile<T>(form: Form<T>): Form<T> {
  return {
    shape: form.shape,
    read(node, reader, label) {
      if (node.tag !== '!file') return form.read(node, reader, label);
      const text = reader.include(node);
      if (text === undefined) return undefined;
      return form.read({ start: node.start, end: node.end, depth: 0, value: text, text }, reader, label);
    },
  };
}

export const template = about(
  required(orFile(filledText), ''),
  'Text in which {ctx.a.b}, {pipe}, {item} and {acc} are filled',
);

/** Its syntax is checked here, so every expression in a plan is known to parse. */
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

/** A duration for which the run sets a timer. */
export const waitingTime = refine(duration, (ms, node, reader, label) => {
  const time = withinSleepLimit(ms, ms);
  return 'problem' in time ? reader.error(node, `${label} ${time.problem}`) : ms;
});

const VARIABLE = /^[A-Za-z_]\w*$/;
const notVariable = (name: string) => `'${name}' is not the name of a variable, such as API_TOKEN.`;

export const anyValue: Form<Json> = {
  shape: () => z.unknown(),
  read: (node, reader, label) => (reader.isUntagged(node, label) ? node.value : undefined),
};

export function orExpression<T>(form: Form<T>): Form<{ value: T } | { expr: Expression }> {
  const [literal, computed] = [refine(form, (value) => ({ value })), refine(expression, (expr) => ({ expr }))];
  return {
    shape: form.shape,
    read: (node, ...rest) => (node.tag === '!expr' ? computed : literal).read(node, ...rest),
  };
}

/** For the keys of `Computed`. */
export function computable<T>(form: Form<T>): Form<T> {
  return {
    shape: () => z.union([form.shape(), z.string()]),
    read: (node, ...rest) => (node.tag === '!expr' ? undefined : form.read(node, ...rest)),
    isComputable: true,
  };
}

/** The computable keys of a mapping that are written as an `!expr`. */
export function computedOf(keys: Record<string, Form<unknown>>, node: YamlNode, reader: Reader): Computed | undefined {
  const found = [...(node.entries ?? [])]
    .filter(([key, entry]) => entry.node.tag === '!expr' && own(keys, key)?.isComputable)
    .map(([key, entry]) => [key, expression.read(entry.node, reader, `'${key}'`) ?? 'null']);
  return found.length > 0 ? Object.fromEntries(found) : undefined;
}

function orSecret<T>(form: Form<T>): Form<T | Secret> {
  return {
    shape: form.shape,
    read(node, reader, label) {
      if (node.tag !== '!secret') return form.read(node, reader, label);
      const secret = node.text ?? '';
      // What was written may be the secret itself, so the message does not repeat it.
      if (VARIABLE.test(secret)) return { secret };
      return reader.error(node, '!secret takes the name of a variable, such as API_TOKEN.');
    },
  };
}

export const textArgument = orExpression(text);
/** The key of a lock or of an event. A literal is checked here, and the value of an `!expr` when its step runs. */
export const keyArgument = orExpression(
  refine(text, (value, node, reader, label) => {
    const read = readKey(value);
    return 'problem' in read ? reader.error(node, `${label} ${read.problem}`) : value;
  }),
);
export const argumentOrSecret = orSecret(orExpression(anyValue));

export const command = about(
  required(orExpression(orFile(filledText)), { value: '' }),
  'A literal command, a !file, or an !expr in which data stays text',
);

export const cwd = about(orExpression(filledText), 'The working folder, in the project or in run.dir');

export const environment = about(
  refine(recordOf(orSecret(textArgument)), (variables, node, reader) => {
    for (const name of Object.keys(variables))
      if (!VARIABLE.test(name)) reader.findings.error(descend(node, [name]).keyStart, notVariable(name));
    return variables;
  }),
  'Variables of the command: each a literal, an !expr or a !secret',
);
