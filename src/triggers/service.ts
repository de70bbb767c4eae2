import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import type { Workspace } from '../activities/workspace.ts';
import type { Endpoint } from '../client/connection/endpoint.ts';
import { openConnection } from '../client/connection/open.ts';
import { messageOf } from '../common/errors.ts';
import { checkTriggers } from '../project/config/check-triggers.ts';
import { CONFIG_FILE } from '../project/file-names.ts';
import type { Settings } from '../project/settings.ts';
import { latestSettings, type TriggerClient } from './fire.ts';
import { addressFor, Listener, type TriggerLog } from './listener.ts';
import { Schedules } from './schedules.ts';
import { Watcher } from './watch.ts';

const FOLLOW_MS = 500;
const RETRY_MS = 5_000;
/** During a deployment, a worker with an older qanat.yaml may have overwritten the schedules. */
const RECONCILE_MS = 60_000;
const CALL_TIMEOUT_MS = 30_000;

/** Serves the schedules, webhooks and watched files of qanat.yaml, and follows changes to the file. Any worker serves events. */
export class TriggerService {
  private readonly listener: Listener;
  private readonly schedules: Schedules;
  private readonly watcher: Watcher;
  private last?: { config: Settings['config']; done: Promise<void>; again: number };

  constructor(
    private readonly workspace: Pick<Workspace, 'id' | 'project' | 'settings'>,
    private readonly temporal: TriggerClient,
    private readonly log: TriggerLog,
  ) {
    this.listener = new Listener(temporal, () => latestSettings(workspace), log);
    this.schedules = new Schedules(temporal);
    this.watcher = new Watcher(workspace, temporal);
  }

  /** Starts the enabled triggers. Throws if the port cannot be opened, or if Temporal refuses a schedule. */
  async open(): Promise<void> {
    const { config } = await this.workspace.settings();
    if (config.triggers.some(({ enabled, timing }) => enabled && timing)) await this.reconcile();
    await this.listen();
  }

  /** Runs until the signal aborts. A problem is logged once, and does not stop the other triggers. */
  async serve(until: AbortSignal): Promise<void> {
    const follow = async (name: string, task: () => Promise<unknown>) => {
      let logged: string | undefined;
      do {
        const problem = await task().then(() => undefined, messageOf);
        if (problem && problem !== logged && !until.aborted) this.log.warn(`${name}: ${problem}`);
        logged = problem;
      } while (await sleep(FOLLOW_MS, true, { signal: until }).catch(() => false));
    };
    // None of these three is waited for, since Temporal may be unreachable.
    void follow('Schedules are not up to date', () => this.reconcile());
    const scan = async () => this.watcher.scan((await this.workspace.settings()).config.triggers, until);
    void follow('Files are not watched', scan);
    void follow('qanat.yaml has a mistake', this.checker());
    await follow('Webhooks are not served', () => this.listen());
    await this.listener.moveTo(undefined);
  }

  private async listen(): Promise<void> {
    await this.listener.moveTo(addressFor((await this.workspace.settings()).config));
  }

  private async reconcile(): Promise<void> {
    const { config } = await this.workspace.settings();
    // A folder with no qanat.yaml says nothing of the project's schedules, and an editor may remove it to save it.
    if (!existsSync(join(this.workspace.project.root, CONFIG_FILE))) return;
    if (config !== this.last?.config || Date.now() > this.last.again) {
      const enabled = config.triggers.filter((trigger) => trigger.enabled);
      const done = this.temporal.client.withDeadline(Date.now() + CALL_TIMEOUT_MS, () =>
        this.schedules.reconcile(enabled),
      );
      this.last = { config, done, again: Date.now() + RETRY_MS };
      await done;
      this.last.again += RECONCILE_MS;
    }
    await this.last.done;
  }

  /** Checks the triggers once for each version of the file. */
  private checker(): () => Promise<void> {
    let checked: Settings['config'] | undefined;
    return async () => {
      const { config } = await this.workspace.project.settings();
      if (config === checked) return;
      checked = config;
      await checkTriggers(this.workspace.project);
    };
  }
}

export interface TriggerOptions {
  /** Log a trigger that cannot work, instead of refusing to start. */
  lenient?: boolean;
  log?: TriggerLog;
}

/** Opens the project's schedules and webhooks, and gives the function that serves them until its signal aborts. */
export async function openTriggers(
  workspace: Workspace,
  endpoint: Endpoint,
  { lenient, log }: TriggerOptions & { log: TriggerLog },
): Promise<(until: AbortSignal) => Promise<void>> {
  // A worker's own connection retries past any deadline, and a webhook must fail quickly if Temporal is unreachable.
  const connection = endpoint.address ? await openConnection(endpoint) : undefined;
  const { namespace, dataConverter } = workspace.client.options;
  const client = connection ? new Client({ connection, namespace, dataConverter }) : workspace.client;
  const service = new TriggerService(workspace, { client, endpoint }, log);
  await service.open().catch(async (error) => {
    if (lenient) return;
    await connection?.close();
    throw error;
  });
  return (until) => service.serve(until).finally(() => connection?.close());
}
