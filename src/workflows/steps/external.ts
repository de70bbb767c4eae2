/** The steps that the workers of another task queue run: `workflow`, `activity`, and `call` with a `queue`. */
import { QanatError } from '../../common/errors.ts';
import type { Json, JsonMap } from '../../common/json.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { maskedNames, unreadable } from '../../common/masks.ts';
import { sizeOf } from '../../common/size.ts';
import { preview } from '../../common/text.ts';
import { typeName } from '../../dsl/expression/values.ts';
import type { ActivityStep, Argument, RemoteCallStep, WorkflowStep } from '../../dsl/plan.ts';
import type { Effect } from '../../protocol/effects.ts';
import type { Scope } from '../engine/engine.ts';
import { resultOf } from '../engine/errors.ts';
import { evaluate, resolve } from '../engine/scope.ts';
import { runEffectStep } from './attempts.ts';

/** A callee's input and pipe travel in one payload. */
const MAX_PIPE_BYTES = LIMITS.inlineValueBytes / 4;

export function runOwnCode(step: WorkflowStep | ActivityStep, scope: Scope): Promise<Json> {
  const { kind, name, schema, idempotent, timeoutMs } = step;
  const args = Array.isArray(step.args) ? step.args.map((each) => resolve(each, scope)) : resolve(step.args, scope);
  if (!Array.isArray(args)) throw new QanatError('expression', `\`args\` must be a list, not ${typeName(args)}.`);
  checkFits(args, '`args`');
  const effect: Effect = { type: 'external', kind, name, queue: queueOf(step.queue, scope), args, schema, idempotent };
  return runEffectStep(step, scope, (attempt) => attempt.engine.external(effect, attempt, timeoutMs).then(resultOf));
}

export function runRemoteCall(step: RemoteCallStep, scope: Scope): Promise<Json> {
  const passed = Object.entries(step.pass).map(([name, expression]) => [name, evaluate(expression, scope)]);
  const input: JsonMap = Object.fromEntries(passed);
  checkFits(input, '`pass`');
  const effect: Effect = {
    type: 'external',
    kind: 'pipeline',
    name: step.pipeline,
    queue: queueOf(step.queue, scope),
    input,
    pipe: pipeForCallee(scope.pipe),
    afterWrite: step.afterWrite ?? scope.afterWrite,
    ...(scope.loopPipe === scope.pipe && { isLoopPipe: true }),
  };
  return scope.engine.external(effect, scope).then(resultOf);
}

function queueOf(argument: Argument, scope: Scope): string {
  const queue = resolve(argument, scope);
  if (typeof queue === 'string' && queue.trim() !== '' && queue.length <= LIMITS.queueNameCharacters) return queue;
  throw new QanatError('expression', `\`queue\` must be the name of a task queue, not ${preview(queue, 60)}.`);
}

/** The other workers cannot read this project's storage. */
function checkFits(value: Json, what: string): void {
  if (sizeOf(value) <= LIMITS.inlineValueBytes) return;
  const limit = `the limit of ${formatBytes(LIMITS.inlineValueBytes)} for another task queue`;
  throw new QanatError('limit', `${what} is larger than ${limit}. Put the data where both sides can read it.`);
}

/** Every callee gets `pipe`, and most do not use it. So a `pipe` that it cannot have fails only one that does. */
function pipeForCallee(pipe: Json): Json {
  const refusal = "The caller's pipe was not sent to this task queue";
  if (sizeOf(pipe) > MAX_PIPE_BYTES) return unreadable(`${refusal}: it is over ${formatBytes(MAX_PIPE_BYTES)}.`);
  const [secret] = maskedNames(pipe);
  return secret === undefined ? pipe : unreadable(`${refusal}: it holds the secret ${secret}.`);
}
