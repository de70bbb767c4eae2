/** `max_parallel_runs` in format 1. The queue watches its runs close, so even one that is terminated gives its place back. */
import { CancellationScope, continueAsNew, workflowInfo } from '@temporalio/workflow';
import { isMap } from '../../common/json.ts';
import { JOIN_SIGNAL, type Ticket, TURN_SIGNAL } from '../../protocol/triggers.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { Commands, UNCOUNTED } from '../engine/commands.ts';
import type { Stop } from '../engine/stop.ts';
import { triggerActivities } from './fire.ts';

const MAX_EVENTS = 1_000;
/** A ticket this old is part of a backlog, which workers take in any order: the rest get as long again to arrive. */
const BACKLOG_MS = 2_000;
const ASK_AGAIN_MS = 60_000;

interface State {
  /** That of the newest ticket, and so of the newest qanat.yaml. */
  rule: Pick<Ticket, 'limit' | 'at'>;
  holding: string[];
  waiting: [run: string, at: number][];
}

export async function runQueue(state?: State): Promise<void> {
  if (state !== undefined && (!isMap(state as unknown) || isUnsigned(state))) return;
  const commands = new Commands();
  let rule = state?.rule ?? { limit: 0, at: 0 };
  const waiting = state?.waiting ?? [];
  const holding = new Set<string>();
  const known = new Set(waiting.map(([run]) => run));
  let isGathering = false;
  let signalsInFlight = 0;

  const giveTurn = (run: string) => {
    signalsInFlight++;
    void commands.signal(run, TURN_SIGNAL, {}).finally(() => signalsInFlight--);
  };
  const hold = (id: string) => {
    holding.add(id);
    void CancellationScope.nonCancellable(() => triggerActivities(commands).untilClosed({ id })).then(() =>
      holding.delete(id),
    );
  };
  for (const run of state?.holding ?? []) hold(run);
  commands.onSignal<Ticket>(JOIN_SIGNAL, ({ run, limit, at }) => {
    if (at >= rule.at) rule = { limit, at };
    if (holding.has(run)) return giveTurn(run);
    if (known.has(run)) return;
    isGathering ||= waiting.length === 0 && Date.now() - at > BACKLOG_MS;
    known.add(run);
    waiting.splice(waiting.findLastIndex(([, earlier]) => earlier <= at) + 1, 0, [run, at]);
  });

  const hasRoom = () => waiting.length > 0 && holding.size < rule.limit;
  const isEmpty = () => waiting.length + holding.size === 0;
  const isFull = () => workflowInfo().historyLength >= MAX_EVENTS + 10 * holding.size;
  for (;;) {
    await commands.until(() => (isFull() ? signalsInFlight === 0 : hasRoom() || isEmpty()));
    if (isEmpty()) return;
    if (isFull() && signalsInFlight === 0)
      return continueAsNew<typeof runQueue>({ rule, holding: [...holding], waiting });
    if (isGathering) await commands.wait(() => false, BACKLOG_MS, 'Waits for the rest of a backlog');
    isGathering = false;
    for (const [run] of waiting.splice(0, Math.max(0, rule.limit - holding.size))) {
      known.delete(run);
      hold(run);
      giveTurn(run);
    }
  }
}

/**
 * Whoever started the run has joined the queue for it, which keeps the order. It joins again in case they died first,
 * and now and then in case someone has terminated the queue.
 */
export async function awaitTurn(ticket: Ticket, stop: Stop, commands: Commands): Promise<void> {
  let hasTurn = false;
  commands.onSignal(TURN_SIGNAL, () => {
    hasTurn = true;
  });
  const isOver = () => hasTurn || stop.requested;
  for (let pause = ASK_AGAIN_MS; !isOver(); pause *= 2) {
    await triggerActivities(commands).joinQueue(ticket);
    await commands.wait(isOver, pause, 'Waits for its turn', UNCOUNTED);
  }
  stop.check();
}
