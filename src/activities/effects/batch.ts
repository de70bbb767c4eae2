/** The local activity `steps`. It begins effects, waits a little for them, and says which a normal activity is to adopt. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from '../../common/json.ts';
import { lazily } from '../../common/memoise.ts';
import { sizeOf } from '../../common/size.ts';
import { type LocalBatch, type LocalReport, type RestOfLoop, STAY_MS } from '../../protocol/activities.ts';
import type { EffectCall, Outcome } from '../../protocol/effects.ts';
import type { Workspace } from '../workspace.ts';
import type { InFlightEffect, InFlightEffects } from './in-flight.ts';
import { takeHits, withoutLargeStdin } from './perform.ts';

/** How long a batch waits for effects that may not stay in it. */
const HAND_OVER_MS = 100;
/** Quick effects that end within this of one another share a local activity, which costs more than they do. */
const LINGER_MS = 8;
/**
 * With this many model calls in a batch, an activity for each would cost more than the calls themselves. They stay in
 * the batch for this long, and so show their progress only if they take longer.
 */
const MANY_CALLS = { count: 16, stayMs: 3000, lingerMs: 40 };
/** A batch that waits holds one of the worker's workflow tasks, so only this many may wait for long. */
const MAX_STAYING = 16;
const REPORT_BYTES = 256 * 1024;

const loadRunAhead = lazily(() => import('../../workflows/run-ahead.ts'));

export class Batches {
  private open = 0;

  constructor(
    private readonly workspace: Workspace,
    private readonly effects: InFlightEffects,
  ) {}

  async run(request: LocalBatch): Promise<LocalReport> {
    const { workspace, begin, begun } = request;
    if (workspace !== this.workspace.id) return { outcomes: [], handOver: [...begun, ...begin.map(({ key }) => key)] };
    const mayStay = request.mayStay === true && this.open < MAX_STAYING;
    this.open++;
    return new Batch(request, this.effects, mayStay).run(this.workspace).finally(() => this.open--);
  }
}

class Batch {
  private readonly report: LocalReport = { outcomes: [] };
  private readonly endOfTask: number;
  /** By key. Undefined for an effect that this worker does not have. */
  private readonly known = new Map<string, InFlightEffect | undefined>();
  private bytes = 0;
  private lastStdin?: { text: string; digest?: string };

  constructor(
    private readonly request: LocalBatch,
    private readonly effects: InFlightEffects,
    private readonly mayStay: boolean,
  ) {
    this.endOfTask = Date.now() + request.taskLeftMs;
  }

  async run(workspace: Workspace): Promise<LocalReport> {
    const { report, known } = this;
    const { run, begin, begun, loop, items } = this.request;
    for (const key of begun) known.set(key, this.effects.find(run, key));
    for (const call of begin) known.set(call.key, call.onlyHit ? undefined : this.effects.begin({ run, call }));
    const lookUps = begin.filter(({ onlyHit }) => onlyHit);
    if (lookUps.length > 0) await this.lookUp(workspace, lookUps);

    const effects = [...known.values()].filter((effect) => effect !== undefined);
    const isMany = effects.filter(({ isCall }) => isCall).length >= MANY_CALLS.count;
    const mayStay = this.mayStay && !effects.some(({ isCall }) => isCall);
    const ended = () => effects.filter(({ outcome }) => outcome !== undefined);
    const staysUntil = Math.max(...effects.map(({ beganAt }) => beganAt)) + STAY_MS;
    const waitMs = mayStay ? Math.min(this.endOfTask, staysUntil) - Date.now() : HAND_OVER_MS;
    await until(effects, () => ended().length > 0 || effects.length === 0, waitMs);
    if (items && ended().length > 0 && effects.length === known.size && (await this.fillSlots(items)))
      return this.close();
    const lingerMs = isMany ? MANY_CALLS.lingerMs : LINGER_MS;
    if (ended().some(({ isCall, outcome }) => isCall || (outcome?.ms ?? 0) < HAND_OVER_MS))
      await until(effects, () => ended().length === effects.length, lingerMs);

    const areAllSlow = ended().length === 0 && (!mayStay || Date.now() >= staysUntil - 1);
    const isSlow = ({ isCall, beganAt, outcome }: InFlightEffect) =>
      isMany && isCall ? !outcome && Date.now() - beganAt > MANY_CALLS.stayMs : areAllSlow;
    const handOver: string[] = [];
    for (const [key, effect] of known) {
      const isLookUp = lookUps.some((call) => call.key === key);
      if (effect?.outcome !== undefined && this.bytes < REPORT_BYTES) this.add(effect.outcome);
      // A look-up ends with its batch, also if there was no room for its hit.
      else if (effect === undefined || isLookUp || isSlow(effect)) handOver.push(key);
    }
    if (handOver.length > 0) report.handOver = handOver;
    if (loop && report.outcomes.length > 0 && this.hasRoom) await this.runLoop(loop);
    return handOver.length < known.size ? this.close() : report;
  }

