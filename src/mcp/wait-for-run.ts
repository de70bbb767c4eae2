import { setTimeout as sleep } from 'node:timers/promises';
import type { RunProgress } from '../client/inspect/progress.ts';
import type { Run } from '../client/run.ts';
import { shellWord } from '../common/text.ts';
import type { Question } from '../protocol/messages.ts';
import type { ClosedRun } from '../protocol/result.ts';
import type { Call, ToolReply } from './tool.ts';

/** A run that ends within this time is never queried. */
const POLL_MS = 250;
const SLOWEST_POLL_MS = 1_000;
/** Clients give up on a call that stays silent. */
const HEARTBEAT_MS = 5_000;

/** The questions of a run that waits. Without a worker they are clipped, and no answer would be taken. */
export interface Waiting {
  status: 'waiting';
  questions: Question[];
  hasWorker: boolean;
}

/** Gives what `work` gives, or nothing once `signal` has aborted. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    work.then(resolve, reject);
    if (signal.aborted) resolve(undefined);
    signal.addEventListener('abort', () => resolve(undefined), { once: true });
  });
}

/** Waits until the run has closed or asks a question. Gives nothing if the call's time is up first, or its client has left. */
export async function waitForRun(run: Run, call: Call): Promise<ClosedRun | Waiting | undefined> {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, call.signal]);
  if (call.report) void reportProgress(run, call, signal);
  try {
    return await unlessAborted(Promise.race([run.result(), question(run, signal)]), signal);
  } finally {
    over.abort();
  }
}

/** The reply for a run that waits. `resume` continues the call if the person answers through the client. */
export function waitingReply(
  run: Run,
  { questions, hasWorker }: Waiting,
  resume: (call: Call) => Promise<ToolReply>,
): ToolReply {
  const notice = `Only a person can answer, with \`qanat answer ${shellWord(run.id)}\`. The run then goes on.`;
  const [question] = questions;
  const asks = hasWorker && question ? { run, question, resume } : undefined;
  return { status: 'waiting', data: { run_id: run.id, questions, notice }, asks };
}

/** The server knows of a question without asking a worker, so looking for one does not slow the run. */
async function question(run: Run, signal: AbortSignal): Promise<Waiting> {
  for (let pause = POLL_MS; ; pause = Math.min(2 * pause, SLOWEST_POLL_MS)) {
    await sleep(pause, undefined, { signal });
    // `run.result()` keeps waiting through an outage, and so does this.
    const summary = await run.summary().catch(() => undefined);
    if (summary?.status !== 'waiting') continue;
    const progress = await run.progress().catch(() => undefined);
    const { questions = [] } = progress ?? summary;
    if (questions.length > 0) return { status: 'waiting', questions, hasWorker: progress !== undefined };
  }
}

/** Tells the client that the call is alive, until `signal` aborts. */
export function sendHeartbeats(run: Run, { report }: Call, signal: AbortSignal): void {
  if (!report || signal.aborted) return;
  const heartbeat = setInterval(() => report(`Run ${run.id} is still open`), HEARTBEAT_MS);
  signal.addEventListener('abort', () => clearInterval(heartbeat));
}

async function reportProgress(run: Run, call: Call, signal: AbortSignal): Promise<void> {
  sendHeartbeats(run, call, signal);
  const said = new Map<string, string>();
  try {
    for await (const progress of run.follow({ intervalMs: POLL_MS, delayMs: POLL_MS, signal }))
      for (const [step, line] of linesOf(progress)) {
        if (said.get(step) !== line && !signal.aborted) call.report?.(line);
        said.set(step, line);
      }
  } catch {
    // The call goes on without progress reports.
  }
}

function linesOf({ steps }: RunProgress): [step: string, line: string][] {
  return steps.map(({ step, kind, label, state, items }) => [
    step,
    `${[step, kind, label].filter(Boolean).join(' ')}: ${state}${items?.total ? `, ${items.done} of ${items.total}` : ''}`,
  ]);
}
