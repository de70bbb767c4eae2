/** Finds the answer in the text of a reply, which may also hold the model's thoughts and drafts. */
import { messageOf } from '../../common/errors.ts';
import { parseJson } from '../../common/parse-json.ts';
import type { Schema } from '../../dsl/plan.ts';
import { schemaProblems } from '../../dsl/schema.ts';
import type { Reply } from '../../protocol/model.ts';

/** Thoughts that are never closed take the whole text. */
const OPENING_THOUGHTS = /^(?:\s*(?:<(think|thinking|thought)>.*?(?:<\/\1>|$)|\[THINK\].*?(?:\[\/THINK\]|$)))+\s*/is;
/** Some chat templates put the opening tag in the prompt. A tag in quotes or between spaces is only being mentioned. */
const CLOSING_TAG = /(?<![`"'])(?:(?<! )<\/think>|<\/think>(?! ))(?![`"'])\s*/;
const JSON_START = /(?:\[\s*)?\{\s*(?:["']|\w+\s*:)/g;
const JSON_TOKEN = /"(?:[^"\\\n]|\\.)*"|[{}[\]]/g;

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

/** The outermost stretches of a text that start like a JSON object or a list of them, valid or not. */
function jsonSpans(text: string): { start: number; end: number; isClosed: boolean }[] {
  const spans = [];
  const [starts, tokens] = [new RegExp(JSON_START), new RegExp(JSON_TOKEN)];
  for (let found = starts.exec(text); found !== null; found = starts.exec(text)) {
    let depth = 0;
    tokens.lastIndex = found.index;
    do {
      const token = tokens.exec(text)?.[0];
      if (token === undefined) return [...spans, { start: found.index, end: text.length, isClosed: false }];
      if (token.length === 1) depth += '{['.includes(token) ? 1 : -1;
    } while (depth > 0);
    spans.push({ start: found.index, end: tokens.lastIndex, isClosed: true });
    starts.lastIndex = tokens.lastIndex;
  }
  return spans;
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
