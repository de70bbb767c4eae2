import type { Json } from '../../common/json.ts';
import { sortBy } from './compare.ts';
import { isTruthy } from './values.ts';

export type LambdaFunction = (list: Json[], apply: (element: Json) => Json) => Json;

/** The functions that are written `name(list, x -> ...)`. Each call of `apply` pays for itself. */
export const LAMBDA_FUNCTIONS: Record<string, LambdaFunction> = {
  map: (list, apply) => list.map(apply),
  filter: (list, apply) => list.filter((element) => isTruthy(apply(element))),
  all: (list, apply) => list.every((element) => isTruthy(apply(element))),
  any: (list, apply) => list.some((element) => isTruthy(apply(element))),
  find: (list, apply) => list.find((element) => isTruthy(apply(element))) ?? null,
  sort: (list, apply) => sortBy(list, list.map(apply)),
};
