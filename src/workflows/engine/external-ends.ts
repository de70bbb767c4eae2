/** What crosses to another task queue, and how its results and failures become those of a step. */
import {
  ActivityFailure,
  ApplicationFailure,
  ChildWorkflowFailure,
  isCancellation,
  TemporalFailure,
  TerminatedFailure,
  TimeoutFailure,
} from '@temporalio/workflow';
import { type ErrorKind, isRecoverable } from '../../common/errors.ts';
import { isMap, type Json, mapText } from '../../common/json.ts';
import { STARS, unreadable } from '../../common/masks.ts';
import { clip, shellWord } from '../../common/text.ts';
import { type ExternalEnd, PLAIN_PAYLOAD, type Undecoded } from '../../protocol/external.ts';
import { addSpend, NO_SPEND, type RunFailure, type RunResult } from '../../protocol/result.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import type { Scope } from './engine.ts';

const MESSAGE_CHARS = 4000;

/** With `isUnfinished` the end is not recorded, so a retry finds only that the work was started. */
export type End = ExternalEnd & { isUnfinished?: boolean };

export interface Settled {
  how: 'ok' | 'failed' | 'cancelled' | 'terminated';
  result?: Json;
  error?: TemporalFailure;
}

export const failed = (kind: ErrorKind, message: string): End => ({ fault: { kind, message } });

/** The payload converter knows a value of a class with this name as a finished payload. */
class RawValue {
  constructor(readonly payload: object) {}
}

/** An argument that is neither signed, encrypted nor moved to storage. */
export function plainJson(value: Json): RawValue {
  const bytes = (text: string) => new TextEncoder().encode(text);
  const metadata = { encoding: bytes('json/plain'), [PLAIN_PAYLOAD]: bytes('true') };
  return new RawValue({ metadata, data: bytes(JSON.stringify(value)) });
}

export async function settle(work: Promise<unknown>): Promise<Settled> {
  try {
    return { how: 'ok', result: (await work) as Json };
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    const isEnded = error.cause instanceof TerminatedFailure || error.cause instanceof TimeoutFailure;
    return { how: isCancellation(error) ? 'cancelled' : isEnded ? 'terminated' : 'failed', error };
  }
}

/** Other workers do not sign what they return. */
const unwrapped = (value: unknown) => (isUnsigned(value) ? value.$foreign : ((value ?? null) as Json));

export function ownCodeEnd({ how, result, error }: Settled, subject: string): End {
  if (how === 'cancelled') return failed('tool', `${subject} was cancelled.`);
  if (error) return failed('tool', `${subject} failed: ${reasonOf(error)}`);
  if (!isUnsigned(result) || !('encoding' in result)) return { result: unwrapped(result) };
  // The work is done, so only a step that uses its result may fail.
  return { result: unreadable(`A result came as ${clip((result as Undecoded).encoding, 60)}, and not as plain JSON.`) };
}

/** The messages of the user's own errors, without those that Temporal wraps them in. */
function reasonOf(error: Error): string {
  const reasons: string[] = [];
  for (let next: unknown = error; next instanceof Error; next = next.cause) {
    if (next instanceof ActivityFailure || next instanceof ChildWorkflowFailure) continue;
    const type = next instanceof ApplicationFailure && next.type !== 'Error' && next.type;
    reasons.push(type ? `${next.message} (${type})` : next.message);
  }
  return clip(reasons.join(': ') || error.message, MESSAGE_CHARS);
}

/** A callee that has work left stays unfinished, so that a retry of its caller retries it by its own rules. */
export function calleeEnd({ how, result, error }: Settled, id: string, queue: string, scope: Scope): End {
  const callee = `The run ${id} on the task queue "${queue}"`;
  if (how === 'cancelled' && scope.stop.requested) return failed('cancelled', 'The run was cancelled.');
  const data = unwrapped(error?.cause instanceof ApplicationFailure ? error.cause.details?.[0] : result);
  if (!isMap(data)) return failed('rejected', `${callee} was ended from outside: ${error && reasonOf(error)}`);

  const { output = null, error: fault, usage, masked, dropped = [] } = data as unknown as RunResult & RunFailure;
  const spend = usage && usage.input_tokens + usage.output_tokens > 0 ? addSpend(NO_SPEND, usage) : undefined;
  if (fault) {
    const { kind, message, step, file, line, code, stdout, stderr } = fault;
    const place = step === undefined ? '' : ` at ${step} (${file}:${line})`;
    const needsHelp = kind === 'stale' || kind === 'in_doubt';
    const advice = `\nRun that with QANAT_TASK_QUEUE=${shellWord(queue)}, and then retry this run.`;
    const text = `${callee} failed${place}: ${message}${needsHelp ? advice : ''}`;
    return { fault: { kind, message: text, code, stdout, stderr }, spend, isUnfinished: !isRecoverable(kind) };
  }
  for (const each of dropped) scope.branch.dropped.push({ ...each, step: `${scope.path}.${each.step}` });
  const hidden = unreadable(`The output of the run ${clip(id, 200)} holds the secret ${masked?.[0]}.`);
  const whole = masked ? mapText(output, (text) => (text.includes(STARS) ? hidden : text)) : output;
  return { result: whole, spend, isUnfinished: dropped.length > 0 };
}
