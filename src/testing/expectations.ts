/** Compares how a run ended with what its test expects. */
import { isDeepStrictEqual } from 'node:util';
import { structuredPatch } from 'diff';
import { stringify } from 'yaml';
import { type Fault, messageOf } from '../common/errors.ts';
import { type Json, own } from '../common/json.ts';
import { preview } from '../common/text.ts';
import { evaluate } from '../dsl/expression/compile.ts';
import { isTruthy } from '../dsl/expression/values.ts';
import type { Expectation } from '../project/pipelines/test-file.ts';
import type { ClosedRun, RunResult } from '../protocol/result.ts';

/** The time to find a diff grows with the square of its length. */
const MAX_EDITS = 2000;

export interface Problem {
  message: string;
  expected?: Json;
  actual?: Json;
  /** Lines that start with `-` are expected, and those with `+` are what the run gave. */
  diff?: string;
  /** The error that ended the run. */
  error?: Fault;
}

export function checkExpectation(expect: Expectation, closed: ClosedRun): Problem[] {
  if (closed.status === 'cancelled') return [{ message: 'The run was cancelled.' }];
  const output = 'output' in expect ? compare('The output', expect.output, closed.data.output) : [];
  if (closed.status === 'ok') {
    if (!expect.error) return [...output, ...checkStores(expect, closed.data)];
    return [
      {
        message: `The run was expected to fail, but gave ${preview(closed.data.output, 200)}.`,
        expected: expect.error,
      },
    ];
  }
  const { error } = closed.data;
  if (error.reason === 'unstubbed') return [{ message: 'An effect has no stub.', error }];
  if (!expect.error) return [{ message: 'The run failed.', error }];
  const { kind, step = null, message } = error;
  const part = expect.error.message;
  const found: Record<string, Json> = { kind, step, message: part && message.includes(part) ? part : message };
  const actual = Object.fromEntries(Object.keys(expect.error).map((key) => [key, found[key] as Json]));
  return [...compare('The error', expect.error, actual).map((problem) => ({ ...problem, error })), ...output];
}

function checkStores({ stores = {}, that = [] }: Expectation, { output, named_stores }: RunResult): Problem[] {
  const wrong = Object.entries(stores).flatMap(([name, value]) =>
    compare(`The store '${name}'`, value, own(named_stores, name)),
  );
  const untrue = that.flatMap((claim) => {
    try {
      if (isTruthy(evaluate(claim, { ctx: named_stores, pipe: output }))) return [];
      return [{ message: `This is not true: ${claim}\nThe output is ${preview(output, 400)}` }];
    } catch (error) {
      return [{ message: `This cannot be evaluated: ${claim}\n${messageOf(error)}` }];
    }
  });
  return [...wrong, ...untrue];
}

export function compare(what: string, expected: Json | undefined, actual: Json | undefined): Problem[] {
  if (isDeepStrictEqual(expected, actual)) return [];
  if (actual === undefined) return [{ message: `${what} was never set.`, expected }];
  const [before, after] = [expected, actual].map((value) =>
    stringify(value, { sortMapEntries: true, lineWidth: 0, aliasDuplicateObjects: false }),
  ) as [string, string];
  const patch = structuredPatch('', '', before, after, '', '', { context: 3, maxEditLength: MAX_EDITS });
  const diff =
    patch?.hunks.map(({ lines }) => lines.join('\n')).join('\n …\n') ??
    `-${preview(expected as Json, 400)}\n+${preview(actual, 400)}`;
  return [{ message: `${what} differs (- expected, + actual):`, expected, actual, diff }];
}
