import { QanatError } from '../../common/errors.ts';
import { type Json, own } from '../../common/json.ts';
import { clip, preview } from '../../common/text.ts';
import { typeName } from '../../dsl/expression/values.ts';
import type { MatchStep } from '../../dsl/plan.ts';
import { evaluate, type Scope } from '../scope.ts';
import { callTarget } from './call.ts';

export function runMatch(step: MatchStep, scope: Scope): Promise<Json> {
  const value = evaluate(step.on, scope);
  const chosen = labelsOf(value).map((label) => own(step.cases, label));
  const target = chosen.find((candidate) => candidate !== undefined) ?? step.default;
  if (target !== undefined) return callTarget(target, scope);
  const labels = clip(Object.keys(step.cases).join(', '), 300);
  throw new QanatError(
    'expression',
    `No case matches ${preview(value, 100)}, and there is no default. Cases: ${labels}.`,
  );
}

function labelsOf(value: Json): string[] {
  if (value === null) return ['None', 'null'];
  if (typeof value === 'boolean') return value ? ['True', 'true'] : ['False', 'false'];
  if (typeof value !== 'object') return [String(value)];
  throw new QanatError('expression', `\`on\` must give text, a number, a boolean or null, not ${typeName(value)}.`);
}
