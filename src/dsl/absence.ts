/** A `null` in a field that is not required is absence. Models and APIs write it in place of leaving the field out. */
import { isMap, type Json, type JsonMap, own, setOwn } from '../common/json.ts';
import type { FieldType, InputField } from './plan.ts';

export const isRequired = (field: InputField): boolean => field.required !== false && field.default === undefined;

/** Whether its declaration says that `null` is one of its values. */
export const isNullable = (field: FieldType): boolean =>
  field.nullable === true || (field.type === 'enum' && field.values.includes(null));

/** The value without such fields, at any depth. Parts that have none are not copied. */
export function withoutAbsent<T extends Json>(fields: Record<string, InputField>, value: T): T {
  if (!isMap(value)) return value;
  let copy: JsonMap | undefined;
  for (const name in fields) {
    const [field, given] = [fields[name] as InputField, own<Json>(value, name)];
    if (given === undefined) continue;
    const kept = given === null && !isRequired(field) && !isNullable(field) ? undefined : within(field, given);
    if (kept === given) continue;
    copy ??= { ...value };
    if (kept === undefined) delete copy[name];
    else setOwn(copy, name, kept);
  }
  return (copy ?? value) as T;
}

function within(field: FieldType, value: Json): Json {
  if (field.type === 'object') return withoutAbsent(field.fields, value);
  if (field.type !== 'list' || field.of.type !== 'object' || !Array.isArray(value)) return value;
  const list = value.map((element) => within(field.of, element));
  return list.every((element, index) => element === value[index]) ? value : list;
}
