/** Evaluating a step's expressions in its scope, and keeping values within the run's limits. */
import { QanatError } from '../../common/errors.ts';
import { isMap, type Json, type JsonMap, setOwn } from '../../common/json.ts';
import { readKey } from '../../common/keys.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { checkSize, sizeOf } from '../../common/size.ts';
import { storesRead } from '../../dsl/analysis/plan-facts.ts';
import { compile, type Env } from '../../dsl/expression/compile.ts';
import { typeName } from '../../dsl/expression/values.ts';
import type { Argument, Expression, Secret, ShellStep, Step, Template, ToolStep } from '../../dsl/plan.ts';
import { renderTemplate } from '../../dsl/template.ts';
import type { EffectBase } from '../../protocol/effects.ts';
import type { Scope, ScopeData } from './engine.ts';
import { isInline } from './history.ts';

export function subPath(scope: Scope, segment: string): string {
  return scope.path === '' ? segment : `${scope.path}.${segment}`;
}

export function evaluate(expression: Expression, scope: Env): Json {
  return compile(expression)(scope);
}

export function resolve(argument: Argument, scope: Scope): Json {
  return 'value' in argument ? argument.value : evaluate(argument.expr, scope);
}

export function render(template: Template, scope: Scope): string {
  const pieces = renderTemplate(template, scope);
  checkValue(pieces, scope, 'The text');
  return pieces.join('');
}

/** A tool's arguments or a command's `env`. Secrets stay names, which the worker looks up. */
export function resolveArguments(
  given: Record<string, Argument | Secret> | undefined,
  scope: Scope,
): { values: JsonMap; secrets?: Record<string, string> } {
  const values: JsonMap = {};
  const secrets: [string, string][] = [];
  for (const [name, argument] of Object.entries(given ?? {})) {
    if ('secret' in argument) secrets.push([name, argument.secret]);
    else setOwn(values, name, resolve(argument, scope));
  }
  checkValue(values, scope, "The step's input");
  return { values, secrets: secrets.length > 0 ? Object.fromEntries(secrets) : undefined };
}

/** The list of a `fold` or a `for_each`. */
export function resolveList(over: Argument, scope: Scope): Json[] {
  const list = resolve(over, scope);
  if (Array.isArray(list)) return list;
  const source = 'expr' in over ? over.expr.trim() : 'items';
  const key = isMap(list) && Object.keys(list).find((name) => Array.isArray(list[name]));
  const hint = key ? ` Did you mean its '${key}'?` : '';
  throw new QanatError('expression', `The step walks a list, but \`${source}\` is ${typeName(list)}.${hint}`);
}

/** A step's `cwd`. A relative one starts from the `cwd` of the call around it. The worker checks its bounds. */
export function resolveCwd(cwd: Argument | undefined, scope: Scope): string | undefined {
  if (cwd === undefined) return scope.cwd;
  const folder = resolve(cwd, scope);
  if (typeof folder !== 'string') throw new QanatError('expression', `\`cwd\` must be text, not ${typeName(folder)}.`);
  return scope.cwd === undefined || folder.startsWith('/') ? folder : `${scope.cwd}/${folder}`;
}

/** The key of a lock or of an event. */
export function resolveKey(argument: Argument, scope: Scope, what: string): string {
  const read = readKey(resolve(argument, scope));
  if ('problem' in read) throw new QanatError('expression', `${what} ${read.problem}`);
  return read.key;
}

export function dataOf({ engine, stop, meter, record, pacer, config, branch, loopPipe, ...data }: Scope): ScopeData {
  return data;
}

/** The stores that these steps may read. */
export function storesFor(steps: Step[], ctx: JsonMap): JsonMap {
  const reads = steps.map(storesRead);
  if (reads.includes('all')) return { ...ctx };
  const names = [...new Set(reads.flatMap((read) => [...read]))].filter((name) => Object.hasOwn(ctx, name));
  return Object.fromEntries(names.map((name) => [name, ctx[name] as Json]));
}

export function checkAllowedInTest({ config, real }: Scope): void {
  if (config.real === undefined || real) return;
  const message = 'This step has an effect, and the test neither stubs it nor lists it under `real`.';
  throw new QanatError('denied', message, { reason: 'unstubbed' });
}

/** The fields of an effect that say how far its step is trusted. */
export function trustIn(
  scope: Scope,
  step: ShellStep | ToolStep,
): Pick<EffectBase, 'untrusted' | 'afterWrite' | 'runDirOnly'> {
  return {
    untrusted: step.untrusted || scope.untrusted,
    afterWrite: step.untrusted === undefined ? (step.afterWrite ?? scope.afterWrite) : undefined,
    runDirOnly: scope.runDirOnly,
  };
}

/** Refuses a value that is too large to leave this workflow, and gives its size. */
export function checkValue(value: unknown, scope: Scope, what: string): number {
  return checkSize(value as Json, scope.config.context.maxValueBytes, what);
}

/**
 * Refuses what a workflow could not return. Values that share their parts take little memory, and can still be far too
 * large to write down.
 */
export function checkResult<T>(result: T, { config }: Scope, what: string): T {
  const inline = isInline(config.context);
  const limit = inline ? LIMITS.inlineResultBytes : LIMITS.resultBytes;
  if (sizeOf(result as Json) <= limit) return result;
  const advice = inline ? 'Set `storage` in qanat.yaml, or keep' : 'Keep';
  const message = `${what} is larger than the limit of ${formatBytes(limit)}. ${advice} the data in files.`;
  throw new QanatError('limit', message);
}

/** A failure must always fit into a payload, so the dropped items are left out of it if they are too many. */
export function fitDropped({ branch, config }: Scope): void {
  if (sizeOf([...branch.dropped] as unknown as Json) > config.context.maxValueBytes) branch.dropped = [];
}
