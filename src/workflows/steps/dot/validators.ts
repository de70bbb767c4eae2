import { type Fault, isRecoverable } from '../../../common/errors.ts';
import type { Validator } from '../../../dsl/dot/plan.ts';
import type { Scope } from '../../engine/engine.ts';
import { asQanatError } from '../../engine/errors.ts';
import { subPath } from '../../engine/scope.ts';
import { runStep } from '../run-step.ts';

/** Runs validators on a text, and gives the failure of the first required one that fails. */
export async function firstFailedValidator(
  validators: Validator[] | undefined,
  text: string,
  scope: Scope,
): Promise<Fault | undefined> {
  for (const { id, required, check } of validators ?? []) {
    // They are the operator's own, whoever wrote the graph.
    const own = {
      ...scope,
      path: subPath(scope, `validators.${id}`),
      pipe: text,
      untrusted: undefined,
      runDirOnly: undefined,
    };
    try {
      await runStep(check, own);
    } catch (error) {
      const { fault } = asQanatError(error);
      if (!isRecoverable(fault.kind)) throw error;
      if (required) return { ...fault, kind: 'rejected', message: `${id}: ${fault.message}` };
    }
  }
  return undefined;
}
