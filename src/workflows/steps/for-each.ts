import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { spawnRange } from '../../dsl/analysis/plan-facts.ts';
import type { ForEachStep } from '../../dsl/plan.ts';
import type { Scope } from '../engine/engine.ts';
import { resolveList } from '../engine/scope.ts';
import { checkSpawns, collect, fanOut } from './fan-out/fan-out.ts';
import { sampleSize, stopAfterSample } from './sample.ts';

export async function runForEach(step: ForEachStep, outer: Scope): Promise<Json> {
  const { maxParallel, onError, maxFailures } = step;
  const scope = { ...outer, depth: outer.depth + 1 };
  const cap = scope.config.context.caps.fanOutDepth;
  if (cap !== undefined && scope.depth > cap) {
    const setting = 'safety.spawn.max_pipeline_fan_out_depth';
    throw new QanatError('limit', `This for_each is nested ${scope.depth} deep; the cap is ${cap} (${setting}).`);
  }
  const items = resolveList(step.over, scope);
  if (items.length > LIMITS.fanOutItems) {
    throw new QanatError(
      'limit',
      `The list has ${items.length} items; the limit for one fan-out is ${LIMITS.fanOutItems}.`,
    );
  }
  const sample = sampleSize(outer);
  const entries = sample === undefined ? items : items.slice(0, sample);
  checkSpawns(entries.length * spawnRange(step.do, scope.config.pipelines, onError).min, scope);

  // A test does not wait.
  const rate = step.intervalMs !== undefined && scope.config.real === undefined && { intervalMs: step.intervalMs };
  const job = { do: step.do, entries, maxParallel, onError, maxFailures, ...rate };
  const { results, dropped } = await fanOut(job, scope);
  if (sample !== undefined) stopAfterSample(step, { results, dropped }, items.length, scope);
  const kept = dropped.length === 0 ? results : results.filter((result) => result !== undefined);
  return collect(step.collect, kept as Json[], dropped, scope);
}
