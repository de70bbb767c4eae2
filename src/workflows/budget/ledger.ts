/** One workflow for each run that could reach a cap. Workers charge it before they call a model. */
import {
  ApplicationFailure,
  CancellationScope,
  continueAsNew,
  defineUpdate,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { isMap } from '../../common/json.ts';
import {
  CHARGE_UPDATE,
  type Charge,
  type ChargeResult,
  FORGET_SIGNAL,
  SETTLE_SIGNAL,
  type Settlement,
} from '../../protocol/budget.ts';
import type { RunContext } from '../../protocol/effects.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { Commands } from '../engine/commands.ts';
import { type Balance, Budget } from './budget.ts';

const CLOSE_SIGNAL = 'close';
/** Well below Temporal's 2,000 updates, and quick to replay after a crash. */
const MAX_EVENTS = 1_500;
const MAX_BYTES = 4 * 1024 * 1024;

const notOurs = () => ApplicationFailure.nonRetryable('Only the workers of a run may use its ledger.', 'denied');

export async function ledger(balance: Balance): Promise<void> {
  if (!isMap(balance as unknown) || isUnsigned(balance)) throw notOurs();
  const budget = new Budget(balance);
  const commands = new Commands();
  let closed = false;
  commands.onSignal<Settlement>(SETTLE_SIGNAL, (settlement) => budget.settle(settlement));
  commands.onSignal<{ keys: string[] }>(FORGET_SIGNAL, ({ keys }) => {
    for (const key of keys) budget.settle({ key, usd: 0 });
  });
  commands.onSignal(CLOSE_SIGNAL, () => {
    closed = true;
  });
  setHandler(
    defineUpdate<ChargeResult[], [Charge[]]>(CHARGE_UPDATE),
    (charges) => charges.map((one) => budget.charge(one)),
    {
      validator(charges) {
        if (!Array.isArray(charges)) throw notOurs();
      },
    },
  );

  const isFull = () => workflowInfo().historyLength >= MAX_EVENTS || workflowInfo().historySize >= MAX_BYTES;
  await CancellationScope.nonCancellable(() => commands.until(() => closed || isFull()));
  if (!closed) await continueAsNew<typeof ledger>(budget.balance);
}

/** Starts the ledger of a run, if it has one, and gives the function that closes it. */
export async function openLedger(
  { ledger: workflowId, caps }: RunContext,
  commands: Commands,
): Promise<() => Promise<unknown>> {
  if (workflowId === undefined) return async () => {};
  await commands.startChild('ledger', {
    workflowId,
    args: [{ caps, spawns: 0, spentUsd: 0, open: [] } satisfies Balance],
    staticSummary: 'Keeps the run within its caps on agents and cost',
  });
  return () => commands.signal(workflowId, CLOSE_SIGNAL, {});
}
