import { own } from '../../common/json.ts';
import type { Pipelines, Step, Target } from '../plan.ts';
import { topSteps } from './walk.ts';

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
