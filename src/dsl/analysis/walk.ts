/** The parts of any step, by the table of kinds. Every analysis and check walks a plan through these. */
import { own } from '../../common/json.ts';
import { parseExpression } from '../expression/parse.ts';
import { type Reference, references } from '../expression/syntax.ts';
import { childrenOf, expressions, type Formula, type Keyed, kindOf, lockFormulas, template } from '../kinds.ts';
import type { Argument, CacheOptions, Pipeline, Pipelines, Secret, Step, Target, Template } from '../plan.ts';
import { templateReferences } from '../template.ts';

export type { Formula };

export function childSteps(step: Step): Step[] {
  return childrenOf(step).map((child) => child.step);
}

export function topSteps(pipeline: Pipeline): Step[] {
  return [...pipeline.steps, ...(pipeline.finally ?? [])];
}

/** These steps and all inside them, each before its children. It does not follow calls. */
export function allSteps(steps: readonly Step[], found: Step[] = []): Step[] {
  for (const step of steps) {
    found.push(step);
    allSteps(childSteps(step), found);
  }
  return found;
}

export function targetsOf(step: Step): Keyed<Target>[] {
  return kindOf(step).targets(step);
}

/** The parts of a step that are a literal, an `!expr` or a `!secret`. */
export function argumentsOf(step: Step): Keyed<Argument | Secret>[] {
  const parts = kindOf(step).arguments(step);
  return 'cache' in step && step.cache ? [...parts, ...cacheArguments(step.cache)] : parts;
}

/** They are not in the table of kinds, because a retry compares what is there, and a new `cache` changes no input. */
function cacheArguments({ key, sources = [], creates = [] }: CacheOptions): Keyed<Argument>[] {
  const lists = { key: key === undefined ? [] : [{ expr: key }], sources, creates };
  return Object.entries(lists).flatMap(([name, list]) => list.map((part) => ({ ...part, path: ['cache', name] })));
}

/** The label of a DOT node is plain text. */
export function labelTemplateOf(step: Step): Template | undefined {
  return step.kind === 'node' ? undefined : step.label;
}

/** All that a step evaluates itself, leaving out its children. */
export function formulasOf(step: Step): Formula[] {
  const label = labelTemplateOf(step);
  return [
    ...expressions({ if: step.if, ...step.computed }),
    ...(label === undefined ? [] : [template('label', label)]),
    ...lockFormulas(step),
    ...kindOf(step).formulas(step),
    ...argumentsOf(step).flatMap((part) => ('expr' in part ? [{ source: part.expr, path: part.path }] : [])),
    ...targetsOf(step).flatMap(({ pass, path }) => expressions(pass, [...path, 'pass'])),
  ];
}

/** True for an expression that is evaluated in each round of its step, and not before them. */
export function isRepeated({ kind }: Step, { path: [key] }: Formula): boolean {
  return key === 'until' && kind !== 'sleep';
}

export function referencesOf({ source, isTemplate }: Formula): Reference[] {
  return isTemplate ? templateReferences(source) : references(parseExpression(source));
}

/**
 * Remembers an answer that depends on what a step calls, without which pipelines that share callees would take
 * exponential time. The same step may be in several plans, with other callees in each.
 */
export function perPlan<T>(answer: (step: Step, pipelines: Pipelines) => T): (step: Step, pipelines: Pipelines) => T {
  const plans = new WeakMap<Pipelines, WeakMap<Step, T>>();
  return (step, pipelines) => {
    const known = plans.get(pipelines) ?? new WeakMap<Step, T>();
    plans.set(pipelines, known);
    if (!known.has(step)) known.set(step, answer(step, pipelines));
    return known.get(step) as T;
  };
}

export function calledSteps(target: Target, pipelines: Pipelines): Step[] {
  const callee = own(pipelines, target.pipeline);
  return callee ? topSteps(callee) : [];
}
