import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo, heartbeat } from '@temporalio/activity';
import type { Json } from '../../common/json.ts';
import { sizeOf } from '../../common/size.ts';
import type { LocalBatch, LocalReport, RemoteCall } from '../../protocol/activities.ts';
import type { EffectCall, Outcome, RunContext } from '../../protocol/effects.ts';
import type { LogPage, LogWindow } from '../../protocol/logs.ts';
import { RepeatedFailure } from '../failures.ts';
import { heartbeating } from '../invocation.ts';
import type { AgentLog } from '../logs/agent-log.ts';
import { type CommandLog, logAfter } from '../logs/command-log.ts';
import type { Workspace } from '../workspace.ts';
import { perform, takeHits } from './perform.ts';

/** When no effect of a batch ends for this long, normal activities adopt them all, and the workflow task can end. */
const HAND_OVER_MS = 100;
/** Effects that end within this of one another share a local activity, which costs more than a quick command. */
const LINGER_MS = 8;
/**
 * With this many model calls in a batch, an activity for each would cost more than the calls themselves. They stay in
 * the batch for this long, and so show their progress only if they take longer.
 */
const MANY_CALLS = { count: 16, stayMs: 3000, lingerMs: 40 };
const REPORT_BYTES = 256 * 1024;
/** For this long an activity finds an outcome in memory, even if the disk was too full to save it. */
const KEEP_MS = 15_000;
/** Each page of a log adds an activity to the history, so there is at least this much time between two. */
const PAGE_MS = 900;
/**
 * Commands that run side by side could fill one history with their pages. So a workflow that has started this many
 * activities gets no more, and its commands' logs come with their outcomes. The SDK counts a workflow's activities in their ids.
 */
const MAX_ACTIVITIES_WITH_PAGES = 1500;

interface InFlightEffect {
  ended: Promise<Outcome>;
  outcome?: Outcome;
  /** Of a model call: when it began. */
  calledAt?: number;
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
    this.effects.delete(idOf(run, key));
    return result.log && logFrom ? { ...result, log: logAfter(result.log, logFrom) } : result;
  }

  /** The local activity `steps`. */
  async batch({ run, workspace, begin, begun, taskLeftMs }: LocalBatch): Promise<LocalReport> {
    const started = Date.now();
    const keys = [...begun, ...begin.map(({ key }) => key)];
    if (workspace !== this.workspace.id) return { outcomes: [], handOver: keys };
    for (const call of begin) if (!call.onlyHit) this.begin({ run, call });
    const known = new Map(keys.map((key) => [key, this.effects.get(idOf(run, key))]));
    const lookUps = begin.filter(({ onlyHit }) => onlyHit);
    if (lookUps.length > 0) await this.lookUp(run, lookUps, known);
    const effects = [...known.values()].filter((effect) => effect !== undefined);

    const isMany = effects.filter(({ calledAt }) => calledAt !== undefined).length >= MANY_CALLS.count;
    const ended = () => effects.filter(({ outcome }) => outcome !== undefined).length;
    await until(effects, () => ended() > 0 || effects.length === 0, HAND_OVER_MS);
    if (ended() > 0) await until(effects, () => ended() === effects.length, isMany ? MANY_CALLS.lingerMs : LINGER_MS);

    const report: LocalReport = { outcomes: [] };
    const noneEnded = ended() === 0;
    const isSlow = ({ calledAt, outcome }: InFlightEffect) =>
      isMany && calledAt !== undefined ? !outcome && Date.now() - calledAt > MANY_CALLS.stayMs : noneEnded;
    let bytes = 0;
    for (const [key, effect] of known) {
      if (effect === undefined || isSlow(effect)) report.handOver = [...(report.handOver ?? []), key];
      else if (effect.outcome !== undefined && bytes < REPORT_BYTES) {
        bytes += sizeOf(effect.outcome as unknown as Json);
        report.outcomes.push(effect.outcome);
        this.effects.delete(idOf(run, key));
      }
    }
    if (lookUps.length > 0) handOverRest(report, lookUps);
    if (Date.now() - started >= taskLeftMs && (isMany || !noneEnded)) report.rest = true;
    return report;
  }

  /** Resolves when the effects that are in flight now have ended. */
  async drain(): Promise<void> {
    await Promise.allSettled([...this.effects.values()].map(({ ended }) => ended));
  }

  /** Adds the hits that are found in time to `known`, as effects that have ended. */
  private async lookUp(run: RunContext, calls: EffectCall[], known: Map<string, InFlightEffect | undefined>) {
    const hits: Outcome[] = [];
    // The effect itself reports whatever goes wrong here.
    const all = takeHits(this.workspace, run, calls).map((each) => each.then((hit) => hit && hits.push(hit)));
    await Promise.race([Promise.allSettled(all), sleep(HAND_OVER_MS, undefined, { ref: false })]);
    for (const outcome of hits) known.set(outcome.key, { ended: Promise.resolve(outcome), outcome });
  }

  private begin(request: RemoteCall): InFlightEffect {
    const id = idOf(request.run, request.call.key);
    const known = this.effects.get(id);
    if (known !== undefined) return known;
    const effect: InFlightEffect = {
      calledAt: request.call.effect.type === 'model' ? Date.now() : undefined,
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
        setTimeout(forget, KEEP_MS, this.effects, id).unref();
      },
      // The normal activity that adopts it gets the error again, and reports it.
      () => this.effects.delete(id),
    );
    return effect;
  }
}

/** A look-up ends with its batch, also if there was no room for its hit. */
function handOverRest(report: LocalReport, lookUps: EffectCall[]): void {
  const { outcomes, handOver = [] } = report;
  const reported = new Set([...outcomes.map(({ key }) => key), ...handOver]);
  report.handOver = [...handOver, ...lookUps.map(({ key }) => key).filter((key) => !reported.has(key))];
}

/** An effect's key is unique only in its run. */
function idOf({ journal }: RunContext, key: string): string {
  return `${journal} ${key}`;
}

function forget(effects: Map<string, InFlightEffect>, id: string): void {
  if (effects.get(id)?.outcome !== undefined) effects.delete(id);
}

/** Waits until `isMet` is true after one of the effects has ended, but no longer than `ms`. */
function until(effects: InFlightEffect[], isMet: () => boolean, ms: number): Promise<void> | undefined {
  if (isMet()) return undefined;
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    const wake = () => {
      if (!isMet()) return;
      clearTimeout(timer);
      resolve();
    };
    for (const effect of effects) effect.wake = wake;
  });
}
