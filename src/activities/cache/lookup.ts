/** Makes the key of one effect, and decides whether the entry under it still counts. It changes nothing. */
import { relative, resolve } from 'node:path';
import type { CacheStore } from '../../client/storage/store.ts';
import { messageOf, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { checkSize } from '../../common/size.ts';
import type { CacheRequest, Effect, EffectCall } from '../../protocol/effects.ts';
import { sha256 } from '../../system/hash.ts';
import { faultInResult } from '../effects/outcome.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';
import { attemptsOf } from '../reuse/earlier.ts';
import { type Bounds, boundsOf, workRoot } from '../sandbox/bounds.ts';
import { type Entry, readEntry, wholeResult, withLastingMasks } from './entry.ts';
import { type FileState, filesIn, statIfThere } from './files.ts';
import { type Input, inputOf } from './input.ts';
import { findPrograms } from './programs.ts';
import { type Turn, turnBefore } from './turns.ts';

/** Raise it when an old entry would be misread. */
const FORMAT = 1;

export interface Subject {
  call: EffectCall;
  effect: Effect;
  performer: Performer<Effect>;
  context: EffectContext;
}

/** The key, and the files that went into it. */
export interface Key {
  key: string;
  sources: FileState[];
  programs: FileState[];
}

export interface Hit {
  entry: Entry;
  /** Not masked yet. */
  result: Json;
}

export class Lookup {
  private constructor(
    private readonly subject: Subject,
    private readonly request: CacheRequest,
    readonly store: CacheStore,
    private readonly bounds: Bounds,
    readonly input: Input,
    /** Of a model call after its agent's first. */
    readonly before: Turn | undefined,
  ) {}

  /** Throws if the effect can have no entry, mostly for a reason that will also fail it. */
  static async of(subject: Subject, request: CacheRequest, store: CacheStore): Promise<Lookup> {
    const { call, effect, performer, context } = subject;
    if (request.undoable && effect.type !== 'model')
      throw new Error('A step around it has an `undo`, after which an entry would stand for work that is gone.');
    const untrusted = Boolean(effect.untrusted || effect.afterWrite || context.run.foreignCache);
    const bounds = { ...boundsOf(effect, context, 'shell'), untrusted };
    const before = turnBefore(call, context.notes);
    const input = await inputOf(performer, effect, context, bounds);
    const own = [input.value, relative(workRoot(bounds), bounds.cwd), [request.key], request.creates, before?.id];
    const value = withLastingMasks(own, effect.type, context);
    return new Lookup(subject, request, store, bounds, { ...input, value }, before);
  }

  /** Whether the effect is to run in any case, and replace the entry. */
  get isRefresh(): boolean {
    const { call, context } = this.subject;
    const isAgain = (call.since ?? 0) > 0 || attemptsOf(call).some(([, attempt]) => attempt > 1);
    return Boolean(isAgain || context.run.noCache || this.request.refresh);
  }

  /** Reads the files, so each call may give another key. */
  async key(): Promise<Key> {
    const { input, bounds, store } = this;
    const sources: FileState[] = [];
    // An agent's later calls have the first one's entry in their keys, and its tools may have moved the sources by then.
    for (const given of (this.before ? undefined : this.request.sources) ?? []) {
      const files = await this.filesOf('sources', given);
      if (files.length === 0) throw this.error(`\`cache.sources\` has ${given}, which matches no file.`);
      for (const file of files) sources.push(file);
    }
    if (input.reads && statIfThere(input.reads)?.isFile()) sources.push(...(await filesIn(input.reads, bounds, store)));

    const found = input.programs && (await findPrograms(input.programs, bounds, store));
    // A program that the step builds is its result, and not its input.
    const built = this.request.creates?.map((given) => resolve(bounds.cwd, given)) ?? [];
    const programs = found?.files.filter(({ path }) => !built.includes(path)) ?? [];
    const key = sha256(JSON.stringify([FORMAT, input.value, contentOf(sources), found?.folders, contentOf(programs)]));
    return { key, sources, programs };
  }

  /** @param waitedFor the `id` of an equal call that has just ended. Its entry counts even if it is pending. */
  async find(key: string, waitedFor?: string): Promise<Hit | undefined> {
    const { effect, performer, context } = this.subject;
    const entry = await readEntry(this.store, key);
    if (entry === undefined || (entry.root ?? context.root) !== context.root) return undefined;
    if (entry.pending && entry.id !== waitedFor) return undefined;
    // An entry from the future shows that a clock is wrong, and so its age is unknown.
    if (Math.abs(Date.now() - entry.at) > (this.request.ttlMs ?? Infinity)) return undefined;
    try {
      if (entry.created !== undefined && entry.created !== digestOfAll(await this.created(entry.files)))
        return undefined;
      const result = wholeResult(entry, context);
      checkSize(result, context.run.maxValueBytes, 'The result');
      // `schema` and `ok_exit` may have changed.
      return faultInResult(performer, effect, result) ? undefined : { entry, result };
    } catch {
      return undefined;
    }
  }

  /** The files in `creates`, and these further ones. Throws if one is missing. */
  async created(changed: string[] = []): Promise<FileState[]> {
    const { bounds, store } = this;
    const files: FileState[] = [];
    for (const given of this.request.creates ?? []) {
      const found = await this.filesOf('creates', given);
      if (found.length === 0) throw this.error(`\`cache.creates\` has ${given}, which matches no file.`);
      for (const file of found) files.push(file);
    }
    for (const path of changed) files.push(...(await filesIn(resolve(workRoot(bounds), path), bounds, store)));
    return files;
  }

  private filesOf(list: string, given: string): Promise<FileState[]> {
    return filesIn(given, this.bounds, this.store).catch((error) => {
      const message = `\`cache.${list}\` has ${given}. ${messageOf(error)}`;
      throw error instanceof QanatError && error.kind === 'denied'
        ? new QanatError('denied', message)
        : this.error(message);
    });
  }

  /** It has the step's own kind, so `retry` and `continue` treat it like the failure that a missing file would cause. */
  private error(message: string): QanatError {
    const { type } = this.subject.effect;
    return new QanatError(type === 'shell' || type === 'tool' ? type : 'agent', message);
  }
}

const contentOf = (files: FileState[]) => files.map(({ name, content }) => [name, content]);

export const digestOfAll = (files: FileState[]): string => sha256(JSON.stringify(contentOf(files)));
