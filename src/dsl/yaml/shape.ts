import type { z } from 'zod';
import { isMap, type Json } from '../../common/json.ts';
import { didYouMean, preview } from '../../common/text.ts';
import type { Findings } from '../load/findings.ts';
import { descend, type YamlNode } from './node.ts';

const NOUNS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** A value as a message shows it. */
export function describe(value: unknown): string {
  if (value === null) return 'nothing';
  if (Array.isArray(value)) return 'a list';
  return isMap(value) ? 'a mapping' : preview(value as Json, 60);
}

/** Checks a node against a zod shape, and reports each mistake where it is written. `label` names the node. */
export function checkShape<T>(shape: z.ZodType<T>, node: YamlNode, findings: Findings, label: string): T | undefined {
  const result = shape.safeParse(node.value, { error: explain });
  for (const issue of result.error?.issues ?? []) {
    const where = issue.path.length > 0 ? `'${issue.path.join('.')}'` : label;
    const entry = descend(node, issue.path);
    if (issue.code === 'unrecognized_keys') {
      const known = issue.message.split(', ');
      for (const key of issue.keys) findings.error(descend(entry.node, [key]).keyStart, unknownKey(key, where, known));
    } else {
      const message = /^(must|is) /.test(issue.message) ? `${where} ${issue.message}` : `${where}: ${issue.message}`;
      const isAboutValue = entry.node.text && issue.code !== 'invalid_key';
      findings.error(isAboutValue ? entry.node.start : entry.keyStart, message.replace(/(?<![.?])$/, '.'));
    }
  }
  return result.data;
}

export function unknownKey(key: string, where: string, known: string[]): string {
  return `Unknown key '${key}' in ${where}.${didYouMean(key, known) || ` The keys are ${known.join(', ')}.`}`;
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is missing';
  const found = `not ${describe(issue.input)}`;
  switch (issue.code) {
    case 'unrecognized_keys':
      // A finished issue no longer knows its schema, so the valid keys travel as its message.
      return Object.keys((issue.inst as z.ZodObject).shape).join(', ');
    case 'invalid_type':
      return `must be ${NOUNS[issue.expected] ?? issue.expected}, ${found}`;
    case 'invalid_value':
      return notOneOf(issue.values, issue.input);
    case 'invalid_union': {
      const { discriminator, options } = issue as { discriminator?: string; options?: unknown[] };
      if (!discriminator || !options || !isMap(issue.input)) return undefined;
      const given = issue.input[discriminator];
      return given === undefined ? 'is missing' : notOneOf(options, given);
    }
    case 'invalid_key':
      return issue.issues[0]?.message;
    case 'too_small':
      if (issue.origin === 'string' || issue.origin === 'array') return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}, ${found}`;
    case 'too_big':
      return issue.origin === 'number' ? `must be at most ${issue.maximum}, ${found}` : undefined;
    default:
      return undefined;
  }
}

function notOneOf(allowed: unknown[], given: unknown): string {
  const values = allowed.map(String);
  return `must be one of ${values.join(', ')}, not ${describe(given)}.${didYouMean(String(given), values)}`;
}
