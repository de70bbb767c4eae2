/** Resolves a step's `cache`. The worker does the rest. */
import { QanatError } from '../../common/errors.ts';
import { preview } from '../../common/text.ts';
import type { Argument, EffectStepBase } from '../../dsl/plan.ts';
import type { CacheRequest } from '../../protocol/effects.ts';
import type { Scope } from '../engine/engine.ts';
import { checkValue, evaluate, resolve } from '../engine/scope.ts';

/** The scope for the step's effects. A test neither reads nor fills the cache, since its stubs leave out real work. */
export function withCache({ cache: options, reuse }: EffectStepBase, scope: Scope): Scope {
  if (options === undefined || scope.config.real !== undefined) return scope;
  const cache: CacheRequest = {
    key: options.key === undefined ? undefined : evaluate(options.key, scope),
    sources: options.sources && pathsOf('sources', options.sources, scope),
    creates: options.creates && pathsOf('creates', options.creates, scope),
    ttlMs: options.ttlMs,
    refresh: reuse === false || undefined,
    undoable: scope.recordFirst,
  };
  checkValue(cache, scope, "The step's `cache`");
  return { ...scope, cache };
}

function pathsOf(name: string, parts: Argument[], scope: Scope): string[] {
  const paths = parts.flatMap((part) => resolve(part, scope));
  const wrong = paths.length === 0 ? [] : paths.find((path) => typeof path !== 'string' || !/^[^\0]+$/.test(path));
  if (wrong === undefined) return paths as string[];
  const message = `\`cache.${name}\` must give a path, a pattern or a list of those, not ${preview(wrong, 100)}.`;
  throw new QanatError('expression', message);
}
