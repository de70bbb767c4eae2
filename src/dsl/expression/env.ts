import { QanatError } from '../../common/errors.ts';
import { isMap, type Json, type JsonMap } from '../../common/json.ts';
import { checkReadable, isUnreadable } from '../../common/masks.ts';
import { clip, didYouMean } from '../../common/text.ts';
import { hasKey } from './masked.ts';
import type { Path } from './syntax.ts';
import { describe } from './values.ts';

/** What an expression or a template can see. Evaluation changes only the meter, and keeps neither this nor `ctx`. */
export interface Env {
  /** The named stores. */
  ctx: JsonMap;
  pipe: Json;
  item?: Json;
  acc?: Json;
  /** What a `collect` sees beside the stores: branch names, and `dropped`. */
  names?: JsonMap;
  run?: JsonMap;
  /** Each evaluation adds its work: about one unit a node or an element. */
  meter: { work: number };
  /** Of the run, if there is one. */
  config?: { context: { format?: number } };
}

/** A run of format 1 rounds the numbers that it decodes, and must do so again when it is replayed. */
export const isFormat1 = ({ config }: Env): boolean => config !== undefined && config.context.format === undefined;

export type Evaluator = (env: Env) => Json;

const { isArray } = Array;
const { hasOwn, keys } = Object;

/** Reads a path whose first name is found by `root`, or else in the environment. */
export function compilePath(path: Path, root?: Evaluator): Evaluator {
  const fields = path.fields.map((field) => field.name);
  const start = root ?? compileName(path.name);
  if (fields.length === 0) return !root && path.name === 'ctx' ? (env) => ({ ...env.ctx }) : (env) => read(start(env));
  return (env) => {
    const base = start(env);
    const value = lookUp(base, fields);
    if (value === undefined) throw missingField(path.name, base, fields);
    return value;
  };
}

/** Follows fields through a value's own data. */
export function lookUp(base: Json, fields: string[]): Json | undefined {
  let value: Json | undefined = base;
  for (let index = 0; index < fields.length && value !== undefined; index++) {
    if (typeof value !== 'object' || value === null || isArray(value)) return void read(value);
    const field = fields[index] as string;
    value = hasKey('A field', value, field) ? value[field] : undefined;
  }
  return value === undefined ? value : read(value);
}

/** To read an unreadable value is to use it. */
function read(value: Json): Json {
  if (isUnreadable(value)) checkReadable(value);
  return value;
}

function fieldOf(map: JsonMap | undefined, name: string): Json | undefined {
  return map !== undefined && hasOwn(map, name) ? map[name] : undefined;
}

function compileName(name: string): Evaluator {
  if (name === 'ctx') return (env) => env.ctx;
  if (name === 'pipe') return (env) => env.pipe;
  // Outside a loop these are names like any other: a callee gets them as stores, through `pass`.
  if (name === 'item') return (env) => (env.item !== undefined ? env.item : named(env, name));
  if (name === 'acc') return (env) => (env.acc !== undefined ? env.acc : named(env, name));
  return (env) => named(env, name);
}

function named(env: Env, name: string): Json {
  let value = fieldOf(env.names, name);
  if (value === undefined) value = fieldOf(env.ctx, name);
  if (value === undefined && name === 'run') value = env.run;
  if (value === undefined) throw new QanatError('expression', `Unknown name '${name}'.${adviceForName(env, name)}`);
  return value;
}

function adviceForName(env: Env, name: string): string {
  if (name === 'item') return " It exists only in the 'do' of a for_each or a fold.";
  if (name === 'acc') return " It exists only in the 'do' of a fold.";
  const stores = [...keys(env.names ?? {}), ...keys(env.ctx)];
  return didYouMean(name, [...stores, 'ctx', 'pipe', 'true', 'false', 'null']) || listing('The stores', stores);
}

function missingField(root: string, base: Json, fields: string[]): QanatError {
  let holder = base;
  let depth = 0;
  for (const field of fields) {
    const next = lookUp(holder, [field]);
    if (next === undefined) break;
    holder = next;
    depth++;
  }
  const field = fields[depth] as string;
  const where = [root, ...fields.slice(0, depth)].join('.');
  const reason = isMap(holder)
    ? `${where} has no '${field}'.${didYouMean(field, keys(holder)) || listing('Its keys', keys(holder))}`
    : `${where} is ${describe(holder)}, not a map.`;
  return new QanatError('expression', `Cannot read ${[root, ...fields].join('.')}: ${reason}`);
}

function listing(title: string, names: string[]): string {
  return names.length > 0 ? ` ${title}: ${clip(names.slice(0, 100).join(', '), 200)}.` : '';
}
