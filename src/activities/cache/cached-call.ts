/** The way of one effect through the cache: `find` before its work, then `keep`, and `release` in any case. */
import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { shown } from '../../common/masks.ts';
import type { CacheRequest, Outcome } from '../../protocol/effects.ts';
import type { Journal } from '../journal/journal.ts';
import { worktreesFolder } from '../sandbox/bounds.ts';
import { mask } from '../secrets.ts';
import { stampRead } from '../tools/performer.ts';
import type { Workspace } from '../workspace.ts';
import { type Entry, readEntry, withLastingMasks } from './entry.ts';
import type { FileState } from './files.ts';
import { Lease } from './lease.ts';
import { digestOfAll, type Hit, type Key, Lookup, type Subject } from './lookup.ts';
import { endsStep, noteTurn, type Turn } from './turns.ts';

interface Job extends Subject {
  workspace: Workspace;
  journal: Journal;
  /** Of its files in the journal. */
  name: string;
  base: Outcome;
  secrets: string[];
}

/** How an effect ends that has not run: with a hit, or with the reason why its key cannot be made. */
export type Found = Pick<Outcome, 'result' | 'fault' | 'cached' | 'saved' | 'access' | 'read'>;

export class CachedCall {
  private lookup?: Promise<Lookup>;
  private lease?: Lease;
  /** Its work was begun here, and not by a worker that has died since. */
  private isOwn = false;

  constructor(
    private readonly job: Job,
    private readonly request: CacheRequest,
  ) {}

  /** Undefined if the work is to be done. Any equal call then waits until `release`. */
  async find(): Promise<Found | undefined> {
    try {
      return await this.findOrLease();
    } catch (error) {
      if (this.hasBegun()) return undefined;
      const unusable = { kind: 'setup', message: `The cache cannot be used: ${messageOf(error)}` } as const;
      return { fault: error instanceof QanatError ? error.fault : unusable, access: 'read' };
    }
  }

  /** Like `find`, but it only takes a hit that is there now. */
  async peek(): Promise<Found | undefined> {
    const lookup = await this.open();
    if (lookup.isRefresh || this.hasBegun()) return undefined;
    const { key } = await lookup.key();
    const hit = await lookup.find(key);
    return hit && this.take(lookup, key, hit);
  }

  /** Makes the entry for a success. It comes after the journal has the outcome, and may be called again after a crash. */
  async keep(outcome: Outcome): Promise<Outcome> {
    if (outcome.fault || outcome.cached || outcome.reused !== undefined) return outcome;
    try {
      await this.write(await this.open(), outcome);
      return outcome;
    } catch (error) {
      return { ...outcome, notCached: mask(shown(messageOf(error)), this.job.secrets) };
    }
  }

  async release(): Promise<void> {
    await this.lease?.release();
  }

  private open(): Promise<Lookup> {
    const { workspace, context } = this.job;
    this.lookup ??= workspace.cache.storeFor(context.run).then((store) => Lookup.of(this.job, this.request, store));
    return this.lookup;
  }

  private hasBegun(): boolean {
    return this.job.journal.entry(this.job.name, 0) !== undefined;
  }

  /** The journal has the key as it was before the work, which the worker that adopts the effect could not make again. */
  private get keyNote(): string {
    return `cache key ${this.job.call.key}`;
  }

  private async findOrLease(): Promise<Found | undefined> {
    const { journal, name, base, context } = this.job;
    const lookup = await this.open().catch(() => undefined);
    if (lookup === undefined) return undefined;
    if (this.hasBegun()) {
      const noted = context.notes.read(this.keyNote) as Key | undefined;
      this.lease = noted && new Lease(lookup.store, noted.key, base.id);
      await this.lease?.tryTake();
      return undefined;
    }

    const isOver = () => journal.isKilled(name) || this.hasBegun() || journal.isDone(name) || !journal.has('.');
    for (;;) {
      const found = await lookup.key();
      const { key } = found;
      if (this.lease?.key !== key) this.lease = new Lease(lookup.store, key, base.id);
      const { lease } = this;
      const look = () => (lookup.isRefresh ? undefined : lookup.find(key, lease.waitedFor));
      // An equal call may have ended between the first look and the lease.
      const hit = (await look()) ?? ((await lease.tryTake()) ? await look() : undefined);
      if (hit) return this.take(lookup, key, hit);
      if (lease.isHeld || lookup.isRefresh) {
        // Whoever asks for a refresh does not trust the old entry, so it must not stay if the work fails.
        if (lookup.isRefresh) await lookup.store.delete(key);
        context.notes.write(this.keyNote, found as unknown as Json);
        this.isOwn = true;
        return undefined;
      }
      await lease.wait(isOver);
      if (isOver()) return undefined;
    }
  }

