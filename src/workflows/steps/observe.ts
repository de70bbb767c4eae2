/** In a test: notes each step that its expectations name, as the step begins. */
import { type Json, type JsonMap, own, setOwn } from '../../common/json.ts';
import type { StepName } from '../../dsl/analysis/step-names.ts';
import { argumentsOf, isRepeated, targetsOf } from '../../dsl/analysis/walk.ts';
import { expressions, type Formula, kindOf } from '../../dsl/kinds.ts';
import type { Step } from '../../dsl/plan.ts';
import type { Observed } from '../../protocol/request.ts';
import type { Scope } from '../engine/engine.ts';
import { asQanatError } from '../engine/errors.ts';
import { evaluate, render, resolve } from '../engine/scope.ts';
import { matches } from './stubs.ts';

type Path = Formula['path'];

export function observe(observed: Observed[], step: Step, name: StepName, scope: Scope): void {
  const patterns = observed.flatMap((pattern, index) => (matches(pattern, step, name) ? index : []));
  if (patterns.length === 0) return;
  const keys = new Set(patterns.flatMap((index) => observed[index]?.keys ?? []));
  scope.engine.records.ran.push({ step: scope.path, patterns, input: inputOf(step, scope, keys) });
}

/** The step's own keys as it resolves them, beside `pipe` and `item`. Only those that the test asks for are kept. */
function inputOf(step: Step, scope: Scope, keys: Set<string>): JsonMap {
  const input: JsonMap = {};
  const add = (path: Path, get: () => Json | undefined) => {
    try {
      const value = keys.has(path[0] as string) ? get() : undefined;
      if (value !== undefined) setAt(input, path, value);
    } catch (error) {
      // The step itself fails for the same reason.
      asQanatError(error);
    }
  };
  add(['pipe'], () => scope.pipe);
  add(['item'], () => scope.item);
  for (const part of argumentsOf(step))
    add(part.path, () => ('secret' in part ? `!secret ${part.secret}` : resolve(part, scope)));
  const passed = step.kind === 'call' ? targetsOf(step).flatMap(({ pass }) => expressions(pass, ['pass'])) : [];
  for (const formula of [...kindOf(step).formulas(step), ...passed]) {
    const { source, isTemplate, path } = formula;
    if (!isRepeated(step, formula)) add(path, () => (isTemplate ? render : evaluate)(source, scope));
  }
  return input;
}

/** A number in the path is an index in a list. */
function setAt(map: JsonMap, [first, ...rest]: Path, value: Json): void {
  const key = String(first);
  if (rest.length === 0) {
    setOwn(map, key, value);
    return;
  }
  if (own(map, key) === undefined) setOwn(map, key, typeof rest[0] === 'number' ? [] : {});
  setAt(own(map, key) as JsonMap, rest, value);
}
