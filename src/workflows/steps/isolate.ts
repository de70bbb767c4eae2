/** `isolate: true`. The worktree is a part of the scope, so every effect inside the step takes place in it. */
import type { Json } from '../../common/json.ts';
import { withoutAbsent } from '../../dsl/absence.ts';
import type { Step } from '../../dsl/plan.ts';
import { restart } from '../engine/branch.ts';
import type { Body, Scope } from '../engine/engine.ts';
import { resultOf } from '../engine/errors.ts';
import { resolveCwd } from '../engine/scope.ts';

export type Isolated<T> = { result: T; diff: string; files: string[] };

/**
 * Runs `body` in a new worktree, and gives its result with what it has changed. The tool `git__apply` takes the diff.
 *
 * @param options `name` tells apart several worktrees that are made at one path, and `cwd` is where the body will work.
 */
export async function inWorktree<T>(
  scope: Scope,
  body: Body<T>,
  { name = '', cwd = scope.cwd }: { name?: string; cwd?: string } = {},
): Promise<Isolated<T>> {
  const { engine, config, path, worktree: outer } = scope;
  // No step of such a test can change a file.
  if (config.real?.length === 0) return { result: await body(scope), diff: '', files: [] };
  const own = { ...scope, real: true as const, cache: undefined };
  const created = await engine.effect({ type: 'worktree', action: 'create', cwd }, own, `worktree${name}`);
  const worktree = { step: path, ids: [resultOf(created) as string, ...(outer?.ids ?? [])] };
  const result = await body({ ...scope, worktree });
  const changes = await engine.effect({ type: 'worktree', action: 'diff' }, { ...own, worktree }, `diff${name}`);
  return { result, ...(resultOf(changes) as Omit<Isolated<T>, 'result'>) };
}

export function runIsolated(step: Step, scope: Scope, run: Body<Json>): Promise<Json> {
  const schema = 'schema' in step ? step.schema : undefined;
  if ('reuse' in step && step.reuse === false) restart(scope.branch, scope.config.context.chain?.generation);
  const body = (inner: Scope) => run(inner).then((result) => (schema ? withoutAbsent(schema.fields, result) : result));
  return inWorktree(scope, body, { cwd: resolveCwd('cwd' in step ? step.cwd : undefined, scope) });
}
