import { QanatError } from '../../common/errors.ts';
import { clip } from '../../common/text.ts';
import type { FailStep } from '../../dsl/plan.ts';
import type { Scope } from '../engine/engine.ts';
import { render } from '../engine/scope.ts';

/** A failure's message travels inside a Temporal event, where storage cannot take it. */
const MAX_MESSAGE_CHARS = 20_000;

export function runFail(step: FailStep, scope: Scope): never {
  throw new QanatError('rejected', clip(render(step.message, scope), MAX_MESSAGE_CHARS));
}
