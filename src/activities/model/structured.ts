/** Asking for a reply that fits a schema. */
import type { JSONSchema7 } from '@ai-sdk/provider';
import type { FieldType, Schema } from '../../dsl/plan.ts';
import { toJsonSchema } from '../../dsl/schema.ts';

/** Said even where the provider enforces the schema: some servers take the setting and ignore it. */
export function schemaInstruction({ fields }: Schema): string {
  const schema = JSON.stringify(toJsonSchema(fields));
  return `Your final reply must be one JSON object, with no text around it, that fits this JSON Schema:\n${schema}`;
}

/** Providers enforce only objects that allow no further fields. */
function closed(schema: JSONSchema7): JSONSchema7 {
  if (schema.items) return { ...schema, items: closed(schema.items as JSONSchema7) };
  const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => [name, closed(field as JSONSchema7)]);
  return fields.length > 0
    ? { ...schema, properties: Object.fromEntries(fields), additionalProperties: false }
    : schema;
}

export const enforcedSchema = ({ fields }: Schema): JSONSchema7 => closed(toJsonSchema(fields));

/** Whether OpenAI's strict mode takes it: no field is optional, no object is free-form and no enum is mixed. */
export function isStrict(field: FieldType): boolean {
  if (field.type === 'list') return isStrict(field.of);
  if (field.type === 'enum') return field.values.every((value) => typeof value === 'string');
  if (field.type !== 'object') return field.type !== 'any';
  const fields = Object.values(field.fields);
  return fields.length > 0 && fields.every((inner) => inner.required !== false && isStrict(inner));
}
