/** The conditions of edges and gates. */
import { isMap, type Json, type JsonMap, own } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { toText } from '../expression/values.ts';
import type { NodeOutcome } from './plan.ts';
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
        return outcome.text.includes(fill(part.value));
      case 'context': {
        const value = lookUp(context, part.key);
        return value !== undefined && toText(value) === fill(part.value);
      }
    }
  };
  return check(condition);
}

/** The input of that very name, or else the field that its dots lead to. */
function lookUp(context: JsonMap, key: string): Json | undefined {
  const path = Object.hasOwn(context, key) ? [key] : key.split('.');
  return path.reduce<Json | undefined>((value, field) => (isMap(value) ? own(value, field) : undefined), context);
}
