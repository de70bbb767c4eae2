/** Keeps the events of one type and key, and gives each to one `wait` of every run that it is for. */
import { CancellationScope, continueAsNew, defineQuery, setHandler, workflowInfo } from '@temporalio/workflow';
import { isMap, type Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { sizeOf } from '../../common/size.ts';
import {
  EVENT_REPLY_SIGNAL,
  type EventReply,
  POST_SIGNAL,
  type PostedEvent,
  SUBSCRIBE_SIGNAL,
  type Subscription,
  UNSUBSCRIBE_SIGNAL,
  WOKEN_QUERY,
} from '../../protocol/coordination.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { Commands } from '../engine/commands.ts';
import { coordinate } from '../engine/coordination.ts';
import { Outbox } from './outbox.ts';

const MAX_EVENTS = 4000;
const MAX_HISTORY_BYTES = 8 * 1024 * 1024;
const KEEP_MS = LIMITS.keptEventDays * 24 * 3600_000;

/** `takers` has, for each chain, the step that took it last. */
type KeptEvent = PostedEvent & { takers: Record<string, Pick<Subscription, 'id' | 'step' | 'run'>> };

interface MailboxState {
  /** The oldest first. */
  events: KeptEvent[];
  waiters: Subscription[];
}

export async function mailbox(state?: MailboxState): Promise<void> {
  if (state !== undefined && (!isMap(state as unknown) || isUnsigned(state))) return;
  const commands = new Commands();
  const events = state?.events ?? [];
  const waiters = new Map(state?.waiters.map((waiter) => [waiter.id, waiter]));
  const replies = new Outbox<EventReply>(commands, EVENT_REPLY_SIGNAL);
  let isFirst = state === undefined;
  let lastSignalAt = Date.now();

  const give = (event: KeptEvent, { id, from, step, run, chain }: Subscription) => {
    waiters.delete(id);
    event.takers[chain] = { id, step, run };
    replies.send(from, { id, payload: event.payload });
  };
  const on = <T extends object>(name: string, handler: (message: T) => void) =>
    commands.onSignal<T>(name, (message) => {
      lastSignalAt = Date.now();
      handler(message);
    });

  // Signals that came before their handlers are handled in the order of these lines.
  on<PostedEvent>(POST_SIGNAL, (posted) => {
    if (events.some(({ id }) => id === posted.id)) return;
    // The server's clock is the one by which runs start. It is known only for the signal that started this workflow.
    const event = {
      ...posted,
      at: isFirst ? Math.max(posted.at, workflowInfo().startTime.getTime()) : posted.at,
      takers: {},
    };
    isFirst = false;
    events.push(event);
    for (const waiter of waiters.values()) if (!Object.hasOwn(event.takers, waiter.chain)) give(event, waiter);
  });
  on<Subscription>(SUBSCRIBE_SIGNAL, (waiter) => {
    isFirst = false;
    const event = eventFor(waiter, events);
    if (event !== undefined) return give(event, waiter);
    if (!waiter.isLast) return void waiters.set(waiter.id, waiter);
    waiters.delete(waiter.id);
    replies.send(waiter.from, { id: waiter.id });
  });
  on<{ id: string }>(UNSUBSCRIBE_SIGNAL, ({ id }) => void waiters.delete(id));
  setHandler(defineQuery<string[], [string]>(WOKEN_QUERY), (id) =>
    Object.values(events.find((event) => event.id === id)?.takers ?? {}).map(({ run }) => run),
  );

  const isFull = () => workflowInfo().historyLength >= MAX_EVENTS || workflowInfo().historySize >= MAX_HISTORY_BYTES;
  const isEmpty = () => events.length + waiters.size === 0;
  const isDone = () => replies.isEmpty && (isFull() || isEmpty());
  const hasExpired = await CancellationScope.nonCancellable(async () => {
    while (!isDone()) {
      if (await commands.wait(isDone, KEEP_MS, 'Keeps the events')) continue;
      const since = lastSignalAt;
      const isNeeded = Date.now() - since < KEEP_MS || (await coordinate(commands).hasOlderRun(since));
      if (!isNeeded && since === lastSignalAt) return true;
    }
    return false;
  });
  if (hasExpired || isEmpty()) return;
  await continueAsNew<typeof mailbox>({ events: newest(events), waiters: [...waiters.values()] });
}

/** A step that runs again, in a retry or another attempt, gets its earlier event only if the chain has no newer one. */
function eventFor({ id, step, chain, since }: Subscription, events: KeptEvent[]): KeptEvent | undefined {
  return (
    events.find(({ takers }) => takers[chain]?.id === id) ??
    events.find(({ at, takers }) => at >= since && takers[chain] === undefined) ??
    events.findLast(({ takers }) => takers[chain]?.step === step)
  );
}

/** As many as fit into one payload, and at least one. */
function newest(events: KeptEvent[]): KeptEvent[] {
  let room = LIMITS.keptEventBytes;
  const lastDropped = events.findLastIndex((event) => {
    room -= sizeOf(event as unknown as Json);
    return room < 0;
  });
  return events.slice(Math.min(lastDropped + 1, events.length - 1));
}