  private close(): LocalReport {
    if (Date.now() >= this.endOfTask - 1) this.report.rest = true;
    return this.report;
  }

  private get hasRoom(): boolean {
    return Date.now() < this.endOfTask && this.bytes < REPORT_BYTES;
  }

  /** How long to wait for an effect that was begun ahead. */
  private get patienceMs(): number {
    return Math.min(this.endOfTask - Date.now(), this.mayStay ? Infinity : HAND_OVER_MS);
  }

  /**
   * Starts the next item whenever an effect succeeds. Tells whether it has reported any. A failure is left for the next
   * batch, so that the workflow has started all these items before it stops for that.
   */
  private async fillSlots(items: RestOfLoop): Promise<boolean> {
    const { report, known } = this;
    const calls = (await loadRunAhead()).effectsOfItems(items);
    const running = new Map(known as Map<string, InFlightEffect>);
    const ended = () => [...running.values()].flatMap(({ outcome }) => outcome ?? []);
    for (
      let outcomes = ended();
      outcomes[0] && this.hasRoom && !outcomes.some(({ fault }) => fault);
      outcomes = ended()
    ) {
      const { value: call } = await calls.next();
      if (call === undefined) break;
      this.add(outcomes[0]);
      running.delete(outcomes[0].key);
      running.set(call.key, this.beginAhead(call));
      if (outcomes.length === 1) await until([...running.values()], () => ended().length > 0, this.patienceMs);
    }
    if (report.outcomes.length > 0) report.begunAhead = [...running.keys()].filter((key) => !known.has(key));
    return report.outcomes.length > 0;
  }

  /** Goes on after the batch's one effect, with the effects that follow it in its loop. */
  private async runLoop(loop: RestOfLoop): Promise<void> {
    const { report } = this;
    let first = report.outcomes[0];
    await (await loadRunAhead()).runLoopAhead(loop, async (call) => {
      const given = first;
      first = undefined;
      if (given) return given.key === call.key ? given : undefined;
      if (!this.hasRoom) return undefined;
      const effect = this.beginAhead(call);
      await until([effect], () => effect.outcome !== undefined, this.patienceMs);
      if (effect.outcome === undefined) report.begunAhead = [call.key];
      else this.add(effect.outcome);
      return this.hasRoom ? effect.outcome : undefined;
    });
  }

  /** The items of a loop mostly have the same stdin, often the whole list, so it is hashed once. */
  private beginAhead(call: EffectCall): InFlightEffect {
    if (call.effect.type === 'shell') {
      const text = call.effect.stdin;
      if (this.lastStdin?.text !== text) this.lastStdin = { text, digest: withoutLargeStdin(call).stdin };
      call.stdin = this.lastStdin.digest;
    }
    return this.effects.begin({ run: this.request.run, call });
  }

  private add(outcome: Outcome): void {
    this.bytes += sizeOf(outcome as unknown as Json);
    this.report.outcomes.push(outcome);
    this.effects.forget(this.request.run, outcome.key);
  }

  /** The hits that are found in time count as effects that have ended. */
  private async lookUp(workspace: Workspace, calls: EffectCall[]): Promise<void> {
    const hits: Outcome[] = [];
    // The effect itself reports whatever goes wrong here.
    const all = takeHits(workspace, this.request.run, calls).map((each) => each.then((hit) => hit && hits.push(hit)));
    await Promise.race([Promise.allSettled(all), sleep(HAND_OVER_MS, undefined, { ref: false })]);
    for (const outcome of hits) this.known.set(outcome.key, { ended: Promise.resolve(outcome), outcome, beganAt: 0 });
  }
}

/** Waits until `isMet` is true after one of the effects has ended, but no longer than `ms`. */
function until(effects: InFlightEffect[], isMet: () => boolean, ms: number): Promise<void> | undefined {
  if (isMet()) return undefined;
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, Math.max(1, ms));
    const wake = () => {
      if (!isMet()) return;
      clearTimeout(timer);
      resolve();
    };
    for (const effect of effects) effect.wake = wake;
  });
}
