import { type Fault, isRecoverable } from '../../common/errors.ts';
import type { Validator } from '../../dsl/dot/plan.ts';
import { expected } from '../failure.ts';
import { runStep } from '../run-step.ts';
import { type Scope, subPath } from '../scope.ts';

/** Runs validators on a text, and gives the failure of the first required one that objects. */
export async function objection(
  validators: Validator[] | undefined,
  text: string,
  scope: Scope,
): Promise<Fault | undefined> {
  for (const { id, required, check } of validators ?? []) {
    // They are the operator's own, whoever wrote the graph.
    const own = { ...scope, path: subPath(scope, `validators.${id}`), pipe: text, untrusted: undefined };
    try {
      await runStep(check, own);
    } catch (error) {
      const { fault } = expected(error);
      if (!isRecoverable(fault.kind)) throw error;
      if (required) return { ...fault, kind: 'rejected', message: `${id}: ${fault.message}` };
    }
  }
  return undefined;
}
