/** For `--dry-run`: what the cache would answer now. It performs only the reads that cost nothing. */
import type { CacheStore } from '../../client/storage/store.ts';
import type { Json } from '../../common/json.ts';
import type { CacheRequest, EffectCall, Outcome } from '../../protocol/effects.ts';
import { maskResult, prepareWhole } from '../effects/masking.ts';
import { performerOf, withoutLargeStdin } from '../effects/perform.ts';
import type { EffectContext } from '../effects/performer.ts';
import { BUILT_IN } from '../tools/builtin/index.ts';
import { Lookup, type Subject } from './lookup.ts';
import { noteTurn } from './turns.ts';

export class Forecast {
  private readonly context: EffectContext;
  private readonly store: CacheStore;

  constructor(run: Pick<EffectContext, 'run' | 'root' | 'runDir' | 'settings' | 'tools'>, store: CacheStore) {
    const notes = new Map<string, Json>();
    this.context = {
      ...run,
      signal: new AbortController().signal,
      notes: { read: (name) => notes.get(name), write: (name, note) => void notes.set(name, note) },
    } as EffectContext;
    this.store = { ...store, put: async () => {} };
  }

  /** `isHit` is undefined if the effect has no `cache`, or if only a worker can make its key. */
  async of(call: EffectCall): Promise<{ outcome?: Outcome; isHit?: boolean }> {
    const { context } = this;
    const { effect } = withoutLargeStdin(call);
    const subject = { call, effect, context, performer: await performerOf(effect) };
    const hit = call.cache && (await this.find(subject, call.cache));
    const result = hit ? hit.result : await this.read(subject).catch(() => undefined);
    const isHit = hit === undefined ? undefined : hit !== false;
    if (result === undefined) return { isHit };
    const { key, step } = call;
    const base = { key, step, type: effect.type, id: key, print: '', input: '', ms: 0 };
    return { isHit, outcome: { ...base, result: maskResult(result, effect.type, context) } };
  }

  private async find(subject: Subject, request: CacheRequest): Promise<{ result: Json } | false | undefined> {
    const lookup = await Lookup.of(subject, request, this.store).catch(() => undefined);
    if (lookup === undefined) return undefined;
    const key = lookup.isRefresh ? undefined : await lookup.key().catch(() => undefined);
    const hit = key && (await lookup.find(key.key));
    if (hit) noteTurn(subject.call, subject.context.notes, { id: hit.entry.id });
    return hit ?? false;
  }

  private async read({ effect, performer, context }: Subject): Promise<Json | undefined> {
    const name = effect.type === 'tool' && context.tools.identify(context.settings, effect.name).name;
    const isRead = BUILT_IN.some((tool) => tool.name === name && tool.readOnly);
    if (!isRead && effect.type !== 'conversation') return undefined;
    const work = await prepareWhole(performer, effect, context);
    return work.repeat === 'free' && 'run' in work ? (await work.run()).result : undefined;
  }
}
