import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { tooLarge } from '../../common/size.ts';
import type { ArithmeticOperator } from './syntax.ts';
import { describe, mismatch } from './values.ts';
import { charge } from './work.ts';

const { isArray } = Array;

type Operation = (a: Json, b: Json) => Json;

export const ARITHMETIC: Record<ArithmeticOperator, Operation> = {
  '+': add,
  '-': (a, b) => (typeof a === 'number' && typeof b === 'number' ? finite(a - b) : notNumbers('-', a, b)),
  '*': (a, b) => (typeof a === 'number' && typeof b === 'number' ? finite(a * b) : notNumbers('*', a, b)),
  '/': (a, b) => {
    if (typeof a !== 'number' || typeof b !== 'number') return notNumbers('/', a, b);
    if (b === 0) throw new QanatError('expression', `Division by zero: ${a} / 0.`);
    return finite(a / b);
  },
};

/**
 * `+` inside a lambda. Joining strings copies nothing until the result is read, so a fold may grow a text for free.
 * But a lambda could build more text than memory holds, so there it is charged at once.
 */
export function addInLoop(a: Json, b: Json): Json {
  const result = add(a, b);
  if (typeof result === 'string') charge(1 + (result.length >> 4));
  return result;
}

export function negate(value: Json): number {
  if (typeof value !== 'number') throw mismatch("'-'", 'a number', value);
  return 0 - value;
}

/** Refuses what JSON cannot hold, and turns -0 into the 0 that JSON would make of it. */
export function finite(result: number): number {
  if (result - result !== 0) throw new QanatError('expression', 'The result is too large to be a finite number.');
  return result + 0;
}

/** Refuses a string of this length before it is built. */
export function checkStringLength(length: number): void {
  if (length > LIMITS.valueBytes) throw tooLarge('A string that the expression builds', LIMITS.valueBytes);
}

/** Charges for copying a list of this length, and refuses one that is too large even with one digit an element. */
export function chargeList(length: number): void {
  if (length * 2 > LIMITS.valueBytes) throw tooLarge('A list that the expression builds', LIMITS.valueBytes);
  charge(4 + length);
}

function add(a: Json, b: Json): Json {
  if (typeof a === 'number' && typeof b === 'number') return finite(a + b);
  if (typeof a === 'string' && typeof b === 'string') {
    checkStringLength(a.length + b.length);
    return a + b;
  }
  if (isArray(a) && isArray(b)) {
    chargeList(a.length + b.length);
    return a.concat(b);
  }
  throw new QanatError(
    'expression',
    `'+' needs two numbers, two strings or two lists, but got ${describe(a)} and ${describe(b)}.${adviceForAdding(a, b)}`,
  );
}

function adviceForAdding(a: Json, b: Json): string {
  if (typeof a === 'string' || typeof b === 'string') return ' Use str() to turn a value into text.';
  if (isArray(a) || isArray(b)) return ' To append an element, write list + [element].';
  return a && b && typeof a === 'object' && typeof b === 'object' ? ' Use merge() for maps.' : '';
}

function notNumbers(operator: string, a: Json, b: Json): never {
  const advice = typeof a === 'string' || typeof b === 'string' ? ' Use number() to read a number from text.' : '';
  throw new QanatError(
    'expression',
    `'${operator}' needs two numbers, but got ${describe(a)} and ${describe(b)}.${advice}`,
  );
}
