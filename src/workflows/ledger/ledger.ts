/** One workflow for each run that could reach a cap. Workers charge it before they call a model. */
import {
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineUpdate,
  setHandler,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { isMap } from '../../common/json.ts';
import {
  CHARGE_UPDATE,
  type Charge,
  type ChargeResult,
  SETTLE_SIGNAL,
  type Settlement,
} from '../../protocol/budget.ts';
import type { RunContext } from '../../protocol/effects.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../../protocol/request.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { EVENTS_PER_CALL, record } from '../history.ts';
import { hear, tell } from '../signals.ts';
import { type Balance, Book } from './book.ts';

const CLOSE_SIGNAL = 'close';
/** Well below Temporal's 2,000 updates, and quick to replay after a crash. */
const MAX_EVENTS = 1_500;
const MAX_BYTES = 4 * 1024 * 1024;

const notOurs = () => ApplicationFailure.nonRetryable('Only the workers of a run may use its ledger.', 'denied');

export async function ledger(balance: Balance): Promise<void> {
  if (!isMap(balance as unknown) || isUnsigned(balance)) throw notOurs();
  const book = new Book(balance);
  let closed = false;
  hear<Settlement>(SETTLE_SIGNAL, (settlement) => book.settle(settlement));
  hear(CLOSE_SIGNAL, () => {
    closed = true;
  });
  setHandler(
    defineUpdate<ChargeResult[], [Charge[]]>(CHARGE_UPDATE),
    (charges) => charges.map((one) => book.charge(one)),
    {
      validator(charges) {
        if (!Array.isArray(charges)) throw notOurs();
      },
    },
  );

  const isFull = () => workflowInfo().historyLength >= MAX_EVENTS || workflowInfo().historySize >= MAX_BYTES;
  await CancellationScope.nonCancellable(() => condition(() => closed || isFull()));
  if (!closed) await continueAsNew<typeof ledger>(book.balance);
}

/** Starts the ledger of a run, if it has one, and gives the function that closes it. */
export async function openLedger({ ledger: workflowId, caps }: RunContext): Promise<() => Promise<void>> {
  if (workflowId === undefined) return async () => {};
  record(EVENTS_PER_CALL, 0);
  await startChild<typeof ledger>('ledger', {
    workflowId,
    args: [{ caps, spawns: 0, spentUsd: 0, open: [] }],
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    staticSummary: 'Keeps the run within its caps on agents and cost',
  });
  return () => tell(workflowId, CLOSE_SIGNAL, {});
}
