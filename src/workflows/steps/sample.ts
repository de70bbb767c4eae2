/**
 * `qanat run --sample`. The `for_each` ends the run with an error that nothing may swallow, so that all around it stops as
 * on a cancel. The run's own workflow turns that error into its result.
 */
import { type Fault, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { spawnRange } from '../../dsl/analysis/plan-facts.ts';
import { isCleanUp } from '../../dsl/analysis/step-names.ts';
import type { ForEachStep } from '../../dsl/plan.ts';
import { addSpend, NO_SPEND, roundUsd, type Sample } from '../../protocol/result.ts';
import type { Scope } from '../engine/engine.ts';
import type { FanOutResult } from './fan-out/fan-out.ts';

/** How many items of the `for_each` in this scope to run, if not all. Loops inside a sampled item, and those that clean up, run whole. */
export function sampleSize({ config, depth, path }: Scope): number | undefined {
  return config.sample !== undefined && depth === 0 && !isCleanUp(path) ? config.sample : undefined;
}

export function stopAfterSample(
  step: ForEachStep,
  { results, dropped }: FanOutResult,
  total: number,
  { branch, config }: Scope,
): never {
  for (const entry of dropped) branch.dropped.push(entry);
  const hasAgents = spawnRange(step.do, config.pipelines).max > 0;
  const sample = { hasAgents, results: results.filter((result) => result !== undefined), items: results.length, total };
  throw new QanatError('cancelled', 'The run is a sample, so it stops after its first for_each.', { sample });
}

/** The result of a run whose steps ended with this error. Any other error is thrown on. */
export function sampleResult(error: unknown, scope: Scope): { output: Json; sample: Sample } {
  if (!(error instanceof QanatError && error.details.sample)) throw error;
  const { step = '', sample } = error.details;
  const { results, items, total } = sample;
  return { output: results, sample: { step, items, total, projected_cost_usd: projectCost(step, sample, scope) } };
}

function projectCost(
  step: string,
  { items, total, hasAgents }: NonNullable<Fault['sample']>,
  { engine }: Scope,
): number | null {
  const { usage, reused, cache } = engine.records;
  const prefix = `${step}.do[`;
  const ofItems = usage.filter((entry) => entry.step.startsWith(prefix) && entry.cost_usd !== 0);
  const [spent, spentOnItems] = [usage, ofItems].map((entries) => entries.reduce(addSpend, NO_SPEND).cost_usd);
  if (typeof spent !== 'number' || typeof spentOnItems !== 'number') return null;
  if (total === 0 || !hasAgents) return spent;
  // An item that was reused or cached cost nothing, which says nothing of the others.
  const paying = new Set(ofItems.map((entry) => Number.parseInt(entry.step.slice(prefix.length), 10))).size;
  const measured = reused > 0 || cache?.saved ? paying : items;
  return measured === 0 ? null : roundUsd(spent - spentOnItems + (spentOnItems / measured) * total);
}
