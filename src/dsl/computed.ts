/** The settings that may be an `!expr`. Each is evaluated when its step or pipeline begins, and then acts as a literal. */
import { parseDuration, parseRate, withinSleepLimit } from '../common/duration.ts';
import { QanatError } from '../common/errors.ts';
import type { Json } from '../common/json.ts';
import { compile, type Env } from './expression/compile.ts';
import { mismatch } from './expression/values.ts';
import type { Computed } from './plan.ts';

interface Setting {
  /** Where the plan has its literal. */
  field: string;
  wanted: string;
  /** Undefined if the value is wrong. */
  read(value: Json): Json | undefined;
}

export const RATE = 'a rate such as 20/s, 100/m or 1000/h';

const SETTINGS: Record<keyof Computed, Setting> = {
  timeout: {
    field: 'timeoutMs',
    wanted: 'seconds, or a duration such as 90s or 1h30m, above 0',
    read: (value) => parseDuration(value) || undefined,
  },
  max_parallel: {
    field: 'maxParallel',
    wanted: 'a whole number of at least 1',
    read: (value) => (typeof value !== 'object' && /^[1-9]\d{0,14}$/.test(String(value)) ? Number(value) : undefined),
  },
  rate: { field: 'intervalMs', wanted: RATE, read: parseRate },
  model: {
    field: 'model',
    wanted: 'the name of a model in qanat.yaml',
    read: (value) => (typeof value === 'string' && value !== '' ? value : undefined),
  },
};

export function withComputed<T extends { kind?: string; computed?: Computed }>(owner: T, env: Env): T {
  if (owner.computed === undefined) return owner;
  const fields = Object.entries(owner.computed).map(([key, source]) => {
    const { field, wanted, read } = SETTINGS[key as keyof Computed];
    const value = compile(source)(env);
    if ((owner.kind === 'ask' || owner.kind === 'wait') && value === 'never') return [field, undefined];
    const setting = read(value);
    if (setting === undefined) throw mismatch(`\`${key}\``, wanted, value);
    const time = key === 'timeout' && withinSleepLimit(setting as number, setting as number);
    if (time && 'problem' in time) throw new QanatError('expression', `\`timeout\` ${time.problem}`);
    return [field, setting];
  });
  return { ...owner, ...Object.fromEntries(fields) };
}
