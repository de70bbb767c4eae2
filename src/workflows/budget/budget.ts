/** The arithmetic of a run's caps. */

import type { Charge, ChargeResult, Settlement } from '../../protocol/budget.ts';
import type { RunContext } from '../../protocol/effects.ts';

/** All that a ledger carries over when it continues as new. */
export interface Balance {
  caps: RunContext['caps'];
  spawns: number;
  spentUsd: number;
  /** The charges that are not settled yet, each with the USD that it holds. */
  open: [key: string, usd: number][];
  /** The part of `spentUsd` that each running coding agent has reported. */
  reported?: [key: string, usd: number][];
}

const dollars = (usd: number) => `$${Number(usd.toPrecision(4))}`;

export class Budget {
  private readonly totals: Omit<Balance, 'open' | 'reported'>;
  private readonly reported: Map<string, number>;
  private readonly open: Map<string, number>;

  constructor({ open, reported, ...totals }: Balance) {
    this.reported = new Map(reported);
    this.totals = totals;
    this.open = new Map(open);
  }

  get balance(): Balance {
    return { ...this.totals, open: [...this.open], reported: [...this.reported] };
  }

  charge({ key, spawn, minUsd, maxUsd, soFarUsd }: Charge): ChargeResult {
    if (soFarUsd !== undefined) return this.report(key, soFarUsd);
    const { caps, spawns, spentUsd } = this.totals;
    const isNewSpawn = spawn && !this.open.has(key);
    if (isNewSpawn && spawns >= (caps.spawns ?? Infinity)) {
      const message = `This run has started ${spawns} agent steps, which is its cap.`;
      return { type: 'refused', message: `${message} Raise safety.spawn.max_pipeline_spawns in qanat.yaml.` };
    }
    const left = Math.max(0, (caps.costUsd ?? Infinity) - spentUsd);
    if (minUsd > left)
      return this.refusal(
        maxUsd > 0 ? `its next call of a model may cost ${dollars(minUsd)} or more` : 'so can start no coding agent',
      );

    // What it held before is let go first, or two calls that both ask for more could wait for each other.
    if (this.open.has(key)) this.open.set(key, 0);
    // It is not squeezed into what others leave: they nearly always cost less than they hold.
    const usd = Math.min(maxUsd, left);
    if (usd > 0 && usd + this.held() > left) return { type: 'wait' };
    this.open.set(key, usd);
    if (isNewSpawn) this.totals.spawns++;
    return { type: 'granted', usd };
  }

  settle({ key, usd }: Settlement): void {
    const held = this.open.get(key);
    if (held === undefined) return;
    this.open.delete(key);
    this.totals.spentUsd += Math.max(0, (usd ?? held) - (this.reported.get(key) ?? 0));
    this.reported.delete(key);
  }

  /** After a crash, the next worker reports the same costs again. A report may also arrive after its settlement. */
  private report(key: string, usd: number): ChargeResult {
    const more = usd - (this.reported.get(key) ?? 0);
    if (more > 0 && this.open.has(key)) {
      this.reported.set(key, usd);
      this.totals.spentUsd += more;
    }
    const isOver = this.totals.spentUsd > (this.totals.caps.costUsd ?? Infinity);
    return isOver ? this.refusal('so its coding agent was stopped') : { type: 'granted', usd: 0 };
  }

  private refusal(consequence: string): ChargeResult {
    const { caps, spentUsd } = this.totals;
    const advice = caps.isOwnCost ? 'Retry it with a higher --max-cost.' : 'Raise safety.max_cost_usd in qanat.yaml.';
    const spent = `This run has spent ${dollars(spentUsd)} of its ${dollars(caps.costUsd ?? 0)}`;
    return { type: 'refused', message: `${spent}, and ${consequence}. ${advice}` };
  }

  private held(): number {
    return [...this.open.values()].reduce((sum, usd) => sum + usd, 0);
  }
}
