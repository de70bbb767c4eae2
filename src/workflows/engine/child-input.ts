/** Some steps and their scope as plain data, for a child workflow or for running ahead. */
import { calleesOf } from '../../dsl/analysis/plan-facts.ts';
import type { BranchState } from './branch.ts';
import type { Engine, Rest, RunConfig, Scope, ScopeData } from './engine.ts';
import { dataOf, storesFor } from './scope.ts';
import type { Stop } from './stop.ts';

/** Histories hold it, so the run's config and the branch keep their stored names. */
export interface ChildInput<Job> {
  job: Job;
  scope: ScopeData & {
    isLoopPipe?: true;
    charter: RunConfig;
    thread: BranchState;
  };
}

export function inputOf<Job>({ job, scope, steps }: Rest<Job>, thread: BranchState): ChildInput<Job> {
  const { config, loopPipe } = scope;
  const charter = { ...config, pipelines: calleesOf(steps, config.pipelines) };
  const input: ChildInput<Job> = {
    job,
    scope: { ...dataOf(scope), charter, ctx: storesFor(steps, scope.ctx), thread },
  };
  if (loopPipe === scope.pipe) input.scope.isLoopPipe = true;
  return input;
}

export function scopeOf(input: ChildInput<unknown>, engine: Engine, stop: Stop): Scope {
  const { charter: config, thread: branch, isLoopPipe, ...rest } = input.scope;
  const scope: Scope = { ...rest, config, branch, engine, stop, meter: engine.history.meter };
  if (isLoopPipe) scope.loopPipe = scope.pipe;
  return scope;
}
