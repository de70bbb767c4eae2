import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { shellWord } from '../../common/text.ts';
import type { WaitStep } from '../../dsl/plan.ts';
import type { Scope } from '../engine/engine.ts';
import { checkAllowedInTest, resolveKey } from '../engine/scope.ts';

export async function runWait(step: WaitStep, scope: Scope): Promise<Json> {
  const { engine, record } = scope;
  const event = resolveKey(step.event, scope, '`event`');
  const key = step.key && resolveKey(step.key, scope, '`key`');
  checkAllowedInTest(scope);

  const decision = { topic: `event:${JSON.stringify([event, key])}` };
  const earlier = await engine.recall(decision, scope);
  if (earlier !== undefined) {
    if (record) record.reused = true;
    return earlier;
  }
  const payload = await engine.awaitEvent({ event, key }, scope, step.timeoutMs);
  scope.stop.check();
  if (payload === undefined) {
    const command = `qanat emit ${shellWord(event)}${key === undefined ? '' : ` --key ${shellWord(key)}`}`;
    const message = `No event came within ${(step.timeoutMs as number) / 1000} s. The step waited for \`${command}\`.`;
    throw new QanatError('timeout', message);
  }
  await engine.decide(decision, payload, scope);
  return payload;
}
