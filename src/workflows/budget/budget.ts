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
}

const dollars = (usd: number) => `$${Number(usd.toPrecision(4))}`;

export class Budget {
  private readonly totals: Omit<Balance, 'open'>;
  private readonly open: Map<string, number>;

  constructor({ open, ...totals }: Balance) {
    this.totals = totals;
    this.open = new Map(open);
  }

  get balance(): Balance {
    return { ...this.totals, open: [...this.open] };
  }

  charge({ key, spawn, minUsd, maxUsd }: Charge): ChargeResult {
    const { caps, spawns, spentUsd } = this.totals;
    const isNewSpawn = spawn && !this.open.has(key);
    if (isNewSpawn && spawns >= (caps.spawns ?? Infinity)) {
      const message = `This run has started ${spawns} agent steps, which is its cap.`;
      return { type: 'refused', message: `${message} Raise safety.spawn.max_pipeline_spawns in qanat.yaml.` };
    }
    const left = Math.max(0, (caps.costUsd ?? Infinity) - spentUsd);
    if (minUsd > left) {
      const advice = caps.isOwnCost ? 'Retry it with a higher --max-cost.' : 'Raise safety.max_cost_usd in qanat.yaml.';
      const message =
        `This run has spent ${dollars(spentUsd)} of its ${dollars(caps.costUsd ?? 0)}, and its next call of a model ` +
        `may cost ${dollars(minUsd)} or more. ${advice}`;
      return { type: 'refused', message };
    }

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
    this.totals.spentUsd += usd ?? held;
  }

  private held(): number {
    return [...this.open.values()].reduce((sum, usd) => sum + usd, 0);
  }
}
