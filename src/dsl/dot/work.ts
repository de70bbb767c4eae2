import type { Step } from '../plan.ts';
import type { NodeStep, Work } from './plan.ts';

/** A planner whose reply cannot be read is asked this often in all. */
export const PLANNER_ATTEMPTS = 3;

/** The steps that a node's work amounts to, for the checks of models, tools and grants. */
export function stepsOfWork(work: Work): Step[] {
  if ('shell' in work) return [work.shell];
  if ('ask' in work) return [work.ask];
  if ('brief' in work) return [work.brief.agent];
  if ('sleep' in work) return [work.sleep];
  if (work.handler === 'fan_out') return work.apply ? [work.apply] : [];
  if (work.handler === 'fan_in') return [work.judge?.agent, work.apply].filter((step) => step !== undefined);
  return 'planner' in work ? [work.planner, ...work.workers].map(({ agent }) => agent) : [];
}

/** The kind by which a stub matches a node. A fan-out has none: its planner and its branches do. */
export function kindOfWork(work: Work): Step['kind'] | undefined {
  return 'converge' in work ? undefined : stepsOfWork(work)[0]?.kind;
}

/** The most agents that one visit of a node can start, apart from those in the branches of a fan-out. */
export function mostSpawns({ work, retries, deadline }: NodeStep): number {
  const agents = stepsOfWork(work).filter(({ kind }) => kind === 'agent').length;
  const once = 'planner' in work ? PLANNER_ATTEMPTS + work.maxTasks : agents;
  return once * (retries + 1) * (deadline?.attempts ?? 1);
}
