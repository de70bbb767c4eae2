/** Conditions such as `outcome=success && context.tests!=none`, and the choice of an edge. */
import { messageOf } from '../../../common/errors.ts';
import { type JsonMap, own } from '../../../common/json.ts';
import { checkReadable } from '../../../common/masks.ts';
import { memoise } from '../../../common/memoise.ts';
import { checkUnequal, checkUnmasked, includesText } from '../../expression/masked.ts';
import { compileRegex } from '../../expression/regex.ts';
import { toText } from '../../expression/values.ts';
import { firstTarget, heaviest, lookUp } from '../condition.ts';
import { isTrue, type Logic, parseLogic, testsIn } from '../logic.ts';
import type { DotEdge, Report } from '../plan.ts';
import type { Scanner } from '../scanner.ts';
import { isSameLabel, outcomeWord } from './report.ts';

/** Without an operator, it asks whether the key has a true value. */
export interface Test {
  key: string;
  operator?: string;
  value: string;
}

const KEY = /[\w.-]+/y;
/** A value without quotes goes on to the next `&&`, `||` or unmatched bracket. */
const COMPARISON =
  /(==?|!=|<=?|>=?|contains\b|matches\b)\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|((?:\([^()]*\)|(?!&&|\|\|)[^()])*))/y;
/** What other runners call the output of the last command. */
const OTHER_KEYS = { tool_stdout: 'tool.output', 'command.output': 'tool.output' };
const WHO = 'A condition';

/** @throws DotSyntaxError */
export const parseCondition = memoise((source) => parseLogic(source, readTest));

export const testsOf = ({ condition }: DotEdge): Test[] => (condition ? testsIn(parseCondition(condition)) : []);

function readTest(scanner: Scanner): Logic<Test> {
  const { offset } = scanner;
  const written = scanner.match(KEY)?.[0] ?? scanner.expected('a test such as outcome=success');
  const key = written.replace(/^context\./, '');
  if (/^outcome\./.test(key)) scanner.fail("this test is of Qanat's dialect. Here, write outcome=success", offset);
  const [, operator, quoted, single, bare = ''] = scanner.match(COMPARISON) ?? [];
  const text = quoted?.replace(/\\(["\\])/g, '$1') ?? single ?? bare.trim();
  if (/^["'=]|[&|]\s*[\w.]+\s*!?=/.test(bare))
    scanner.fail("close each quote, and join tests with '&&' or '||'", offset);
  if (/^[<>]/.test(operator ?? '') && Number.isNaN(toNumber(text))) scanner.fail(`${operator} needs a number`, offset);
  try {
    if (operator === 'matches') compileRegex(text);
  } catch (error) {
    scanner.fail(messageOf(error), offset);
  }
  const value = key === 'outcome' && operator?.endsWith('=') ? outcomeWord(text) : text;
  return operator === '!=' ? { not: { test: { key, operator: '=', value } } } : { test: { key, operator, value } };
}

const toNumber = (text: string) => (text.trim() === '' ? Number.NaN : Number(text));

/** A key that is not set is the empty text. */
export function contextText(context: JsonMap, key: string): string {
  const value = own(context, `context.${key}`) ?? lookUp(context, key) ?? own(context, own(OTHER_KEYS, key) ?? key);
  checkReadable(value ?? null);
  return toText(value ?? '');
}

function passes({ key, operator, value }: Test, { outcome, label = '' }: Report, context: JsonMap): boolean {
  const text = key === 'outcome' ? outcome : key === 'preferred_label' ? label : contextText(context, key);
  if (operator === undefined) return !['', 'false', '0'].includes(text);
  if (operator === 'contains') return includesText(WHO, text, value);
  if (operator.startsWith('=')) {
    if (text !== value) checkUnequal(WHO, text, value);
    return text === value;
  }
  checkUnmasked(WHO, text);
  if (operator === 'matches') return compileRegex(value).test(text);
  const difference = toNumber(text) - toNumber(value);
  return (operator.endsWith('=') && difference === 0) || (operator.startsWith('<') ? difference < 0 : difference > 0);
}

/** The edge that follows a report, if any does. An edge whose condition is false is never taken. */
export function chooseEdge(edges: DotEdge[], report: Report, context: JsonMap): DotEdge | undefined {
  const { label: preferred, suggested = [] } = report;
  const plain = edges.filter(({ condition }) => condition === undefined);
  const met = edges.filter(
    ({ condition }) => condition && isTrue(parseCondition(condition), (test) => passes(test, report, context)),
  );
  return (
    best(met) ??
    plain.find(({ label }) => label && preferred && isSameLabel(label, preferred)) ??
    suggested.map((name) => plain.find(({ to }) => to === name)).find(Boolean) ??
    best(plain)
  );
}

function best(edges: DotEdge[]): DotEdge | undefined {
  const tied = heaviest(edges);
  const target = firstTarget(tied);
  return tied.find(({ to }) => to === target);
}
