/** A question as the form of an elicitation, which has only flat fields. */
import type { ElicitRequestFormParams, ElicitResult } from '@modelcontextprotocol/server';
import { messageOf, QanatError } from '../common/errors.ts';
import type { Json, JsonMap } from '../common/json.ts';
import { parseJson } from '../common/parse-json.ts';
import { toJsonSchema } from '../dsl/schema.ts';
import type { Question } from '../protocol/messages.ts';

const FORM_KEYS = ['type', 'description', 'enum', 'minimum', 'maximum'];

/** No choice has a default, so that a form that is sent back untouched approves nothing. */
function schemaOf({ choices, schema }: Question): { properties: Record<string, JsonMap>; required: string[] } {
  if (!schema) return { properties: { answer: { type: 'string', enum: choices ?? [] } }, required: ['answer'] };
  return toJsonSchema(schema.fields) as ReturnType<typeof schemaOf>;
}

/** Any other field is typed as JSON. */
const isFlat = ({ type, enum: values }: JsonMap) =>
  type === 'string' || (values === undefined && ['number', 'integer', 'boolean'].includes(type as string));

/** @param problem why the last answer was not taken. */
export function formOf(question: Question, problem?: string): ElicitRequestFormParams {
  const { properties, required } = schemaOf(question);
  const fields = Object.entries(properties).map(([name, field]) => {
    if (isFlat(field))
      return [name, Object.fromEntries(Object.entries(field).filter(([key]) => FORM_KEYS.includes(key)))];
    const { description = '', ...type } = field;
    return [name, { type: 'string', description: `${description} (as JSON: ${JSON.stringify(type)})`.trim() }];
  });
  return {
    mode: 'form',
    message: problem ? `${question.prompt}\n\nThe last answer was not taken. ${problem}` : question.prompt,
    requestedSchema: { type: 'object', properties: Object.fromEntries(fields), required },
  };
}

/** The answer in a form that was filled in. The run checks it, as it checks any other. */
export function answerOf(question: Question, content: ElicitResult['content'] = {}): Json {
  if (!question.schema) return content.answer ?? null;
  const fields = Object.entries(schemaOf(question).properties).flatMap(([name, field]) => {
    const value = Object.hasOwn(content, name) ? content[name] : undefined;
    if (value === undefined || isFlat(field)) return value === undefined ? [] : [[name, value]];
    try {
      return value === '' ? [] : [[name, parseJson(String(value))]];
    } catch (error) {
      throw new QanatError('invalid', `${name} is not JSON: ${messageOf(error)}`);
    }
  });
  return Object.fromEntries(fields);
}
