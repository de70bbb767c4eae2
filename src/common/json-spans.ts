/** Finds JSON inside the prose of a model's reply. */

const JSON_START = /(?:\[\s*)?\{\s*(?:["']|\w+\s*:)/g;
const JSON_TOKEN = /"(?:[^"\\\n]|\\.)*"|[{}[\]]/g;

export interface JsonSpan {
  start: number;
  end: number;
  isClosed: boolean;
}

/** The outermost stretches of a text that start like a JSON object or a list of them, valid or not. */
export function jsonSpans(text: string): JsonSpan[] {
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
