/**
 * Work that the workers of another task queue do: a user's workflow or activity, or a `call` with a `queue`.
 *
 * The run's own workflow starts that work, between two effects. The first applies the rules of a retry, and records
 * that the work is about to start. Its outcome is a fault, which is what a retry finds if the run never hears of the
 * end. The second records the end, and replaces the first.
 */
import type { Fault } from '../common/errors.ts';
import type { Json, JsonMap } from '../common/json.ts';
import type { Spend } from './result.ts';

export type ExternalWork = {
  type: 'external';
  /** Of the workflow type, the activity or the pipeline. */
  name: string;
  queue: string;
} & (
  | { kind: 'workflow' | 'activity'; args: Json[]; idempotent?: true }
  /** With `isLoopPipe`, a loop has handed `pipe` on, and a retry does not count it as input. */
  | { kind: 'pipeline'; input: JsonMap; pipe: Json; isLoopPipe?: true }
);

/** What the first effect gives, as `start` in its fault. */
export type ExternalStart = NonNullable<Fault['start']>;

export interface ExternalEnd {
  result?: Json;
  fault?: Fault;
  spend?: Spend;
}

/** What the second effect adds to the work. `replaces` is the id of the first outcome. */
export type RecordedEnd = ExternalEnd & { replaces: string; idempotencyKey: string };

/** The metadata key that tells Qanat's codec to leave a payload as plain JSON. The codec removes it. */
export const PLAIN_PAYLOAD = 'plain';

/** What a result decodes to if it is neither JSON nor empty, as when its worker has a codec of its own. */
export type Undecoded = { $foreign: null; encoding: string };
