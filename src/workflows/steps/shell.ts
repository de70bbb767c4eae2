import type { Json } from '../../common/json.ts';
import { buildCommand } from '../../dsl/command/build.ts';
import { decodeOutput } from '../../dsl/command/output.ts';
import { toText } from '../../dsl/expression/values.ts';
import type { ShellStep } from '../../dsl/plan.ts';
import type { CommandResult, ShellEffect } from '../../protocol/effects.ts';
import { resolveArguments } from '../arguments.ts';
import { runEffectStep } from '../attempts.ts';
import { performEffect } from '../effect.ts';
import { checkValue, resolve, resolveCwd, type Scope } from '../scope.ts';

export function runShell(step: ShellStep, scope: Scope): Promise<Json> {
  const { command, schema, timeoutMs, parse, okExit, strict, idempotent } = step;
  const built = 'expr' in command ? buildCommand(command.expr, scope) : undefined;
  const { values, secrets } = resolveArguments(step.env, scope);
  const env = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, toText(value)]));
  const effect: ShellEffect = {
    type: 'shell',
    script: built?.script ?? (command as { value: string }).value,
    env: { ...env, ...built?.variables },
    secrets,
    stdin: stdinOf(step, scope),
    cwd: resolveCwd(step.cwd, scope),
    untrusted: step.untrusted || scope.untrusted || built?.untrusted || undefined,
    schema,
    timeoutMs,
    parse,
    okExit,
    strict,
    idempotent,
  };
  return runEffectStep(step, scope, async (attempt) =>
    decodeOutput((await performEffect(effect, attempt)) as CommandResult, parse),
  );
}

/** Every item of a fan-out has the same pipe, often the whole list, so its JSON is made once. */
const lastJson: { of?: Json; text: string } = { text: '' };

function stdinOf(step: ShellStep, scope: Scope): string {
  const value = step.stdin === undefined ? scope.pipe : resolve(step.stdin, scope);
  if (step.stdin !== undefined && typeof value === 'string') {
    checkValue(value, scope, "The command's stdin");
    return value;
  }
  if (lastJson.of !== value) {
    checkValue(value, scope, "The command's stdin");
    Object.assign(lastJson, { of: value, text: JSON.stringify(value) });
  }
  return lastJson.text;
}
