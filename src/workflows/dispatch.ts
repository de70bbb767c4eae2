/**
 * Gets effects to a worker by the cheapest way. The journal makes asking twice harmless, so an effect begins in a local
 * activity, which costs no round trip to the server; a normal activity adopts one that takes long.
 *
 * One local activity at a time carries all the effects of this workflow. That batches their syncs and markers, and it
 * leaves a replay only one order in which to see them end.
 */
import { condition, proxyLocalActivities, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import type { Json } from '../common/json.ts';
import { sizeOf } from '../common/size.ts';
import { clip } from '../common/text.ts';
import type { Activities, LocalReport } from '../protocol/activities.ts';
import type { Outcome } from '../protocol/effects.ts';
import { pack } from '../protocol/pack.ts';
import { trusted } from './failure.ts';
import { commit, isTaskSpent, record, send } from './history.ts';
import { performRemotely, type Request } from './remote.ts';

/** Cancels wait for the workflow task to end, and a task that keeps being lost makes Temporal back off for minutes. */
const TASK_MS = 400;
/** So do the results of normal activities. */
const BUSY_TASK_MS = 100;
const QUICK_MS = 50;
/** An input of this size would only be sent twice: handing it over takes longer than a local activity waits. */
const HEAVY_BYTES = 4 * 1024 * 1024;
const MAX_BATCH = 64;

interface Pending extends Request {
  settle(outcome: Outcome | Promise<Outcome>): void;
}

const waiting: Pending[] = [];
const begun = new Map<string, Pending>();
/** Steps, without their indexes, whose last effect took long. Their next goes straight to a normal activity. */
const slow = new Set<string>();
const clock = { historyLength: 0, began: 0 };
let pumping = false;
let remote = 0;

export function dispatch(request: Request): Promise<Outcome> {
  const isHeavy = sizeOf(request.call as unknown as Json) >= HEAVY_BYTES;
  if (request.charter.portable || isHeavy || slow.has(kindOf(request))) return adopt(request);
  return new Promise((settle) => {
    waiting.push({ ...request, settle });
    if (!pumping) pump().catch(abandon);
  });
}

async function adopt(request: Request): Promise<Outcome> {
  remote++;
  const outcome = await performRemotely(request).finally(() => remote--);
  record(0, sizeOf(outcome as unknown as Json));
  if (outcome.ms < QUICK_MS || outcome.reused !== undefined) slow.delete(kindOf(request));
  else slow.add(kindOf(request));
  return outcome;
}

async function pump(): Promise<void> {
  pumping = true;
  for (let rest = false; ; ) {
    // Resumes once every step that can go on has done so, and has asked for its next effect.
    await condition(() => true);
    if (waiting.length + begun.size === 0) break;
    if (rest || isTaskSpent()) await commit();
    rest = await exchange(waiting.splice(0, MAX_BATCH));
  }
  pumping = false;
}

/** One local activity. Tells whether the workflow task has been open for long enough. */
async function exchange(batch: Pending[]): Promise<boolean> {
  const keys = [...begun.keys()];
  for (const pending of batch) begun.set(pending.call.key, pending);
  const { charter, thread, summary } = batch[0] ?? (begun.values().next().value as Pending);
  const more = begun.size > 1 ? ` and ${begun.size - 1} more` : '';
  const activities = proxyLocalActivities<Activities>({
    startToCloseTimeout: '1 minute',
    retry: { maximumAttempts: 1 },
    summary: clip(summary, 110) + more,
  });
  const packed = pack({
    run: charter.context,
    workspace: thread.workspace as string,
    begin: batch.map(({ call }) => call),
    begun: keys,
    taskLeftMs: (remote > 0 ? BUSY_TASK_MS : TASK_MS) - taskAgeMs(),
  });
  const report = await activities.steps(...packed).then(trusted, (error): LocalReport => {
    if (!(error instanceof TemporalFailure)) throw error;
    return { outcomes: [], handOver: [...begun.keys()] };
  });

  const bytes = sizeOf(report as unknown as Json);
  record(Math.max(1, report.outcomes.length), bytes);
  send(bytes, charter.context);
  for (const outcome of report.outcomes) take(outcome.key).settle(outcome);
  for (const pending of (report.handOver ?? []).map(take)) pending.settle(adopt(pending));
  return report.rest === true;
}

function take(key: string): Pending {
  const pending = begun.get(key);
  if (pending === undefined) throw new Error(`The history has an outcome for ${key}, which this run did not ask for.`);
  begun.delete(key);
  return pending;
}

/** Fails every effect that waits on a pump which broke. */
function abandon(error: unknown): void {
  pumping = false;
  for (const pending of [...waiting.splice(0), ...begun.values()]) pending.settle(Promise.reject(error));
  begun.clear();
}

/** Wall-clock time, so it may only be sent to an activity. */
function taskAgeMs(): number {
  const { historyLength, unsafe } = workflowInfo();
  if (historyLength !== clock.historyLength) Object.assign(clock, { historyLength, began: unsafe.now() });
  return unsafe.now() - clock.began;
}

function kindOf({ call }: Request): string {
  return `${call.effect.type} ${call.step.replace(/do\[\d+\]/g, 'do')}`;
}
