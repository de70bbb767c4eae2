/** In Qanat's own dialect: the conditions of edges and gates, and the choice of an edge. */
import { isMap, type Json, type JsonMap, own } from '../../common/json.ts';
import { checkReadable } from '../../common/masks.ts';
import { compile } from '../expression/compile.ts';
import { checkUnequal, includesText } from '../expression/masked.ts';
import { toText } from '../expression/values.ts';
import { isTrue, type Logic, parseLogic } from './logic.ts';
import type { DotEdge, DotNode, DotStep, NodeOutcome } from './plan.ts';
import type { Scanner } from './scanner.ts';

type Test = { of: 'status' | 'text'; value: string } | { of: 'context'; key: string; value: string };

const TESTS = 'outcome.status == "pass", outcome.contains("text") or context.name == "value"';

/** @throws DotSyntaxError */
export const parseCondition = (source: string): Logic<Test> => parseLogic(source, readTest);

function readTest(scanner: Scanner): Logic<Test> {
  const compared = (test: (value: string) => Test): Logic<Test> => {
    if (scanner.take('==')) return { test: test(scanner.quoted()) };
    if (scanner.take('!=')) return { not: { test: test(scanner.quoted()) } };
    return scanner.expected("'==' or '!='");
  };
  const { offset } = scanner;
  const subject = scanner.word('name')?.text ?? '';
  if (subject === 'outcome.status') return compared((value) => ({ of: 'status', value }));
  if (/^context\../.test(subject)) return compared((value) => ({ of: 'context', key: subject.slice(8), value }));
  if (subject === 'outcome.contains' && scanner.take('(')) {
    const value = scanner.quoted();
    return scanner.take(')') ? { test: { of: 'text', value } } : scanner.expected("')'");
  }
  scanner.offset = offset;
  return scanner.expected(`a test such as ${TESTS}`);
}

/** `fill` may put inputs into the quoted texts: they are parsed by then, so an input is never read as a condition. */
export function holds(condition: Logic<Test>, outcome: NodeOutcome, context: JsonMap, fill = (text: string) => text) {
  return isTrue(condition, (test) => {
    const wanted = fill(test.value);
    if (test.of !== 'context') return test.of === 'status' ? outcome.status === wanted : textHas(outcome, wanted);
    const value = lookUp(context, test.key);
    if (value === undefined) return false;
    checkReadable(value);
    const text = toText(value);
    if (text !== wanted) checkUnequal('A condition', text, wanted);
    return text === wanted;
  });
}

function textHas({ text }: NodeOutcome, part: string): boolean {
  checkReadable(text);
  return includesText('A condition', text, part);
}

/** The input of that very name, or else the field that its dots lead to. */
export function lookUp(context: JsonMap, key: string): Json | undefined {
  const path = Object.hasOwn(context, key) ? [key] : key.split('.');
  return path.reduce<Json | undefined>((value, field) => (isMap(value) ? own(value, field) : undefined), context);
}

type Routes = Pick<DotNode, 'edges' | 'suggestedNext'> & Pick<DotStep, 'unmatched'>;

/** The node that follows an outcome, if any does. An edge whose condition is false takes no part in the later steps. */
export function chooseNext({ edges, suggestedNext, unmatched }: Routes, outcome: NodeOutcome, context: JsonMap) {
  const plain = edges.filter(({ condition }) => condition === undefined);
  const met = edges.filter(({ condition }) => condition && holds(parseCondition(condition), outcome, context));
  return (
    firstTarget(heaviest(met)) ??
    plain.find(({ to }) => to === suggestedNext)?.to ??
    plain.find(({ label }) => label !== undefined && (plain.length === 1 || textHas(outcome, label)))?.to ??
    firstTarget(heaviest(plain)) ??
    (unmatched && firstTarget(edges))
  );
}

export function heaviest(edges: DotEdge[]): DotEdge[] {
  const most = edges.reduce((weight, edge) => Math.max(weight, edge.weight), -Infinity);
  return edges.filter(({ weight }) => weight === most);
}

/** In the language's own order of strings, which is that of their bytes in UTF-8. */
export function firstTarget(edges: DotEdge[]): string | undefined {
  const pipe = edges.map(({ to }) => to);
  return pipe.length < 2 ? pipe[0] : (compile('sort(pipe)')({ ctx: {}, pipe, meter: { work: 0 } }) as string[])[0];
}
