/** Who holds each lock, and who waits for it. No I/O: the caller gives the time. */
import { type EffectsHome, type LockRequest, lockName, type Reservation } from '../../protocol/coordination.ts';
import { digest } from '../engine/branch.ts';

/** A launch this old is part of a backlog, which workers take in any order: the rest get as long again to arrive. */
const BACKLOG_MS = 2000;
const RESERVATION_MS = 5000;
/** A lock whose last holder is forgotten begins a new epoch, so a retry can only be too careful. */
const MAX_REMEMBERED = 10_000;

/** With `abandoned`, its workflow has closed, and it lasts until that workflow's commands have exited. */
export type Holder = LockRequest & { epoch?: number; abandoned?: EffectsHome };
type Waiter = LockRequest | (Reservation & { expires: number });

interface Queue {
  name: string;
  holders: Holder[];
  /** In the order of their `at`. */
  waiters: Waiter[];
  /** Nothing is granted before this time. */
  opensAt?: number;
  /** Of a trigger: the limit of its newest run, and so of the newest qanat.yaml, counts for all. */
  rule?: Pick<LockRequest, 'limit' | 'at'>;
}

/** All that the table carries over when its workflow continues as new. */
export interface LockState {
  queues: Queue[];
  /** For each `limit: 1` lock, the oldest first: digests of its name and of the chain that held it last, and that epoch. */
  last: [name: string, [chain: string, epoch: number]][];
}

export class LockTable {
  private readonly queues = new Map<string, Queue>();
  private readonly byId = new Map<string, Queue>();
  private readonly last: Map<string, [chain: string, epoch: number]>;
  private lastEpoch = 0;

  constructor({ queues, last }: LockState = { queues: [], last: [] }) {
    this.last = new Map(last);
    for (const [, [, epoch]] of last) this.lastEpoch = Math.max(this.lastEpoch, epoch);
    for (const queue of queues) {
      this.queues.set(queue.name, queue);
      for (const { id } of [...queue.holders, ...queue.waiters]) this.byId.set(id, queue);
    }
  }

  get state(): LockState {
    return { queues: [...this.queues.values()], last: [...this.last] };
  }

  get size(): number {
    return this.byId.size;
  }

  holdersOf(name: string): Holder[] {
    return this.queues.get(name)?.holders ?? [];
  }

  /** Puts a request in its place. If it could never be granted, it is left out, and this gives the runs in its way. */
  add(request: LockRequest, now: number): string[] | undefined {
    if (this.byId.has(request.id)) return undefined;
    if (this.byId.get(request.run)?.name === request.name) this.remove(request.run);
    this.insert(request, request.isLaunch === true, now);
    const circle = request.within && this.circleOf(request);
    if (circle) this.remove(request.id);
    return circle;
  }

  reserve(reservation: Reservation, now: number): void {
    const { holders = [], waiters = [] } = this.queues.get(reservation.name) ?? {};
    const hasAsked = [...holders, ...waiters].some((each) => ('run' in each ? each.run : each.id) === reservation.id);
    if (!hasAsked) this.insert({ ...reservation, expires: now + RESERVATION_MS }, true, now);
  }

  remove(id: string): void {
    const queue = this.byId.get(id);
    if (queue === undefined) return;
    this.byId.delete(id);
    queue.holders = queue.holders.filter((each) => each.id !== id);
    queue.waiters = queue.waiters.filter((each) => each.id !== id);
  }

  /** Ends the waits of a workflow that has closed, and gives what it still holds. */
  abandon(runId: string, home: EffectsHome): Holder[] {
    const isIts = (each: Waiter) => 'from' in each && each.from.runId === runId;
    const queues = [...this.queues.values()];
    for (const { id } of queues.flatMap(({ waiters }) => waiters.filter(isIts))) this.remove(id);
    const held = queues.flatMap(({ holders }) => holders.filter(isIts));
    for (const holder of held) holder.abandoned = home;
    return held;
  }

  /** Grants what it can. `againAt` is when there may be more to grant, although nothing else happens. */
  grant(now: number): { granted: Holder[]; againAt?: number } {
    const granted: Holder[] = [];
    let againAt = Infinity;
    for (const queue of this.queues.values()) {
      for (let [next] = queue.waiters; next && queue.holders.length < limitOf(queue, next); [next] = queue.waiters) {
        const from = Math.max(queue.opensAt ?? 0, 'expires' in next ? next.expires : 0);
        if (from > now) {
          againAt = Math.min(againAt, from);
          break;
        }
        queue.waiters.shift();
        if ('expires' in next) this.byId.delete(next.id);
        else granted.push(this.hold(queue, next, now));
      }
      if (queue.holders.length + queue.waiters.length === 0) this.queues.delete(queue.name);
    }
    return { granted, againAt: againAt < Infinity ? againAt : undefined };
  }

  private insert(waiter: Waiter, isLaunch: boolean, now: number): void {
    const { id, name, limit, at } = waiter;
    const opensAt = isLaunch && now - at > BACKLOG_MS ? now + BACKLOG_MS : undefined;
    const queue = this.queues.get(name) ?? { name, holders: [], waiters: [], opensAt };
    if (name.startsWith(lockName('trigger', '')) && at >= (queue.rule?.at ?? 0)) queue.rule = { limit, at };
    queue.waiters.splice(queue.waiters.findLastIndex((earlier) => earlier.at <= at) + 1, 0, waiter);
    this.queues.set(name, queue);
    this.byId.set(id, queue);
  }

  private hold(queue: Queue, request: LockRequest, now: number): Holder {
    const holder: Holder = { ...request, within: undefined };
    queue.holders.push(holder);
    const [name, chain] = [digest(queue.name), digest(request.chain)];
    const last = this.last.get(name);
    if (queue.rule || (last === undefined && request.limit > 1)) return holder;
    this.lastEpoch = Math.max(this.lastEpoch + 1, now);
    const epoch = last?.[0] === chain ? last[1] : this.lastEpoch;
    this.last.delete(name);
    this.last.set(name, [chain, epoch]);
    if (this.last.size > MAX_REMEMBERED) this.last.delete(this.last.keys().next().value as string);
    if (request.limit === 1) holder.epoch = epoch;
    return holder;
  }

  /**
   * A holder is stuck while a step inside it waits and is stuck, and a waiter is stuck while stuck holders leave no room
   * for it or for one before it. This starts from all waiters, and takes away those that can go on.
   */
  private circleOf({ id, name }: LockRequest): string[] | undefined {
    const queues = [...this.queues.values()].filter(({ waiters }) => waiters.length > 0);
    for (let stuck = queues.flatMap(({ waiters }) => waiters); ; ) {
      const held = new Set(stuck.flatMap((waiter) => ('within' in waiter && waiter.within) || []));
      const isStuck = (holder: Holder) => held.has(holder.id);
      const still = queues.flatMap((queue) => {
        const holders = queue.holders.filter(isStuck);
        const first = queue.waiters.findIndex((waiter) => holders.length >= limitOf({ ...queue, holders }, waiter));
        return first < 0 ? [] : queue.waiters.slice(first);
      });
      if (!still.some((waiter) => waiter.id === id)) return undefined;
      if (still.length === stuck.length) return runsOf(this.holdersOf(name).filter(isStuck));
      stuck = still;
    }
  }
}

/** Each holder's own limit counts for as long as it holds the lock. */
function limitOf({ rule, holders }: Queue, { limit }: Waiter): number {
  return rule?.limit ?? holders.reduce((least, holder) => Math.min(least, holder.limit), limit);
}

export function runsOf(holders: Holder[]): string[] {
  return [...new Set(holders.map(({ run }) => run))];
}
