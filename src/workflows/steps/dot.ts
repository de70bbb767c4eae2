import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { DotStep } from '../../dsl/dot/plan.ts';
import { keepReport } from '../dot/report.ts';
import { objection } from '../dot/validators.ts';
import { DotWalker } from '../dot/walker.ts';
import { traverse } from '../graph/traverse.ts';
import type { Scope } from '../scope.ts';

/** Its result is the text of the last node. If that did not pass, the step fails with the text in its fault. */
export async function runDot(step: DotStep, scope: Scope): Promise<Json> {
  const walker = new DotWalker(step, scope);
  keepReport(walker, scope);
  await traverse(step, walker, scope);

  const { name, status, text, fault } = walker.last;
  if (status !== 'pass') {
    const output = status === 'error' ? `Pipeline failed at node '${name}': ${text}` : text;
    throw QanatError.from({ kind: 'rejected', message: '', ...fault, outcome: { status, text: output } });
  }
  const refusal = await objection(step.validators, text, scope);
  if (refusal === undefined) return text;
  const message = `Pipeline validator rejected completion: ${refusal.message}`;
  throw QanatError.from({ ...refusal, message, outcome: { status: 'fail', text: `${message}\n\n${text}` } });
}
