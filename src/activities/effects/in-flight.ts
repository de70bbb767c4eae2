import { activityInfo, heartbeat } from '@temporalio/activity';
import type { RemoteCall } from '../../protocol/activities.ts';
import type { Outcome, RunContext } from '../../protocol/effects.ts';
import type { LogPage, LogWindow } from '../../protocol/logs.ts';
import { RepeatedFailure } from '../failures.ts';
import { heartbeating } from '../invocation.ts';
import type { AgentLog } from '../logs/agent-log.ts';
import { type CommandLog, logAfter } from '../logs/command-log.ts';
import type { Workspace } from '../workspace.ts';
import { perform } from './perform.ts';

/** For this long an activity finds an outcome in memory, even if the disk was too full to save it. */
const KEEP_MS = 15_000;
/** Each page of a log adds an activity to the history, so there is at least this much time between two. */
const PAGE_MS = 900;
/**
 * Commands that run side by side could fill one history with their pages. So a workflow that has started this many
 * activities gets no more, and its commands' logs come with their outcomes. The SDK counts a workflow's activities in their ids.
 */
const MAX_ACTIVITIES_WITH_PAGES = 1500;

export interface InFlightEffect {
  ended: Promise<Outcome>;
  outcome?: Outcome;
  beganAt: number;
  /** It is a call of a model. */
  isCall?: boolean;
  /** While it runs. */
  log?: CommandLog;
  agentLog?: AgentLog;
  /** Tells the local activity that is waiting for it that it has ended. */
  wake?(): void;
}

/** The effects that this worker is performing. They belong to no activity, so they end and are saved whatever Temporal does. */
export class InFlightEffects {
  private readonly effects = new Map<string, InFlightEffect>();

  constructor(private readonly workspace: Workspace) {}

  /** The activity `step`. If it returns a page of the log, the effect goes on, and the next call finds it here. */
  async step(request: RemoteCall): Promise<Outcome | LogPage> {
    const { run, call, logFrom } = request;
    const { key, step, label } = call;
    const effect = this.begin(request);
    const began = Date.now();
    const usesPages = Number(activityInfo().activityId) < MAX_ACTIVITIES_WITH_PAGES;
    let returnPage: (page: LogPage) => void;
    const paged = new Promise<LogPage>((resolve) => {
      returnPage = resolve;
    });
    const beat = (): LogWindow | undefined => {
      const page = usesPages && Date.now() - began >= PAGE_MS && effect.log?.page(logFrom);
      if (page) returnPage({ key, step, label, ...page });
      const printed = effect.log?.window(logFrom, usesPages);
      const window = effect.agentLog ? { ...printed, ...effect.agentLog.window(printed?.last) } : printed;
      const retrying = RepeatedFailure.of(run);
      return (window ?? retrying) && { key, step, label, log: [], last: '', ...window, retrying };
    };

    // Each call is a new activity, which would show no last line until its first heartbeat.
    if (logFrom !== undefined) heartbeat(beat());

    const result = await heartbeating(Promise.race([effect.ended, paged]), beat);
    if ('next' in result) return result;
    this.forget(run, key);
    return result.log && logFrom ? { ...result, log: logAfter(result.log, logFrom) } : result;
  }

  find(run: RunContext, key: string): InFlightEffect | undefined {
    return this.effects.get(idOf(run, key));
  }

  /** For an effect whose outcome has gone to its workflow. */
  forget(run: RunContext, key: string): void {
    this.effects.delete(idOf(run, key));
  }

  /** Resolves when the effects that are in flight now have ended. */
  async drain(): Promise<void> {
    await Promise.allSettled([...this.effects.values()].map(({ ended }) => ended));
  }

  /** Gives the effect, also if it has begun already. */
  begin(request: RemoteCall): InFlightEffect {
    const id = idOf(request.run, request.call.key);
    const known = this.effects.get(id);
    if (known !== undefined) return known;
    const effect: InFlightEffect = {
      beganAt: Date.now(),
      isCall: request.call.effect.type === 'model',
      ended: perform(this.workspace, request, (log, agentLog) => {
        Object.assign(effect, { log, agentLog });
      }),
    };
    this.effects.set(id, effect);
    effect.ended.then(
      (outcome) => {
        effect.outcome = outcome;
        effect.log = undefined;
        effect.agentLog = undefined;
        effect.wake?.();
        setTimeout(forgetIfEnded, KEEP_MS, this.effects, id).unref();
      },
      // The normal activity that adopts it gets the error again, and reports it.
      () => this.effects.delete(id),
    );
    return effect;
  }
}

/** An effect's key is unique only in its run. */
function idOf({ journal }: RunContext, key: string): string {
  return `${journal} ${key}`;
}

function forgetIfEnded(effects: Map<string, InFlightEffect>, id: string): void {
  if (effects.get(id)?.outcome !== undefined) effects.delete(id);
}
