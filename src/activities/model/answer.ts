/** Finds the answer in the text of a reply, which may also hold the model's thoughts and drafts. */

import { messageOf } from '../../common/errors.ts';
import { jsonSpans } from '../../common/json-spans.ts';
import { parseJson } from '../../common/parse-json.ts';
import type { Schema } from '../../dsl/plan.ts';
import { schemaProblems } from '../../dsl/schema.ts';
import type { Reply } from '../../protocol/model.ts';

/** Thoughts that are never closed take the whole text. */
const OPENING_THOUGHTS = /^(?:\s*(?:<(think|thinking|thought)>.*?(?:<\/\1>|$)|\[THINK\].*?(?:\[\/THINK\]|$)))+\s*/is;
/** Some chat templates put the opening tag in the prompt. A tag in quotes or between spaces is only being mentioned. */
const CLOSING_TAG = /(?<![`"'])(?:(?<! )<\/think>|<\/think>(?! ))(?![`"'])\s*/;

/**
 * Removes the thoughts before an answer. The AI SDK's `extractReasoningMiddleware` removes such tags from the whole
 * text, which would change an answer that quotes them.
 */
export function withoutThoughts(text: string): string {
  if (OPENING_THOUGHTS.test(text)) return text.replace(OPENING_THOUGHTS, '');
  const tag = CLOSING_TAG.exec(text);
  if (tag === null || text.slice(0, tag.index).includes('<think>')) return text;
  const isInJson = jsonSpans(text).some(({ start, end, isClosed }) => isClosed && start < tag.index && tag.index < end);
  return isInJson ? text : text.slice(tag.index + tag[0].length);
}

/**
 * The last JSON that has a field of the schema is the answer, even if it is wrong. Looking further for one that fits
 * could take a draft.
 */
function answerIn(text: string, { fields }: Schema): string {
  const spans = jsonSpans(text).map(({ start, end }) => text.slice(start, end));
  const names = Object.keys(fields);
  const braced = text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1);
  return spans.findLast((span) => names.some((name) => span.includes(name))) ?? spans.at(-1) ?? (braced || text);
}

export function readValue(text: string, schema: Schema): Pick<Reply, 'value' | 'problems'> {
  try {
    const value = parseJson(answerIn(text, schema));
    const problems = schemaProblems(schema.fields, value);
    return problems.length > 0 ? { problems } : { value };
  } catch (error) {
    return { problems: [`the reply is not JSON (${messageOf(error)})`] };
  }
}
