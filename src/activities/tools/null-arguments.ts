/** Models write `null` for an argument that they mean to leave out. */
import { isMap, type Json, type JsonMap, own } from '../../common/json.ts';

/** The schema itself, and those of which a value must fit one. A `$ref` is followed within the tool's own schema. */
function choicesOf(schema: Json | undefined, root: JsonMap, seen = new Set<Json>()): JsonMap[] {
  if (!isMap(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const path = typeof schema.$ref === 'string' ? schema.$ref.split('/').slice(1) : undefined;
  const target = path?.reduce<Json | undefined>((node, key) => (isMap(node) ? own(node, key) : undefined), root);
  const inner = [target, schema.anyOf, schema.oneOf, schema.allOf].flat().filter(isMap);
  return inner.length > 0 && !schema.type ? inner.flatMap((each) => choicesOf(each, root, seen)) : [schema];
}

function takesNull({ type, enum: values, nullable }: JsonMap): boolean {
  if (nullable === true) return true;
  return Array.isArray(values) ? values.includes(null) : type === undefined || [type].flat().includes('null');
}

/** The arguments without each `null` that is neither required nor a value that its schema allows, at any depth. */
export function withoutNullArguments(args: JsonMap, root: JsonMap): JsonMap {
  const clean = (value: Json, schemas: JsonMap[]): Json => {
    if (Array.isArray(value)) {
      const items = schemas.flatMap((schema) => choicesOf(schema.items, root));
      return value.map((element) => clean(element, items));
    }
    if (!isMap(value) || schemas.length === 0) return value;
    const entries = Object.entries(value).flatMap(([key, given]) => {
      const declared = schemas.flatMap(({ properties }) =>
        isMap(properties) ? choicesOf(own(properties, key), root) : [],
      );
      const isRequired = schemas.some(({ required }) => Array.isArray(required) && required.includes(key));
      const isAbsent = given === null && !isRequired && declared.length > 0 && !declared.some(takesNull);
      return isAbsent ? [] : [[key, clean(given, declared)]];
    });
    return Object.fromEntries(entries);
  };
  return clean(args, choicesOf(root, root)) as JsonMap;
}
