import type { Concurrency } from '../../dsl/plan.ts';
import { type Lock, lockName } from '../../protocol/coordination.ts';
import type { Body, Scope } from '../engine/engine.ts';
import { resolveKey } from '../engine/scope.ts';

export function lockOf({ key, limit }: Concurrency, scope: Scope): Lock {
  return { name: lockName(scope.untrusted ? 'mcp' : 'key', resolveKey(key, scope, 'The key of `concurrency`')), limit };
}

/** Runs a step or a pipeline under its lock. */
export async function withConcurrency<T>(concurrency: Concurrency, scope: Scope, body: Body<T>): Promise<T> {
  // A run that has waited for nothing else arrived when it was launched.
  const launchedAt = scope.path === '' && scope.locks === undefined ? scope.config.launchedAt : undefined;
  return scope.engine.withLock({ ...lockOf(concurrency, scope), launchedAt }, scope, body);
}
