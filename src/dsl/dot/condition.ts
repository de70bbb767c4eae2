/** The conditions of edges and gates, and the choice of an edge. */
import { isMap, type Json, type JsonMap, own } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { checkReadable } from '../../common/masks.ts';
import { compile } from '../expression/compile.ts';
import { checkUnequal, includesText } from '../expression/masked.ts';
import { toText } from '../expression/values.ts';
import type { DotEdge, DotNode, DotStep, NodeOutcome } from './plan.ts';
import { Scanner } from './scanner.ts';

type Atom =
  | { test: 'status'; value: string }
  | { test: 'contains'; value: string }
  | { test: 'context'; key: string; value: string };
type Condition = Atom | { test: 'not'; of: Condition } | { test: 'all' | 'any'; of: Condition[] };

const ATOMS = 'outcome.status == "pass", outcome.contains("text") or context.name == "value"';

/** @throws DotSyntaxError */
export function parseCondition(source: string): Condition {
  const scanner = new Scanner(source);
  const condition = readAny(0);
  if (!scanner.atEnd) scanner.expected("'&&', '||' or the end of the condition");
  return condition;

  function readAny(depth: number): Condition {
    return readList('any', '||', () => readList('all', '&&', () => readOperand(depth)));
  }

  function readList(test: 'all' | 'any', mark: string, read: () => Condition): Condition {
    const first = read();
    const of = [first];
    while (scanner.take(mark)) of.push(read());
    return of.length === 1 ? first : { test, of };
  }

  function readOperand(depth: number): Condition {
    if (depth > LIMITS.nesting) scanner.fail(`the condition nests deeper than the limit of ${LIMITS.nesting}`);
    if (scanner.take('!')) return { test: 'not', of: readOperand(depth + 1) };
    if (scanner.take('(')) return closed(readAny(depth + 1));
    const { offset } = scanner;
    const subject = scanner.word('name')?.text ?? '';
    if (subject === 'outcome.status') return compared((value) => ({ test: 'status', value }));
    if (/^context\../.test(subject)) return compared((value) => ({ test: 'context', key: subject.slice(8), value }));
    if (subject === 'outcome.contains' && scanner.take('('))
      return closed({ test: 'contains', value: scanner.quoted() });
    scanner.offset = offset;
    return scanner.expected(`a test such as ${ATOMS}`);
  }

  function compared(atom: (value: string) => Atom): Condition {
    if (scanner.take('==')) return atom(scanner.quoted());
    if (scanner.take('!=')) return { test: 'not', of: atom(scanner.quoted()) };
    return scanner.expected("'==' or '!='");
  }

  function closed(inner: Condition): Condition {
    return scanner.take(')') ? inner : scanner.expected("')'");
  }
}

export function atomsOf(condition: Condition): Atom[] {
  return 'of' in condition ? [condition.of].flat().flatMap(atomsOf) : [condition];
}

/** `fill` may put inputs into the quoted texts: they are parsed by then, so an input is never read as a condition. */
export function holds(condition: Condition, outcome: NodeOutcome, context: JsonMap, fill = (text: string) => text) {
  const check = (part: Condition): boolean => {
    switch (part.test) {
      case 'not':
        return !check(part.of);
      case 'all':
        return part.of.every(check);
      case 'any':
        return part.of.some(check);
      case 'status':
        return outcome.status === fill(part.value);
      case 'contains':
        return textHas(outcome, fill(part.value));
      case 'context': {
        const value = lookUp(context, part.key);
        if (value === undefined) return false;
        checkReadable(value);
        const [text, wanted] = [toText(value), fill(part.value)];
        if (text !== wanted) checkUnequal('A condition', text, wanted);
        return text === wanted;
      }
    }
  };
  return check(condition);
}

function textHas({ text }: NodeOutcome, part: string): boolean {
  checkReadable(text);
  return includesText('A condition', text, part);
}

/** The input of that very name, or else the field that its dots lead to. */
function lookUp(context: JsonMap, key: string): Json | undefined {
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

function heaviest(edges: DotEdge[]): DotEdge[] {
  const most = edges.reduce((weight, edge) => Math.max(weight, edge.weight), 0);
  return edges.filter(({ weight }) => weight === most);
}

/** In the language's own order of strings, which is that of their bytes in UTF-8. */
function firstTarget(edges: DotEdge[]): string | undefined {
  const pipe = edges.map(({ to }) => to);
  return pipe.length < 2 ? pipe[0] : (compile('sort(pipe)')({ ctx: {}, pipe, meter: { work: 0 } }) as string[])[0];
}
