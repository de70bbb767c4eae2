/** `!`, `&&`, `||` and brackets, which the conditions of both dialects put around tests of their own. */
import { LIMITS } from '../../common/limits.ts';
import { Scanner } from './scanner.ts';

export type Logic<Test> = { test: Test } | { not: Logic<Test> } | { all: Logic<Test>[] } | { any: Logic<Test>[] };

/** @throws DotSyntaxError */
export function parseLogic<Test>(source: string, readTest: (scanner: Scanner) => Logic<Test>): Logic<Test> {
  const scanner = new Scanner(source);
  const whole = readAny(0);
  if (!scanner.atEnd) scanner.expected("'&&', '||' or the end of the condition");
  return whole;

  function readAny(depth: number): Logic<Test> {
    return { any: readList('||', () => ({ all: readList('&&', () => readOperand(depth)) })) };
  }

  function readList(mark: string, read: () => Logic<Test>): Logic<Test>[] {
    const operands = [read()];
    while (scanner.take(mark)) operands.push(read());
    return operands;
  }

  function readOperand(depth: number): Logic<Test> {
    if (depth > LIMITS.nesting) scanner.fail(`the condition nests deeper than the limit of ${LIMITS.nesting}`);
    if (scanner.take('!')) return { not: readOperand(depth + 1) };
    if (!scanner.take('(')) return readTest(scanner);
    const inner = readAny(depth + 1);
    return scanner.take(')') ? inner : scanner.expected("')'");
  }
}

export function testsIn<Test>(logic: Logic<Test>): Test[] {
  if ('test' in logic) return [logic.test];
  return 'not' in logic ? testsIn(logic.not) : ('all' in logic ? logic.all : logic.any).flatMap(testsIn);
}

export function isTrue<Test>(logic: Logic<Test>, passes: (test: Test) => boolean): boolean {
  if ('test' in logic) return passes(logic.test);
  if ('not' in logic) return !isTrue(logic.not, passes);
  const holds = (operand: Logic<Test>) => isTrue(operand, passes);
  return 'all' in logic ? logic.all.every(holds) : logic.any.some(holds);
}
