/** Asking for a reply that fits a schema, and reading it. */
import type { JSONSchema7 } from '@ai-sdk/provider';
import { messageOf } from '../../common/errors.ts';
import { parseJson } from '../../common/parse-json.ts';
import type { FieldType, Schema } from '../../dsl/plan.ts';
import { schemaProblems, toJsonSchema } from '../../dsl/schema.ts';
import type { Reply } from '../../protocol/model.ts';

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

/** Where the answer may be, likeliest first: of several fenced blocks, the last is the final one. */
function candidates(text: string): string[] {
  const whole = text.replace(/^\s*<think>[\s\S]*?<\/think>/, '').trim();
  // A line of JSON never starts with a backtick, so no fence is found inside a string.
  const fenced = whole.split(/^[ \t]*```.*$/m).filter((_, index) => index % 2 === 1);
  const braced = whole.slice(whole.indexOf('{'), whole.lastIndexOf('}') + 1);
  return [whole, ...fenced.reverse(), braced];
}

/** Checks only the first JSON that it finds. Looking further for one that fits could take a draft for the answer. */
export function readValue(text: string, { fields }: Schema): Pick<Reply, 'value' | 'problems'> {
  let reason = 'it is empty';
  for (const candidate of candidates(text).filter(Boolean)) {
    try {
      const value = parseJson(candidate);
      const problems = schemaProblems(fields, value);
      return problems.length > 0 ? { problems } : { value };
    } catch (error) {
      reason = messageOf(error);
    }
  }
  return { problems: [`the reply is not JSON (${reason})`] };
}
