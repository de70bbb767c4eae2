import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Qanat } from '../../client/qanat.ts';
import type { Run } from '../../client/run.ts';
import { messageOf } from '../../common/errors.ts';
import { shellWord } from '../../common/text.ts';
import type { ClosedRun } from '../../protocol/result.ts';
import { dim, type Text, yellow } from '../../render/text.ts';
import { type CommandOutput, linksOf, resultText } from '../output/command-output.ts';
import { isTerminal, say } from '../output/streams.ts';
import { exitCodeOf, onSignal } from '../signals.ts';
import { ignoredVariablesText } from './ignored-variables.ts';
import type { Watcher } from './watcher.ts';

export const NO_WORKER_AFTER_MS = 10_000;
/** A run that ends within this time is never queried. */
const FIRST_QUERY_MS = 400;
/** How long a cancelled run gets to end after SIGTERM. Whoever sent it will soon send SIGKILL. */
const TERMINATE_MS = 5_000;

export interface WatchOptions {
  events?: boolean;
  logs?: boolean;
}

export function declareWatch(command: Command): Command {
  return command
    .option('--events', 'print the start and the end of each step on stderr, as JSON lines')
    .option('--logs', 'print what commands write and what agents do on stderr (the default when CI is set)')
    .option('--no-logs', 'do not print the logs');
}

const isCi = () => !['', '0', 'false'].includes((process.env.CI ?? '').toLowerCase());

/**
 * Shows a run until it closes, and gives its result. Ctrl-C cancels it. So does SIGTERM if this command launched it, as a
 * CI job does. Any other way of leaving only detaches.
 */
export async function followRun(
  qanat: Qanat,
  start: () => Promise<Run>,
  options: WatchOptions & { isLauncher?: boolean },
): Promise<CommandOutput> {
  const { events = false, logs = isCi(), isLauncher } = options;
  let watcher: Watcher | undefined;
  const notify = (text: Text) => (watcher ? watcher.notify(text) : say(text));
  await qanat.link.connected();
  const starting = start();
  let started: Run | undefined;
  let interrupts = 0;
  let leaveCancelled: (output: CommandOutput) => void;
  const terminated = new Promise<CommandOutput>((resolve) => {
    leaveCancelled = resolve;
  });
  onSignal((signal) => {
    if ((signal === 'SIGINT' || (signal === 'SIGTERM' && isLauncher)) && ++interrupts <= 2) {
      const now = interrupts === 2;
      const again = signal === 'SIGINT' ? ' Ctrl-C again ends them now.' : '';
      notify(yellow(now ? 'Ending the running steps.' : `Stopping after the running steps.${again}`));
      const cancel = async (run: Run) => {
        await run.cancel({ now });
        if (signal === 'SIGINT') return;
        await sleep(TERMINATE_MS, undefined, { ref: false });
        leaveCancelled({ status: 'cancelled', data: { run_id: run.id }, exit: exitCodeOf(signal) });
      };
      starting.then(cancel).catch((error) => notify(messageOf(error)));
      return undefined;
    }
    watcher?.close();
    if (started) notify(dim(`Detached. To watch it again: qanat attach ${shellWord(started.id)}`));
    return { status: 'running', data: { run_id: started?.id }, exit: exitCodeOf(signal) };
  });

  const run = await starting;
  started = run;
  if (!events)
    say(
      dim(
        `Run ${run.id}${linksOf(run)
          .map((link) => `  ${link}`)
          .join('')}`,
      ),
    );
  if (events || logs) watcher = await watcherFor(run, events);
  // The result must not be lost because something else about the run could not be read.
  const warn = (what: string) => (error: unknown) => notify(`The run's ${what} could not be read: ${messageOf(error)}`);
  const logging = logs && watcher && streamLogs(run, watcher).catch(warn('logs'));
  const noticing = isLauncher && ignoredVariablesText(qanat, run).then((text) => text && notify(text));

  let silence: NodeJS.Timeout | undefined;
  const expectWorker = () => {
    clearTimeout(silence);
    silence = setTimeout(() => noWorkerText(qanat, 'Still waiting.').then(notify, () => {}), NO_WORKER_AFTER_MS);
  };
  expectWorker();
  const leave = new AbortController();
  const watching = (async () => {
    const intervalMs = events || isTerminal(process.stderr) ? 250 : 1000;
    for await (const progress of run.follow({
      intervalMs,
      delayMs: events ? 0 : FIRST_QUERY_MS,
      signal: leave.signal,
    })) {
      watcher ??= await watcherFor(run, false);
      if (leave.signal.aborted) return;
      expectWorker();
      await watcher.show(progress);
    }
  })();

  try {
    const result = await Promise.race([
      run.result(),
      watching.then(() => run.result()),
      terminated.then((output) => ({ output })),
    ]);
    leave.abort();
    if ('output' in result) {
      notify(
        dim(`Its running steps will finish, and no other starts. To end them: qanat cancel ${shellWord(run.id)} --now`),
      );
      return result.output;
    }
    clearTimeout(silence);
    await Promise.all([logging, noticing]);
    await watcher?.finish().catch(warn('steps'));
    watcher?.close();
    if (!events) await sayEnding(result);
    const { output } = result.data;
    const after = (received: boolean) => qanat.handOver(run.id, received ? 'received' : 'lost');
    return { ...result, text: output !== undefined && resultText(output), after };
  } finally {
    clearTimeout(silence);
    watcher?.close();
  }
}

async function streamLogs(run: Run, watcher: Watcher): Promise<void> {
  for await (const line of run.logs({ follow: true })) await watcher.log(line);
}

export async function noWorkerText({ link }: Qanat, then: string): Promise<Text> {
  const { taskQueue, address, signingKey } = (await link.connected()).endpoint;
  const command = signingKey ? 'qanat up' : 'qanat worker';
  return yellow(`No worker answers on task queue "${taskQueue}" at ${address}. Start one with \`${command}\`. ${then}`);
}

async function watcherFor(run: Run, events: boolean): Promise<Watcher> {
  if (events) return new (await import('./events.ts')).EventWatcher(run);
  if (isTerminal(process.stderr)) return new (await import('./live.ts')).LiveWatcher(run);
  return new (await import('./plain.ts')).PlainWatcher(run);
}

async function sayEnding({ status, data }: ClosedRun): Promise<void> {
  const isPlain =
    !data.dropped?.length && !data.usage?.steps.length && data.reused === undefined && !('sample' in data);
  if (status !== 'cancelled' && isPlain && !data.failed_undos && !data.cached && !data.not_cached) return;
  const { endingText } = await import('../output/ending.ts');
  for (const line of endingText({ status, data } as ClosedRun)) if (line) say(line);
}
