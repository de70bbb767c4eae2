/** Turns the caps of a run into charges to its ledger. */
import type { ModelEffect, Outcome } from '../../protocol/effects.ts';
import type { EffectContext } from '../effects/performer.ts';
import { charge, sendCost } from './budget-client.ts';
import { type ModelFacts, requirePrice } from './prices.ts';
import { PROVIDERS } from './providers.ts';
import type { Model } from './resolve.ts';

/** OpenAI refuses a lower limit. */
const MIN_OUTPUT_TOKENS = 16;
/** Up to this cap the ledger can remember every spawn, so no second message is needed for each. */
const REMEMBERED_SPAWNS = 1_000;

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

const keyOf = ({ effectId }: EffectContext) => effectId.slice(0, 22);

/** Charges for one request before it is sent, and says how long its reply may be. */
export async function reserve(effect: ModelEffect, estimate: Estimate, context: EffectContext): Promise<Allowance> {
  const { run, client, signal } = context;
  const { model, facts, inputTokens: input, outputTokens } = estimate;
  const claim = { key: keyOf(context), spawn: effect.turn === 1 && run.caps.spawns !== undefined };
  if (!run.ledger || run.caps.costUsd === undefined) {
    if (run.ledger && claim.spawn) await charge(client, run.ledger, { ...claim, minUsd: 0, maxUsd: 0 }, signal);
    return { outputTokens, limitedByCap: false };
  }

  const cost = requirePrice(model, facts);
  const usual = Math.min(PROVIDERS[model.provider].cappedOutputTokens, (facts.contextWindow ?? Infinity) / 4);
  const most = outputTokens ?? Math.ceil(usual);
  const least = Math.min(most, MIN_OUTPUT_TOKENS);
  const [minUsd, maxUsd] = [cost({ input, output: least }), cost({ input, output: most })];
  const usd = await charge(client, run.ledger, { ...claim, minUsd, maxUsd }, signal);
  if (usd >= maxUsd) return { outputTokens: minUsd === maxUsd ? outputTokens : most, limitedByCap: false, usd };
  return {
    outputTokens: least + Math.floor(((usd - minUsd) / (maxUsd - minUsd)) * (most - least)),
    limitedByCap: true,
    usd,
  };
}

/** Replaces what an effect reserved by what it cost. */
export async function reportCost(
  effect: ModelEffect,
  { spend, fault }: Outcome,
  context: EffectContext,
): Promise<void> {
  const { ledger, caps } = context.run;
  const open = caps.costUsd !== undefined || (effect.turn === 1 && (caps.spawns ?? 0) > REMEMBERED_SPAWNS);
  if (!ledger || !open) return;
  // A provider charges nothing for an error, but may charge for a request that was aborted.
  const wasAborted = fault?.kind === 'timeout' || fault?.kind === 'cancelled';
  await sendCost(context.client, ledger, { key: keyOf(context), usd: spend ? spend.cost_usd : wasAborted ? null : 0 });
}
