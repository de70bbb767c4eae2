/** The worker's side of a run's ledger: the workflow that keeps the run's budget. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { QanatError } from '../../common/errors.ts';
import {
  CHARGE_UPDATE,
  type Charge,
  type ChargeResult,
  FORGET_SIGNAL,
  SETTLE_SIGNAL,
  type Settlement,
} from '../../protocol/budget.ts';
import { RepeatedFailure } from '../failures.ts';

/** How soon waiting charges are tried again even if no call of this worker has ended: one of another worker may have. */
const POLL_MS = 1_000;
const BATCH_SIZE = 500;

interface Waiter {
  charge: Charge;
  resolve(usd: number): void;
  reject(error: unknown): void;
}

/** By worker, since a process may have several, and then by ledger. Only those with a charge outstanding. */
const budgetClients = new WeakMap<Client, Map<string, BudgetClient>>();

/** Keeps one update in flight. The charges that come meanwhile go together in the next. */
class BudgetClient {
  readonly waiters = new Set<Waiter>();
  private wakeUp = new AbortController();
  private readonly failure: RepeatedFailure;

  constructor(
    private readonly client: Client,
    private readonly ledger: string,
  ) {
    this.failure = new RepeatedFailure(ledger, "Asking the run's ledger");
  }

  wake(): void {
    this.wakeUp.abort();
  }

  async serve(): Promise<void> {
    while (this.waiters.size > 0) {
      this.wakeUp = new AbortController();
      const batch = [...this.waiters].slice(0, BATCH_SIZE);
      const results = await this.send(batch.map(({ charge }) => charge));
      for (const [index, waiter] of batch.entries()) this.deliver(waiter, results[index]);
      if (batch.every((waiter) => !this.waiters.has(waiter))) continue;
      await sleep(POLL_MS, undefined, { signal: this.wakeUp.signal, ref: false }).catch(() => {});
    }
    this.failure.ended();
    budgetClients.get(this.client)?.delete(this.ledger);
  }

  private async send(charges: Charge[]): Promise<ChargeResult[]> {
    try {
      const ledger = this.client.workflow.getHandle(this.ledger);
      const results = await ledger.executeUpdate<ChargeResult[], [Charge[]]>(CHARGE_UPDATE, { args: [charges] });
      this.failure.ended();
      return results;
    } catch (error) {
      // Anything else is a server that is down or the ledger rolling over, and charges may be repeated.
      if (!(error instanceof WorkflowNotFoundError)) {
        this.failure.failed(error);
        return [];
      }
      const message = `The ledger of this run (the workflow ${this.ledger}) was closed, so the run's caps cannot be enforced.`;
      return charges.map(() => ({ type: 'refused', message }));
    }
  }

  private deliver(waiter: Waiter, result: ChargeResult | undefined): void {
    if (!result || result.type === 'wait') return;
    const wanted = this.waiters.delete(waiter);
    if (result.type === 'refused') waiter.reject(new QanatError('limit', result.message));
    else if (wanted) waiter.resolve(result.usd);
    // Its effect was stopped meanwhile, and may have reported its cost before this money was reserved.
    else sendCost(this.client, this.ledger, { key: waiter.charge.key, usd: 0 }).catch(() => {});
  }
}

/** Resolves to the USD reserved, once other calls leave room. Throws `limit` if a cap forbids the call. */
export async function charge(client: Client, ledger: string, request: Charge, signal: AbortSignal): Promise<number> {
  signal.throwIfAborted();
  const serving = budgetClients.get(client)?.get(ledger);
  const budget = serving ?? new BudgetClient(client, ledger);
  return new Promise((resolve, reject) => {
    const waiter = { charge: request, resolve, reject };
    signal.addEventListener('abort', () => budget.waiters.delete(waiter) && reject(signal.reason), { once: true });
    budget.waiters.add(waiter);
    budgetClients.set(client, (budgetClients.get(client) ?? new Map()).set(ledger, budget));
    if (serving) budget.wake();
    else void budget.serve();
  });
}

/** By ledger. */
const endedSpawns = new Map<string, string[]>();

/** Lets the ledger forget a spawn. That only saves it memory, so many go in one signal, and one may be lost. */
export function forgetSpawn(client: Client, ledger: string, key: string): void {
  if (endedSpawns.get(ledger)?.push(key)) return;
  const keys = [key];
  endedSpawns.set(ledger, keys);
  setTimeout(() => {
    endedSpawns.delete(ledger);
    client.workflow
      .getHandle(ledger)
      .signal(FORGET_SIGNAL, { keys })
      .catch(() => {});
  }, POLL_MS).unref();
}

export async function sendCost(client: Client, ledger: string, settlement: Settlement): Promise<void> {
  try {
    await client.workflow.getHandle(ledger).signal(SETTLE_SIGNAL, settlement);
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  budgetClients.get(client)?.get(ledger)?.wake();
}
