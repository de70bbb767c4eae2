import { setTimeout as sleep } from 'node:timers/promises';
import type { RunProgress } from '../client/inspect/progress.ts';
import type { Run } from '../client/run.ts';
import { messageOf } from '../common/errors.ts';
import type { ToolReply } from './reply.ts';
import type { Call } from './tool.ts';

/** A run that ends within this time is never queried. */
const POLL_MS = 250;
const SLOWEST_POLL_MS = 1_000;
/** Clients give up on a call that stays silent. */
const HEARTBEAT_MS = 5_000;

/**
 * Waits until the run has closed or asks a question, or until the client stops waiting. A cancelled call cancels the
 * run; a client that is gone only leaves it.
 */
export async function waitForRun(run: Run, call: Call): Promise<ToolReply> {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, call.signal]);
  const left = new Promise<never>((_, reject) => {
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener('abort', () => reject(signal.reason));
  });
  if (call.report) void reportProgress(run, call.report, signal);
  try {
    return await Promise.race([run.result(), question(run, signal), left]);
  } catch (error) {
    if (call.isCancelled()) await run.cancel().catch(() => {});
    // The run is under way, so no error may lead the caller to start another.
    const notice = `The wait was cut short: ${messageOf(error)} The run's result goes to pipeline_inbox.`;
    return { status: 'started', data: { run_id: run.id, notice } };
  } finally {
    over.abort();
  }
}

/** The server knows of a question without asking a worker, so looking for one does not slow the run. */
async function question(run: Run, signal: AbortSignal): Promise<ToolReply> {
  for (let pause = POLL_MS; ; pause = Math.min(2 * pause, SLOWEST_POLL_MS)) {
    await sleep(pause, undefined, { signal });
    // `run.result()` keeps waiting through an outage, and so does this.
    const { status, questions } = (await run.summary().catch(() => undefined)) ?? {};
    if (status !== 'waiting') continue;
    const notice =
      `Only a person can answer, with \`qanat answer ${run.id}\`. ` +
      'The run then goes on, and its result goes to pipeline_inbox.';
    return { status, data: { run_id: run.id, questions: (await run.progress())?.questions ?? questions, notice } };
  }
}

async function reportProgress(run: Run, report: (message: string) => void, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  report(`Run ${run.id} started`);
  const heartbeat = setInterval(() => report(`Run ${run.id} is still open`), HEARTBEAT_MS);
  signal.addEventListener('abort', () => clearInterval(heartbeat));
  const said = new Map<string, string>();
  try {
    for await (const progress of run.follow({ intervalMs: POLL_MS, delayMs: POLL_MS, signal }))
      for (const [step, line] of linesOf(progress)) {
        if (said.get(step) !== line && !signal.aborted) report(line);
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
