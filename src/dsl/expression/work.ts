/** Counts the work of expressions. Workflows decide by these numbers, so any change to a charge breaks replay. */
import { QanatError } from '../../common/errors.ts';

/** What one evaluation may do: about a second's work. It is counted, not timed, so that a replay ends the same way. */
const WORK_BUDGET = 40_000_000;

// Evaluation is synchronous and never starts another, so one counter serves them all.
let spent = 0;
const paidFor = new Set<string>();

/** Makes each call of `evaluate` one evaluation: it has a budget of its own, and its work is added to the meter. */
export function metered<In extends { meter: { work: number } }, Out>(
  cost: number,
  evaluate: (env: In) => Out,
): (env: In) => Out {
  return (env) => {
    spent = cost;
    if (paidFor.size > 0) paidFor.clear();
    try {
      return evaluate(env);
    } finally {
      env.meter.work += spent;
      spent = 0;
    }
  };
}

export function workLeft(): number {
  return WORK_BUDGET - spent;
}

/** Charges for work, before it is done wherever its amount is known. */
export function charge(units: number): void {
  spent += units;
  if (spent > WORK_BUDGET) {
    throw new QanatError(
      'limit',
      `The expression is over the work limit of ${WORK_BUDGET / 1e6} million operations for one evaluation. ` +
        'Look for a loop inside a loop, or split the work with a for_each or a fold.',
    );
  }
}

/** Charges once in each evaluation for work whose result is cached, so that the charge never depends on the cache. */
export function chargeOnce(key: string, units: number): void {
  if (paidFor.size < paidFor.add(key).size) charge(units);
}

/** Charges for a search through a text, which may stop at every character. */
export function chargeSearch(text: string): void {
  charge(text.length >> 3);
}

/** Charges for comparing or hashing a text. */
export function chargeText(text: string): void {
  charge(text.length >> 5);
}
