import { QanatError } from '../common/errors.ts';
import { isMap, type Json, type JsonMap } from '../common/json.ts';
import { formatBytes, LIMITS } from '../common/limits.ts';
import { checkSize, sizeOf } from '../common/size.ts';
import { compile, type Env } from '../dsl/expression/compile.ts';
import { typeName } from '../dsl/expression/values.ts';
import type { Argument, Expression, Pipelines, Template } from '../dsl/plan.ts';
import { renderTemplate } from '../dsl/template.ts';
import type { RunContext } from '../protocol/effects.ts';
import type { StepPattern, Stub } from '../protocol/request.ts';
import { isInline } from './history.ts';
import type { Stop } from './stop.ts';
import type { Thread } from './thread.ts';

/** What is the same for every step of a run, in all its workflows. */
export interface Charter {
  context: RunContext;
  /** The pipeline that was launched. */
  name: string;
  pipelines: Pipelines;
  workspaceTimeoutMs: number;
  portable?: true;
  /** The step from which a retry runs everything anew. */
  from?: string;
  stubs?: Stub[];
  real?: StepPattern[];
}

/**
 * All that one step can see. A nested step gets a copy with some fields replaced. `ctx` is changed in place, by the
 * one sequence or fold that made it.
 */
export interface Scope extends Env {
  charter: Charter;
  /** The step's name, such as `steps[2].do[17]`. */
  path: string;
  /** The deliberate retries around it. With `path`, it makes the keys of its effects. */
  attempt: string;
  file: string;
  /** The number of `for_each` steps around it. */
  depth: number;
  /** It is one of a number of rounds or items that has no bound, so nothing is kept of it once it has ended. */
  looped?: true;
  cwd?: string;
  untrusted?: true;
  /** A test lets it have real effects. */
  real?: true;
  thread: Thread;
  stop: Stop;
}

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

/** Refuses a value that is too large to leave this workflow, and gives its size. */
export function checkValue(value: unknown, scope: Scope, what: string): number {
  return checkSize(value as Json, scope.charter.context.maxValueBytes, what);
}

/**
 * Refuses what a workflow could not return. Values that share their parts take little memory, and can still be far too
 * large to write down.
 */
export function checkResult<T>(result: T, { charter }: Pick<Scope, 'charter'>, what: string): T {
  const inline = isInline(charter.context);
  const limit = inline ? LIMITS.inlineResultBytes : LIMITS.resultBytes;
  if (sizeOf(result as Json) <= limit) return result;
  const advice = inline ? 'Set `storage` in qanat.yaml, or keep' : 'Keep';
  throw new QanatError(
    'limit',
    `${what} is larger than the limit of ${formatBytes(limit)}. ${advice} the data in files.`,
  );
}

/** A failure has to get out, so it goes without the dropped items if they are too many to carry. */
export function shedDropped({ thread, charter }: Pick<Scope, 'thread' | 'charter'>): void {
  if (sizeOf([...thread.dropped] as unknown as Json) > charter.context.maxValueBytes) thread.dropped = [];
}

/** The list of a `fold` or a `for_each`. */
export function resolveList(over: Argument, scope: Scope): Json[] {
  const list = resolve(over, scope);
  if (!Array.isArray(list)) {
    const source = 'expr' in over ? over.expr.trim() : 'items';
    const key = isMap(list) && Object.keys(list).find((name) => Array.isArray(list[name]));
    const hint = key ? ` Did you mean its '${key}'?` : '';
    throw new QanatError('expression', `The step walks a list, but \`${source}\` is ${typeName(list)}.${hint}`);
  }
  return list;
}

export function checkItemCount(count: number): void {
  if (count <= LIMITS.fanOutItems) return;
  throw new QanatError('limit', `The list has ${count} items; the limit for one fan-out is ${LIMITS.fanOutItems}.`);
}

/** A step's `cwd`. A relative one counts from the `cwd` of the call around it. The worker checks its bounds. */
export function resolveCwd(cwd: Argument | undefined, scope: Scope): string | undefined {
  if (cwd === undefined) return scope.cwd;
  const folder = resolve(cwd, scope);
  if (typeof folder !== 'string') throw new QanatError('expression', `\`cwd\` must be text, not ${typeName(folder)}.`);
  return scope.cwd === undefined || folder.startsWith('/') ? folder : `${scope.cwd}/${folder}`;
}

/** The stores that `names` mention. */
export function pickStores(ctx: JsonMap, names: ReadonlySet<string> | 'all'): JsonMap {
  if (names === 'all') return { ...ctx };
  return Object.fromEntries(
    [...names].filter((name) => Object.hasOwn(ctx, name)).map((name) => [name, ctx[name] as Json]),
  );
}
