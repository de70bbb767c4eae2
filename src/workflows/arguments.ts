import { type JsonMap, setOwn } from '../common/json.ts';
import type { Argument, Secret } from '../dsl/plan.ts';
import { checkValue, resolve, type Scope } from './scope.ts';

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
