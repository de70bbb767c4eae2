import type { Step } from '../plan.ts';
import type { NodeStep, Work } from './plan.ts';

/** A planner whose reply cannot be read is asked this often in all. */
export const PLANNER_ATTEMPTS = 3;

/** The steps that a node's work amounts to, for the checks of models, tools and grants. */
export function stepsOfWork(work: Work): Step[] {
  if ('shell' in work) return [work.shell];
  if ('ask' in work) return [work.ask];
  if ('brief' in work) return [work.brief.agent];
  return 'planner' in work ? [work.planner, ...work.workers].map(({ agent }) => agent) : [];
}

/** The kind by which a stub matches a node. A fan-out has none: its planner and its branches do. */
export function kindOfWork(work: Work): Step['kind'] | undefined {
  return 'converge' in work ? undefined : stepsOfWork(work)[0]?.kind;
}

/** The most agents that a node can start. */
export function mostSpawns({ work, retries, deadline }: NodeStep): number {
  const once = 'planner' in work ? PLANNER_ATTEMPTS + work.maxTasks : Number('brief' in work);
  return once * (retries + 1) * (deadline?.attempts ?? 1);
}
