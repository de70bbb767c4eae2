import type { Json } from '../../common/json.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { sizeOf } from '../../common/size.ts';
import type { ClosedRun } from '../../protocol/result.ts';

/** The result of a run that a `call` with a `queue` started. Its caller cannot read this project's storage, so it must stay small. */
export function forCaller(closed: ClosedRun): ClosedRun {
  if (closed.status === 'cancelled') return closed;
  const { run_id, usage: whole } = closed.data;
  const usage = whole && { ...whole, steps: [] };
  const data = { ...closed.data, usage, ...(closed.status === 'ok' && { named_stores: {} }) };
  if (sizeOf(data as unknown as Json) <= LIMITS.inlineValueBytes) return { ...closed, data } as ClosedRun;
  const message = `The result is over the limit of ${formatBytes(LIMITS.inlineValueBytes)} for a caller on another task queue.`;
  const error = closed.status === 'error' ? closed.data.error : { kind: 'limit' as const, message };
  return { status: 'error', data: { run_id, error, usage } };
}
