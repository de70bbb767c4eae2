import type { Json } from '../../common/json.ts';
import { isWhole } from '../../common/masks.ts';
import { buildCommand } from '../../dsl/command/build.ts';
import { decodeOutput } from '../../dsl/command/output.ts';
import { isFormat1 } from '../../dsl/expression/env.ts';
import { toText } from '../../dsl/expression/values.ts';
import type { ShellStep } from '../../dsl/plan.ts';
import type { CommandResult, ShellEffect } from '../../protocol/effects.ts';
import type { Engine, Scope } from '../engine/engine.ts';
import { resultOf } from '../engine/errors.ts';
import { checkValue, resolve, resolveArguments, resolveCwd, trustIn } from '../engine/scope.ts';
import { runEffectStep } from './attempts.ts';

/** A command in which data has been replaced by variables. */
export interface BuiltCommand {
  script: string;
  variables?: Record<string, string>;
  untrusted?: boolean;
}

export function runShell(step: ShellStep, scope: Scope): Promise<Json> {
  const { command, parse } = step;
  const built = 'expr' in command ? buildCommand(command.expr, scope) : { script: command.value };
  const effect = shellEffect(step, built, stdinOf(step, scope), scope);
  if (step.stdin === undefined && scope.loopPipe === scope.pipe) effect.loopStdin = true;
  return runEffectStep(step, scope, async (attempt) =>
    decodeOutput((await attempt.engine.effect(effect, attempt).then(resultOf)) as CommandResult, parse, {
      step: scope.path,
      roundsNumbers: isFormat1(scope),
    }),
  );
}

/** Also for the shell nodes of DOT, which differ only in how their command and their stdin are made. */
export function shellEffect(step: ShellStep, built: BuiltCommand, stdin: string, scope: Scope): ShellEffect {
  const { schema, timeoutMs, parse, encoding, okExit, strict, idempotent } = step;
  const { env, secrets } = resolveVariables(step.env, scope);
  return {
    type: 'shell',
    script: built.script,
    env: { ...env, ...built.variables },
    secrets,
    stdin,
    cwd: resolveCwd(step.cwd, scope),
    ...trustIn(scope, step),
    ...(built.untrusted && { untrusted: true }),
    schema,
    timeoutMs,
    parse,
    okExit,
    strict,
    idempotent,
    // Absent unless they are used, since the size of an effect decides when a history is full.
    ...(encoding !== undefined && { encoding }),
    ...(step.stdin === undefined && !isWholeStdin(stdin, scope) && { piped: true }),
  };
}

export function resolveVariables(env: ShellStep['env'], scope: Scope): Pick<ShellEffect, 'env' | 'secrets'> {
  const { values, secrets } = resolveArguments(env, scope);
  return { env: Object.fromEntries(Object.entries(values).map(([name, value]) => [name, toText(value)])), secrets };
}

/** A cache for each workflow. Every item of a fan-out has the same pipe, often the whole list, so its JSON is made once. */
const lastJson = new WeakMap<Engine, { of: Json; text: string; isWhole: boolean }>();

function isWholeStdin(stdin: string, { engine }: Scope): boolean {
  const last = lastJson.get(engine);
  return stdin === last?.text ? last.isWhole : isWhole(stdin);
}

function stdinOf(step: ShellStep, scope: Scope): string {
  const value = step.stdin === undefined ? scope.pipe : resolve(step.stdin, scope);
  const isText = step.stdin !== undefined && typeof value === 'string';
  const last = lastJson.get(scope.engine);
  if (!isText && last?.of === value) return last.text;
  checkValue(value, scope, "The command's stdin");
  if (isText) return value;
  const text = JSON.stringify(value);
  lastJson.set(scope.engine, { of: value, text, isWhole: isWhole(text) });
  return text;
}
