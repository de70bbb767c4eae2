/** What `run` and `retry` share: start a run, then wait for it or leave it. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Qanat, StartOptions } from '../../client/qanat.ts';
import type { Run } from '../../client/run.ts';
import { checkRunId } from '../../client/start.ts';
import { shellWord } from '../../common/text.ts';
import { dim } from '../../render/text.ts';
import type { CommandOutput } from '../output/command-output.ts';
import { linksOf } from '../output/command-output.ts';
import { say } from '../output/streams.ts';
import { exitCodeOf, onSignal } from '../signals.ts';
import { followRun, NO_WORKER_AFTER_MS, noWorkerText, type WatchOptions } from '../watch/follow-run.ts';
import { ignoredVariablesText } from '../watch/ignored-variables.ts';
import { noticeSandbox } from './sandbox-notice.ts';

export interface LaunchOptions extends WatchOptions {
  id?: string;
  detach?: boolean;
  onSettle?: string;
}

type Start = (options: StartOptions & { on_settle?: string }) => Promise<Run>;

/** How long a worker that polls the queue may take to admit a run: it may have MCP servers to start. */
const ADMISSION_MS = 30_000;
const POLLER_CHECK_MS = 1_500;

export function declareLaunch(command: Command): Command {
  return command
    .option('--id <id>', "the run's id; the same id twice is the same run", checkRunId)
    .option('-d, --detach', 'print the id and return once the run is admitted')
    .option(
      '--on-settle <where>',
      'deliver (to the inbox; the default with --detach), deliver_failure, drop, or a pipeline to start',
    );
}

export async function launch(qanat: Qanat, options: LaunchOptions, start: Start): Promise<CommandOutput> {
  const { id, detach, onSettle } = options;
  // If this check fails, the run reports the cause.
  if (!options.events) await noticeSandbox(qanat).catch(() => {});
  const begin = async (on_settle: string | undefined) => {
    const run = await start({ id, on_settle, attached: on_settle === undefined });
    if (!run.isNew && !options.events) say(dim(`Run ${run.id} was started before, and is not started again.`));
    return run;
  };
  if (!detach) return followRun(qanat, () => begin(onSettle), { ...options, isLauncher: true });

  const run = await begin(onSettle ?? 'deliver');
  const started: CommandOutput = {
    status: 'started',
    data: { run_id: run.id, url: run.url, dashboard_url: run.dashboardUrl },
    text: `${run.id}\n`,
  };
  onSignal((signal) => ({ ...started, exit: exitCodeOf(signal) }));
  const admission = await Promise.race([run.admitted(), absentWorker(qanat)]);
  if (admission === 'no worker') say(await noWorkerText(qanat, 'The run starts when one does.'));
  // The refusal is handed over here, so the inbox need not hold it too.
  else if (admission)
    return { ...admission, after: async () => (onSettle === 'drop' ? undefined : qanat.acknowledge(run.id)) };
  const ignored = admission === undefined && (await ignoredVariablesText(qanat, run));
  if (ignored) say(ignored);
  say(dim([`Started. To watch it: qanat attach ${shellWord(run.id)}`, ...linksOf(run)].join('\n')));
  return started;
}

async function absentWorker({ link }: Qanat): Promise<'no worker'> {
  await sleep(POLLER_CHECK_MS);
  // The embedded worker has been started, and may only be slow.
  if ((await link.connected()).endpoint.signingKey) return sleep(ADMISSION_MS, 'no worker');
  const { hasPoller } = await import('../../client/inspect/runs.ts');
  return sleep((await link.call(hasPoller)) ? NO_WORKER_AFTER_MS - POLLER_CHECK_MS : 0, 'no worker');
}
