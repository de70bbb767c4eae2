import type { Json, JsonMap } from '../../common/json.ts';
import { spawnRange } from '../../dsl/analysis/plan-facts.ts';
import type { ParallelStep } from '../../dsl/plan.ts';
import type { Scope } from '../engine/engine.ts';
import { checkSpawns, collect, fanOut } from './fan-out/fan-out.ts';

export async function runParallel(step: ParallelStep, scope: Scope): Promise<Json> {
  const { branches, onError } = step;
  const certain = branches.reduce((sum, branch) => sum + spawnRange(branch.do, scope.config.pipelines, onError).min, 0);
  checkSpawns(certain, scope);

  const { results, dropped } = await fanOut({ entries: branches, maxParallel: branches.length, onError }, scope);
  const entries = branches.map(({ name }, index) => [name, results[index]]);
  const named: JsonMap = Object.fromEntries(entries.filter(([, result]) => result !== undefined));
  // The name of a dropped branch must not fall back on a branch of that name further out.
  const outer = Object.entries(scope.names ?? {}).filter(([name]) => !branches.some((branch) => branch.name === name));
  return collect(step.collect, named, dropped, { ...scope, names: Object.fromEntries(outer) }, named);
}
