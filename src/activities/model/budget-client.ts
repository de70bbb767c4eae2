/** The worker's side of a run's ledger. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { QanatError } from '../../common/errors.ts';
import {
  CHARGE_UPDATE,
  type Charge,
  type ChargeResult,
  SETTLE_SIGNAL,
  type Settlement,
} from '../../protocol/budget.ts';

/** How soon waiting charges are tried again when this worker settles nothing: another one may have. */
const POLL_MS = 1_000;
const BATCH_SIZE = 500;

interface Waiter {
  charge: Charge;
  resolve(usd: number): void;
  reject(error: unknown): void;
}

/** By worker, since a process may have several, and then by ledger. Only those with a charge outstanding. */
const tellers = new WeakMap<Client, Map<string, Teller>>();

/** Keeps one update in flight. The charges that come meanwhile go together in the next. */
class Teller {
  readonly waiters = new Set<Waiter>();
  private news = new AbortController();

  constructor(
    private readonly client: Client,
    private readonly ledger: string,
  ) {}

  wake(): void {
    this.news.abort();
  }

  async serve(): Promise<void> {
    while (this.waiters.size > 0) {
      this.news = new AbortController();
      const batch = [...this.waiters].slice(0, BATCH_SIZE);
      const verdicts = await this.send(batch.map(({ charge }) => charge));
      for (const [index, waiter] of batch.entries()) this.deliver(waiter, verdicts[index]);
      if (batch.every((waiter) => !this.waiters.has(waiter))) continue;
      await sleep(POLL_MS, undefined, { signal: this.news.signal, ref: false }).catch(() => {});
    }
    tellers.get(this.client)?.delete(this.ledger);
  }

  private async send(charges: Charge[]): Promise<ChargeResult[]> {
    try {
      const ledger = this.client.workflow.getHandle(this.ledger);
      return await ledger.executeUpdate<ChargeResult[], [Charge[]]>(CHARGE_UPDATE, { args: [charges] });
    } catch (error) {
      // Anything else is the server being away or the ledger rolling over, and charges may be repeated.
      if (!(error instanceof WorkflowNotFoundError)) return [];
      const message = `The ledger of this run (the workflow ${this.ledger}) was closed, so its caps cannot be kept.`;
      return charges.map(() => ({ type: 'refused', message }));
    }
  }

  private deliver(waiter: Waiter, verdict: ChargeResult | undefined): void {
    if (!verdict || verdict.type === 'wait') return;
    const wanted = this.waiters.delete(waiter);
    if (verdict.type === 'refused') waiter.reject(new QanatError('limit', verdict.message));
    else if (wanted) waiter.resolve(verdict.usd);
    // Its effect was stopped meanwhile, and may have settled before this grant was made.
    else settle(this.client, this.ledger, { key: waiter.charge.key, usd: 0 }).catch(() => {});
  }
}

/** Resolves to the USD reserved, once other calls leave room. Throws `limit` if a cap forbids the call. */
export async function charge(client: Client, ledger: string, request: Charge, signal: AbortSignal): Promise<number> {
  signal.throwIfAborted();
  const serving = tellers.get(client)?.get(ledger);
  const teller = serving ?? new Teller(client, ledger);
  return new Promise((resolve, reject) => {
    const waiter = { charge: request, resolve, reject };
    signal.addEventListener('abort', () => teller.waiters.delete(waiter) && reject(signal.reason), { once: true });
    teller.waiters.add(waiter);
    tellers.set(client, (tellers.get(client) ?? new Map()).set(ledger, teller));
    if (serving) teller.wake();
    else void teller.serve();
  });
}

export async function settle(client: Client, ledger: string, settlement: Settlement): Promise<void> {
  try {
    await client.workflow.getHandle(ledger).signal(SETTLE_SIGNAL, settlement);
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  tellers.get(client)?.get(ledger)?.wake();
}
