import type { Command } from 'commander';
import type { Qanat } from '../../client/qanat.ts';
import type { Run } from '../../client/run.ts';
import { messageOf } from '../../common/errors.ts';
import { shellWord } from '../../common/text.ts';
import type { ClosedRun } from '../../protocol/result.ts';
import { type Reply, resultText } from '../output/reply.ts';
import { isTerminal, say } from '../output/streams.ts';
import { dim, type Text, yellow } from '../output/text.ts';
import { exitCodeOf, onSignal } from '../signals.ts';
import type { Watcher } from './watcher.ts';

export const NO_WORKER_AFTER_MS = 10_000;
/** A run that ends within this time is never queried. */
const FIRST_LOOK_MS = 400;

export interface WatchOptions {
  events?: boolean;
}

export function declareWatch(command: Command): Command {
  return command.option('--events', 'print the start and the end of each step on stderr, as JSON lines');
}

/** Shows a run until it closes, and gives its result. Ctrl-C cancels it; any other way of leaving only detaches. */
export async function attend(qanat: Qanat, begin: () => Promise<Run>, { events }: WatchOptions): Promise<Reply> {
  let watcher: Watcher | undefined;
  const tell = (text: Text) => (watcher ? watcher.tell(text) : say(text));
  await qanat.link.connected();
  const begun = begin();
  let known: Run | undefined;
  let interrupts = 0;
  onSignal((signal) => {
    if (signal === 'SIGINT' && ++interrupts <= 2) {
      const now = interrupts === 2;
      tell(yellow(now ? 'Ending the running steps.' : 'Stopping after the running steps. Ctrl-C again ends them now.'));
      begun.then((run) => run.cancel({ now })).catch((error) => tell(messageOf(error)));
      return undefined;
    }
    watcher?.close();
    if (known) tell(dim(`Detached. To watch it again: qanat attach ${shellWord(known.id)}`));
    return { status: 'running', data: { run_id: known?.id }, exit: exitCodeOf(signal) };
  });

  const run = await begun;
  known = run;
  if (events) watcher = await watcherFor(qanat, run, true);
  else say(dim(`Run ${run.id}${run.url ? `  ${run.url}` : ''}`));

  let silence: NodeJS.Timeout | undefined;
  const expectWorker = () => {
    clearTimeout(silence);
    silence = setTimeout(() => noWorkerText(qanat, 'Still waiting.').then(tell, () => {}), NO_WORKER_AFTER_MS);
  };
  expectWorker();
  const leave = new AbortController();
  const watching = (async () => {
    const intervalMs = events || isTerminal(process.stderr) ? 250 : 1000;
    for await (const progress of run.follow({
      intervalMs,
      delayMs: events ? 0 : FIRST_LOOK_MS,
      signal: leave.signal,
    })) {
      watcher ??= await watcherFor(qanat, run, false);
      if (leave.signal.aborted) return;
      expectWorker();
      await watcher.show(progress);
    }
  })();

  try {
    const settled = await Promise.race([run.result(), watching.then(() => run.result())]);
    leave.abort();
    // The result must not be lost because its steps could not be read.
    await watcher?.finish().catch((error) => tell(`The run's steps could not be read: ${messageOf(error)}`));
    watcher?.close();
    if (!events) await sayEnding(settled);
    const { output } = settled.data;
    const after = (received: boolean) => qanat.handOver(run.id, received ? 'received' : 'lost');
    return { ...settled, text: output !== undefined && resultText(output), after };
  } finally {
    clearTimeout(silence);
    watcher?.close();
  }
}

export async function noWorkerText({ link }: Qanat, then: string): Promise<Text> {
  const { taskQueue, address, signingKey } = (await link.connected()).endpoint;
  const command = signingKey ? 'qanat up' : 'qanat worker';
  return yellow(`No worker answers on task queue "${taskQueue}" at ${address}. Start one with \`${command}\`. ${then}`);
}

async function watcherFor(qanat: Qanat, run: Run, events: boolean): Promise<Watcher> {
  if (events) return new (await import('./events.ts')).EventWatcher(run);
  if (isTerminal(process.stderr)) return new (await import('./live.ts')).LiveWatcher(run, qanat.project);
  return new (await import('./plain.ts')).PlainWatcher(run);
}

async function sayEnding({ status, data }: ClosedRun): Promise<void> {
  if (status !== 'cancelled' && !data.dropped?.length && !data.usage?.steps.length) return;
  const { endingText } = await import('../output/ending.ts');
  for (const line of endingText({ status, data } as ClosedRun)) if (line) say(line);
}
