/** `ran` and `not_ran`: which steps ran, in what order and with what input. */
import { isDeepStrictEqual } from 'node:util';
import { isMap, type Json, type JsonMap, own } from '../common/json.ts';
import { clip, plural } from '../common/text.ts';
import type { StepRan } from '../protocol/result.ts';
import { compare, type Problem } from './expectations.ts';

const LISTED_CHARS = 300;

export interface ExpectedStep {
  /** As the test names it. */
  name: string;
  /** The indexes of its patterns in the request's `observe`. */
  patterns: number[];
  input?: JsonMap;
  /** 0 for a step of `not_ran`. */
  times?: number;
}

/** The expected steps must have begun in this order. Other steps may come between them. */
export function checkSteps(expected: ExpectedStep[], ran: StepRan[]): Problem[] {
  let last: { name: string; at: number } | undefined;
  return expected.flatMap(({ name, patterns, input = {}, times }): Problem[] => {
    const named = ran.filter((each) => each.patterns.some((pattern) => patterns.includes(pattern)));
    const found = named.filter((each) => isDeepStrictEqual(partLike(input, each.input), input));
    const paths = clip(found.map(({ step }) => step).join(', '), LISTED_CHARS);
    if (times === 0)
      return found.length > 0 ? [{ message: `'${name}' should not have run, but ran at ${paths}.` }] : [];

    const isInOrder = (each: StepRan) => ran.indexOf(each) > (last?.at ?? -1);
    const closest = named.find(isInOrder) ?? named[0];
    if (closest === undefined) return [{ message: `'${name}' did not run.` }];
    if (found.length === 0)
      return compare(`The input of '${name}' at ${closest.step}`, input, partLike(input, closest.input));
    if (times !== undefined && found.length !== times)
      return [{ message: `'${name}' should have run ${plural(times, 'time')}, but ran ${found.length}: at ${paths}.` }];
    const next = found.find(isInOrder);
    if (next === undefined) return [{ message: `'${name}' did not run after '${last?.name}'. It ran at ${paths}.` }];
    last = { name, at: ran.indexOf(next) };
    return [];
  });
}

/** What `actual` has of the keys of `wanted`, at any depth of mappings. */
function partLike(wanted: Json, actual: Json): Json {
  if (!isMap(wanted) || !isMap(actual)) return actual;
  const shared = Object.entries(wanted).filter(([key]) => Object.hasOwn(actual, key));
  return Object.fromEntries(shared.map(([key, value]) => [key, partLike(value, own(actual, key) as Json)]));
}
