/** What a turn costs, and its charges to the ledger of a run that has caps. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { LanguageModelV3Usage } from '@ai-sdk/provider';
import type { ModelEffect, Outcome } from '../../protocol/effects.ts';
import { addSpend, NO_SPEND, type Spend } from '../../protocol/result.ts';
import type { EffectContext } from '../effects/performer.ts';
import { charge, forgetSpawn, sendCost } from './budget-client.ts';
import { type ModelFacts, requirePrice, spendOf } from './prices.ts';
import { PROVIDERS } from './providers.ts';
import type { Model } from './resolve.ts';

/** OpenAI refuses a lower limit. */
const MIN_OUTPUT_TOKENS = 16;
/** Up to this cap the ledger can remember every spawn, so no second message is needed for each. */
const REMEMBERED_SPAWNS = 1_000;
const SETTLE_AGAIN_MS = 1_000;

interface Estimate {
  model: Model;
  facts: ModelFacts;
  /** No fewer than the request will have. */
  inputTokens: number;
  /** The configured limit, if there is one. */
  outputTokens?: number;
}

export interface Allowance {
  outputTokens?: number;
  /** The cost cap, not the configuration, decided `outputTokens`. */
  limitedByCap: boolean;
  /** What was set aside against the cost cap, if there is one. */
  usd?: number;
}

export const chargeKey = ({ effectId }: EffectContext) => effectId.slice(0, 22);

/** A turn may pay for several requests, since a reply that is empty or interrupted is asked for again. */
export class Bill {
  /** The model that gave the last reply that has a cost. */
  lastModel?: string;
  private readonly byModel = new Map<string, Spend>();
  private reserved?: Estimate & { allowance: Allowance };
  /** What the last request cost, until the ledger is told. Null if nobody knows. */
  private unsettled?: number | null;
  private charges = 0;

  constructor(
    private readonly effect: ModelEffect,
    private readonly context: EffectContext,
  ) {}

  /** Undefined if no reply has come. */
  get spend(): Spend | undefined {
    if (this.byModel.size === 0) return undefined;
    const total = [...this.byModel.values()].reduce(addSpend);
    return this.byModel.size > 1 ? { ...total, models: Object.fromEntries(this.byModel) } : total;
  }

  /** Charges for a request before it is sent, and says how long its reply may be. A refused request uses nothing up. */
  async reserve(estimate: Estimate): Promise<Allowance> {
    if (this.reserved?.model === estimate.model) return this.reserved.allowance;
    if (this.unsettled !== undefined) await this.settle();
    const allowance = await this.charge(estimate);
    this.reserved = { ...estimate, allowance };
    return allowance;
  }

  /** The reserved request was answered. It has no `usage` if its reply broke off. */
  pay(usage?: LanguageModelV3Usage): void {
    const { model, facts, allowance } = this.reserved as Estimate & { allowance: Allowance };
    const spend = usage && { ...spendOf(usage, facts), reserved_usd: allowance.usd };
    if (spend) this.byModel.set(model.name, addSpend(this.byModel.get(model.name) ?? NO_SPEND, spend));
    if (spend) this.lastModel = model.name;
    this.unsettled = spend?.cost_usd ?? null;
    this.reserved = undefined;
  }

  /** After a single request or an abort, the outcome tells the ledger the cost, so a crash cannot charge it twice. */
  async close(): Promise<void> {
    if (!this.context.signal.aborted && (this.charges > 1 || this.unsettled === null)) await this.settle();
  }

  private async settle(): Promise<void> {
    const { run, client, signal } = this.context;
    const settlement = { key: chargeKey(this.context), usd: this.unsettled === undefined ? 0 : this.unsettled };
    this.unsettled = undefined;
    while (run.ledger && run.caps.costUsd !== undefined) {
      try {
        return await sendCost(client, run.ledger, settlement);
      } catch {
        await sleep(SETTLE_AGAIN_MS, undefined, { signal });
      }
    }
  }

  private async charge({ model, facts, inputTokens: input, outputTokens }: Estimate): Promise<Allowance> {
    const { run, client, signal, agentLog } = this.context;
    const isFirst = this.charges++ === 0 && this.effect.turn === 1;
    const claim = { key: chargeKey(this.context), spawn: isFirst && run.caps.spawns !== undefined };
    if (!run.ledger || run.caps.costUsd === undefined) {
      if (run.ledger && claim.spawn) await charge(client, run.ledger, { ...claim, minUsd: 0, maxUsd: 0 }, signal);
      return { outputTokens, limitedByCap: false };
    }

    const price = requirePrice(model, facts);
    // A prompt that the provider writes to its cache may cost more than one that it does not.
    const cost = (output: number) => Math.max(price({ input, output }), price({ input, written: input, output }));
    const usual = Math.min(PROVIDERS[model.provider].cappedOutputTokens, (facts.contextWindow ?? Infinity) / 4);
    const most = outputTokens ?? Math.ceil(usual);
    const least = Math.min(most, MIN_OUTPUT_TOKENS);
    const [minUsd, maxUsd] = [cost(least), cost(most)];
    agentLog?.show(() => ({ status: 'waits until other calls leave room under max_cost_usd' }));
    const usd = await charge(client, run.ledger, { ...claim, minUsd, maxUsd }, signal);
    if (usd >= maxUsd) return { outputTokens: minUsd === maxUsd ? outputTokens : most, limitedByCap: false, usd };
    return {
      outputTokens: least + Math.floor(((usd - minUsd) / (maxUsd - minUsd)) * (most - least)),
      limitedByCap: true,
      usd,
    };
  }
}

/** Replaces what an effect reserved by what it cost. The ledger ignores that if the effect's `Bill` has settled it. */
export async function reportCost(
  effect: ModelEffect,
  { spend, fault }: Outcome,
  context: EffectContext,
): Promise<void> {
  const { ledger, caps } = context.run;
  if (!ledger) return;
  if (caps.costUsd === undefined) {
    if (effect.turn === 1 && (caps.spawns ?? 0) > REMEMBERED_SPAWNS)
      forgetSpawn(context.client, ledger, chargeKey(context));
    return;
  }
  // A provider charges nothing for an error, but may charge for a request that was aborted.
  const wasAborted = fault?.kind === 'timeout' || fault?.kind === 'cancelled';
  await sendCost(context.client, ledger, {
    key: chargeKey(context),
    usd: spend ? spend.cost_usd : wasAborted ? null : 0,
  });
}
