/** Gives each effect its key, and adds its outcome to the step's record and branch. */

import type { Json } from '../../common/json.ts';
import { type Effect, type EffectCall, LARGE_STDIN, type Outcome } from '../../protocol/effects.ts';
import { upgradeOutcome } from '../../protocol/format-1.ts';
import { aside, digest, isReusing, noteOutcome } from './branch.ts';
import type { Commands } from './commands.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Decision, Scope } from './engine.ts';
import { errorOf } from './errors.ts';
import type { LoopOffers } from './loop-offers.ts';
import type { RemoteEffects } from './remote.ts';
import { checkAllowedInTest, checkValue } from './scope.ts';

const MAX_STDINS = 8;
/** These do not touch the project's files, so they are the same in a worktree. */
const ANYWHERE: Effect['type'][] = ['answer', 'decision', 'validation', 'external', 'conversation', 'link'];
/** They reach no other service. */
const UNPACED: Effect['type'][] = ['decision', 'validation', 'worktree', 'attachment', 'conversation', 'status_file'];

export class Effects {
  /** The digests of the large stdins that the run's journal holds, by their text. */
  private readonly stdins = new Map<string, string>();

  constructor(
    private readonly commands: Commands,
    private readonly dispatcher: Dispatcher,
    private readonly remote: RemoteEffects,
    private readonly offers: LoopOffers,
  ) {}

  async perform(effect: Effect, scope: Scope, part = ''): Promise<Outcome> {
    const { config, branch, path } = scope;
    const call = this.callFor(effect, scope, part);
    const summary = `${config.name}: ${path} ${effect.type === 'tool' ? effect.name : effect.type}`;
    if (scope.early?.hasSlot === false) {
      const hit = await this.dispatcher.lookUp({ call: { ...call, onlyHit: true }, config, branch, summary });
      if (hit !== undefined) {
        addOutcome(hit, scope);
        return hit;
      }
      await scope.early.awaitSlot();
      if (scope.record) scope.record.started = scope.engine.records.now();
    }
    const stopListening = scope.stop.listen((now) => {
      if (now && branch.workspace !== undefined) void this.remote.kill(config.context, branch.workspace, call.key);
    });
    const recordFirst = scope.recordFirst && effect.type !== 'decision';
    const loop = this.offers.takeLoop(effect);
    const stored = await this.dispatcher
      .dispatch({ call, config, branch, summary, recordFirst, loop })
      .finally(stopListening);
    const outcome = upgradeOutcome(stored);

    // The next effect of a portable run may go to another workspace.
    if (outcome.stdin !== undefined && effect.type === 'shell' && !config.portable) {
      if (this.stdins.size >= MAX_STDINS) this.stdins.clear();
      this.stdins.set(effect.stdin, outcome.stdin);
    }
    addOutcome(outcome, scope);
    if (outcome.fault?.kind === 'cancelled') throw errorOf(outcome);
    return outcome;
  }

  /** Throws if the effect must not begin. */
  callFor(effect: Effect, scope: Scope, part: string): EffectCall {
    const call = callOf(effect, scope, part);
    if (effect.type === 'shell' && effect.stdin.length >= LARGE_STDIN) {
      call.stdin = this.stdins.get(effect.stdin);
      if (call.stdin !== undefined) call.effect = { ...effect, stdin: '' };
    }
    return call;
  }

  /**
   * A decision is stored as an effect, so that a retry finds it as it finds any other. In a retry all that is reused
   * ends at once, so timing would decide differently, and that could repeat effects that followed from the decision.
   */
  async decide(decision: Decision, value: Json, scope: Scope): Promise<void> {
    // The value is part of the key, so the journal never returns a decision that a crash kept out of the history.
    const { id, fault } = await this.exchange(decision, value, scope, `decide ${digest(JSON.stringify(value))}`);
    if (fault !== undefined) scope.branch.passes.push(id);
    await this.commands.endTask();
  }

  async recall(decision: Decision, scope: Scope): Promise<Json | undefined> {
    if (!isReusing(scope.branch)) return undefined;
    const { reused, result } = await this.exchange(decision, undefined, scope, 'recall');
    return reused === undefined ? undefined : result;
  }

  private exchange(decision: Decision, value: Json | undefined, scope: Scope, part: string): Promise<Outcome> {
    const branch = aside(scope.branch, { reusing: value === undefined });
    return this.perform({ type: 'decision', ...decision, value }, { ...scope, branch, real: true }, part);
  }
}

export function callOf(effect: Effect, scope: Scope, part: string): EffectCall {
  scope.stop.check();
  checkAllowedInTest(scope);
  checkValue({ ...effect, stdin: undefined }, scope, "The step's input");
  const { lineage, since, passes, retry } = scope.branch;
  const call: EffectCall = {
    key: `${scope.path}#${scope.attempt}#${part}`,
    step: scope.path,
    effect,
    lineage,
    since,
  };
  if (scope.label !== undefined) call.label = scope.label;
  if (scope.again) call.since = undefined;
  if (scope.rounds !== undefined) call.rounds = scope.rounds;
  if (scope.afterFailure !== undefined) call.afterFailure = scope.afterFailure;
  for (const { name, epoch } of scope.locks ?? [])
    if (epoch !== undefined) call.epochs = { ...call.epochs, [name]: epoch };
  if (scope.undone) call.undone = scope.undone.filter((path) => `${scope.path}.`.startsWith(`${path}.`)).length;
  if (retry)
    call.retry = { ...retry, keep: scope.keep ? 'step' : scope.config.keep?.includes('all') ? 'stale' : undefined };
  if (isPaced(scope, effect.type)) call.pace = { ...scope.pace };
  if (scope.cache && isCacheable(effect)) call.cache = scope.cache;
  if (scope.worktree && !ANYWHERE.includes(effect.type)) call.worktree = scope.worktree;
  if (passes.length > 0) call.passes = [...passes];
  return call;
}

/** Under a `rate`, an attempt waits until it has performed its first effect. Bookkeeping is no such effect. */
function isPaced(scope: Scope, type: Effect['type']): scope is Scope & Required<Pick<Scope, 'pace'>> {
  return scope.pace !== undefined && scope.pace.use !== 'performed' && !UNPACED.includes(type);
}

export function addOutcome(outcome: Outcome, scope: Scope): void {
  if (isPaced(scope, outcome.type))
    scope.pace.use = outcome.reused === undefined && !outcome.cached ? 'performed' : 'free';
  noteOutcome(scope.branch, outcome, scope.config.context.chain?.generation);
  scope.engine.records.addOutcome(outcome, scope);
}

/** Of an agent's effects, only the calls of its model are. */
function isCacheable(effect: Effect): boolean {
  return effect.type === 'tool' ? !effect.grant : effect.type === 'shell' || effect.type === 'model';
}
