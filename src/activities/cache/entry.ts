/** What the cache keeps of one success. */
import type { CacheStore } from '../../client/storage/store.ts';
import { findText, type Json } from '../../common/json.ts';
import { hasMask } from '../../common/masks.ts';
import type { Effect } from '../../protocol/effects.ts';
import type { Spend } from '../../protocol/result.ts';
import type { EffectContext } from '../effects/performer.ts';
import { Masks } from '../masks.ts';

export interface Entry {
  /** Of the outcome that made it. */
  id: string;
  /** Unix milliseconds. */
  at: number;
  /** With lasting masks in place of its secrets. */
  result: Json;
  spend?: Spend;
  /** The files that a tool said it changed, relative to the project. They count like those of `creates`. */
  files?: string[];
  /** The digest of all those files, as the step left them. */
  created?: string;
  /** The project's folder, if the result names it. In any other folder the result would be wrong. */
  root?: string;
  /** It is a model's reply, and its agent has not succeeded yet. */
  pending?: true;
}

/** An entry that a power cut left short counts as missing. */
export async function readEntry(store: CacheStore, key: string): Promise<Entry | undefined> {
  const text = await store.get(key);
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

const holdsMask = (value: unknown) => findText(value, (text) => hasMask(text) || undefined) === true;

/** A run's own masks mean nothing to another run or workspace. These do, for as long as the secret keeps its value. */
const lastingMasks = ({ run, settings }: EffectContext) =>
  new Masks({ run: { ...run, journal: 'cache', chain: undefined }, settings: { ...settings, maskKey: undefined } });

export function withLastingMasks<T>(value: T, type: Effect['type'], context: EffectContext): T {
  if (!holdsMask(value)) return value;
  const whole = new Masks(context).restore(value, { untrusted: false });
  return lastingMasks(context).apply(whole, type === 'model' ? 'model' : 'step');
}

/** The result as its effect first gave it, to be masked for this run. Throws if one of its secrets has changed. */
export function wholeResult({ result }: Entry, context: EffectContext): Json {
  return holdsMask(result) ? lastingMasks(context).restore(result, { untrusted: false }) : result;
}