  private async take(lookup: Lookup, key: string, { entry, result }: Hit): Promise<Found> {
    const { effect, context } = this.job;
    await this.passOn(lookup, key, entry, result);
    const { reads } = lookup.input;
    // It changes nothing, so a retry treats it as a read.
    const access = effect.type === 'model' ? undefined : reads ? 'file' : 'read';
    return { result, cached: true, saved: entry.spend, access, read: reads ? stampRead(reads, context) : undefined };
  }

  /** Throws the reason why the outcome can have no entry. */
  private async write(lookup: Lookup, outcome: Outcome): Promise<void> {
    const { call, context, journal, name } = this.job;
    const { id, type, at = Date.now(), files, spend } = outcome;
    if (type === 'model' && journal.entry(name, 0)?.via === 'command')
      throw new Error("A coding agent's work is more than its reply.");
    const before = context.notes.read(this.keyNote) as Key | undefined;
    if (before === undefined) throw new Error('It had begun without the cache.');
    const stored = this.isOwn ? undefined : await readEntry(lookup.store, before.key);
    if (stored && stored.at >= at)
      return stored.id === id ? this.passOn(lookup, before.key, stored, stored.result) : undefined;

    const result = withLastingMasks(outcome.result as Json, type, context);
    const text = JSON.stringify(result);
    if (text.includes(dirname(context.runDir))) throw new Error('Its result names run.dir or $TMPDIR.');
    if (text.includes(worktreesFolder(context))) throw new Error('Its result names its worktree.');
    const isLast = endsStep(call, result);
    const created = isLast && !lookup.before ? await this.createdBy(lookup, files, outcome) : undefined;
    const changed = firstChange(before, await lookup.key(), created);
    if (changed !== undefined) throw new Error(`${changed} changed while the step ran.`);
    const newer = before.programs.find(({ changedAt }) => changedAt > (lookup.input.programs?.startedAt ?? Infinity));
    if (newer) throw new Error(`${newer.name} has changed since its MCP server started. Restart the worker.`);

    const entry: Entry = {
      ...{ id, at, result, files },
      spend: spend && { ...spend, reserved_usd: undefined },
      created: created && digestOfAll(created),
      root: text.includes(context.root) ? context.root : undefined,
      pending: isLast || lookup.before?.pending ? undefined : true,
    };
    await lookup.store.put(before.key, JSON.stringify(entry));
    await this.passOn(lookup, before.key, entry, result);
  }

  /** For a model call: leaves a note for the next one, or, after the last, makes the pending entry count. */
  private async passOn(lookup: Lookup, key: string, entry: Entry, result: Json): Promise<void> {
    const { call, context } = this.job;
    const own: Turn['pending'] = entry.pending && { key, id: entry.id, isFirst: !lookup.before };
    const pending = lookup.before?.pending ?? own;
    if (!endsStep(call, result)) return noteTurn(call, context.notes, { id: entry.id, pending });
    const held = pending && (await readEntry(lookup.store, pending.key));
    if (!pending || !held?.pending || held.id !== pending.id) return;
    // Only the first call looks at `creates`: by the second, the agent's tools may be changing those files again.
    const created = pending.isFirst ? await this.createdBy(lookup) : undefined;
    const counting: Entry = { ...held, created: created && digestOfAll(created), pending: undefined };
    await lookup.store.put(pending.key, JSON.stringify(counting));
  }

  /** Undefined if the step names no such files. After a crash, much may have happened to them since it ended. */
  private async createdBy(lookup: Lookup, files?: string[], outcome?: Outcome): Promise<FileState[] | undefined> {
    if (!this.request.creates && !files) return undefined;
    const created = await lookup.created(files);
    const endedAt = this.isOwn || !outcome ? Infinity : this.endOf(outcome);
    const late = created.find(({ changedAt }) => Math.floor(changedAt) > endedAt);
    if (late) throw new Error(`${late.name} changed after the step had ended.`);
    return created;
  }

  /** A command that no worker was watching ended when its supervisor last wrote. */
  private endOf({ at = Date.now() }: Outcome): number {
    const { journal, name, workspace } = this.job;
    const runner = journal.entry(name, 0)?.runner;
    const spool = runner && statSync(`${workspace.liveness.dirOf(runner.id)}/stdout`, { throwIfNoEntry: false });
    return Math.min(at, spool?.mtimeMs ?? at);
  }
}

/** The name of a file that is not as it was. The step may change those that it creates, which its entry then checks. */
function firstChange(before: Key, after: Key, created: FileState[] = []): string | undefined {
  const own = new Set(created.map(({ name }) => name));
  const statesOf = ({ sources, programs }: Key) =>
    new Map([
      ...sources.map(({ name, content, stamp }) => [name, `${content} ${stamp}`] as const),
      ...programs.map(({ name, content }) => [`The program ${name}`, content] as const),
    ]);
  const [old, now] = [statesOf(before), statesOf(after)];
  return [...old.keys(), ...now.keys()].find((name) => !own.has(name) && old.get(name) !== now.get(name));
}
