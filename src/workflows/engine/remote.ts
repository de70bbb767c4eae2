/** Effects as normal activities, on the task queue of their workspace. */
import { ActivityFailure, type ActivityOptions, TimeoutFailure, workflowInfo } from '@temporalio/workflow';
import type { Json } from '../../common/json.ts';
import { sizeOf } from '../../common/size.ts';
import { clip } from '../../common/text.ts';
import { HEARTBEAT_TIMEOUT_MS, type RemoteCall, type RestOfLoop, workspaceQueue } from '../../protocol/activities.ts';
import type { EffectCall, Outcome, RunContext } from '../../protocol/effects.ts';
import { pack } from '../../protocol/pack.ts';
import type { BranchState } from './branch.ts';
import { type Commands, RETRY_FOR_EVER, UNCOUNTED } from './commands.ts';
import type { RunConfig, Scope } from './engine.ts';
import { requireSigned } from './errors.ts';

export interface EffectRequest {
  call: EffectCall;
  config: RunConfig;
  branch: Pick<BranchState, 'workspace'>;
  /** For the Web UI. */
  summary: string;
  /** As in `Scope`. */
  recordFirst?: boolean;
  /** The loop that it is the next effect of, if a worker may still run ahead in that. */
  loop?(): RestOfLoop | undefined;
}

/** A portable run loses little by moving to another workspace, so it waits less for its own. */
const PORTABLE_TIMEOUT_MS = 10_000;
/** One timeout may only mean that the server was down. After a second, with other workers up, the workspace is gone. */
const MAX_TIMEOUTS = 2;

/** On an external server, the heartbeat timeout is this share of the time that a run waits for its workspace. */
const HEARTBEAT_SHARE = 1 / 3;

const UNTIL_DONE = {
  heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
  startToCloseTimeout: '3650 days',
  retry: RETRY_FOR_EVER,
} satisfies ActivityOptions;

const queueOf = (workspace: string) => workspaceQueue(workflowInfo().taskQueue, workspace);

export class RemoteEffects {
  /** By workspace: the keys that its next `kill` activity will carry. */
  private readonly toKill = new Map<string, string[]>();

  constructor(private readonly commands: Commands) {}

  async perform({ call, config, branch, summary }: EffectRequest): Promise<Outcome> {
    const { commands } = this;
    const { context: run, portable } = config;
    const patienceMs = Math.min(config.workspaceTimeoutMs, portable ? PORTABLE_TIMEOUT_MS : Infinity);
    // A portable effect is never begun by a local activity, so its history tells whether any worker has seen it.
    let maybeBegun = !portable;
    let after: RemoteCall['after'];
    let logFrom: RemoteCall['logFrom'];

    for (let timeouts = 0; ; ) {
      branch.workspace ??= await commands.checkpoint(run);
      const { workspace } = branch;
      const options = {
        ...UNTIL_DONE,
        heartbeatTimeout: Math.max(HEARTBEAT_TIMEOUT_MS, run.isExternal ? patienceMs * HEARTBEAT_SHARE : 0),
        taskQueue: after?.fate === 'lost' ? workflowInfo().taskQueue : queueOf(workspace),
        scheduleToStartTimeout: patienceMs / MAX_TIMEOUTS,
        retry: maybeBegun ? RETRY_FOR_EVER : { maximumAttempts: 1 },
        summary: clip(summary, 120),
      };
      await commands.reserve(sizeOf(call as unknown as Json), run);
      try {
        const { step } = commands.activity(options, UNCOUNTED);
        const result = requireSigned(await step(...pack({ run, call, after, logFrom })));
        if (result.key !== call.key) throw new Error(`The history has ${result.key} where this run has ${call.key}.`);
        commands.countResult(0, 'next' in result ? sizeOf(result as unknown as Json) : 0);
        if (!('next' in result)) return result;
        [logFrom, maybeBegun] = [result.next, true];
        continue;
      } catch (error) {
        if (!(error instanceof ActivityFailure)) throw error;
        if (!wasNeverTaken(error)) {
          maybeBegun = true;
          continue;
        }
      }

      timeouts = (await commands.endTask()) === workspace ? 0 : timeouts + 1;
      if (timeouts < MAX_TIMEOUTS) continue;
      if (maybeBegun) after = { workspace, fate: portable ? 'moved' : 'lost' };
      if (portable) branch.workspace = undefined;
      [timeouts, logFrom] = [0, undefined];
    }
  }

  /** Asks a workspace to kill an effect. The effect's own activity reports how it ended. */
  async kill(run: RunContext, workspace: string, key: string): Promise<void> {
    if (this.toKill.get(workspace)?.push(key)) return;
    const keys = [key];
    this.toKill.set(workspace, keys);
    // All the effects that the same stop reaches share one activity.
    await this.commands.until(() => true);
    this.toKill.delete(workspace);
    const { kill } = this.commands.activity({
      taskQueue: queueOf(workspace),
      startToCloseTimeout: HEARTBEAT_TIMEOUT_MS,
      retry: RETRY_FOR_EVER,
      summary: 'End the steps in flight',
    });
    await kill({ run, keys });
  }

  /** If the workspace is gone, the commands stay in doubt. */
  async awaitOrphanedCommands({ config, branch, path, stop }: Scope): Promise<void> {
    if (config.portable || branch.workspace === undefined) return;
    const options = {
      ...UNTIL_DONE,
      taskQueue: queueOf(branch.workspace),
      scheduleToStartTimeout: PORTABLE_TIMEOUT_MS,
      summary: 'Wait for commands still in flight',
    };
    const wait = (now: boolean) =>
      this.commands
        .activity(options, UNCOUNTED)
        .strays({ run: config.context, within: path || undefined, now })
        .catch((error) => {
          if (!(error instanceof ActivityFailure)) throw error;
        });
    await wait(stop.now).finally(stop.listen((now) => void wait(now)));
  }
}

function wasNeverTaken({ cause }: ActivityFailure): boolean {
  return cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START';
}
