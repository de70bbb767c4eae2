/** How a node says that it ended: its outcome, the edge that it prefers, and what it adds to the context. */
import { messageOf, QanatError } from '../../../common/errors.ts';
import { isMap, type Json, type JsonMap, own } from '../../../common/json.ts';
import { type JsonSpan, jsonSpans } from '../../../common/json-spans.ts';
import { parseJson } from '../../../common/parse-json.ts';
import type { DotEdge, Report } from '../plan.ts';

/** The runners spell these in two ways. */
const SPELLINGS = { succeeded: 'success', partially_succeeded: 'partial_success', failed: 'fail', failure: 'fail' };
const REPORT_KEY =
  /\b(outcome|status|preferred_(next_)?label|suggested_next_ids|context_updates|best_id)["']?\s*:\s*["'[{a-z]/i;
const ACCELERATOR = /^\s*(?:\[(\w+)\]\s*|(\w)\)\s*|(\w) - )/;

export function outcomeWord(written: string): string {
  const word = written.trim().toLowerCase();
  return own<string>(SPELLINGS, word) ?? word;
}

export const isSuccess = (outcome: string): boolean => outcome === 'success' || outcome === 'partial_success';

/** The key and the text of a label such as `[A] Approve`. Without a key of its own, it has its first letter. */
export function splitLabel(label: string): { key: string; text: string } {
  const [prefix = '', ...keys] = ACCELERATOR.exec(label) ?? [];
  const text = label.slice(prefix.length).trim();
  return { key: keys.find(Boolean) ?? [...text][0] ?? '', text };
}

/** What a person chooses in order to take an edge. */
export const choiceOf = ({ label, to }: DotEdge): string => label?.trim() || to;

export const isSameLabel = (a: string, b: string): boolean =>
  splitLabel(a).text.toLowerCase() === splitLabel(b).text.toLowerCase();

/** Undefined if the value has none of a report's fields. */
export function reportOf(value: Json): Report | undefined {
  if (!isMap(value)) return undefined;
  const text = (...keys: string[]) => keys.map((key) => own(value, key)).find((each) => typeof each === 'string');
  const { suggested_next_ids: ids, context_updates: given } = value;
  const updates = isMap(given) ? given : undefined;
  const outcome = text('outcome', 'status');
  const rest = {
    label: text('preferred_label', 'preferred_next_label') || undefined,
    suggested: ids ? [ids].flat().map(String) : undefined,
    updates: updates && withoutGateKeys(updates),
    best: text('best_id'),
  };
  if (outcome === undefined && Object.values(rest).every((field) => field === undefined)) return undefined;
  const score = [value.score, updates?.score].find((each) => typeof each === 'number');
  return { outcome: outcomeWord(outcome || 'success'), ...rest, score, notes: text('failure_reason', 'notes') };
}

/** Only a person's answer sets these. */
function withoutGateKeys(updates: JsonMap): JsonMap {
  return Object.fromEntries(Object.entries(updates).filter(([key]) => !/^(context\.)?human(\.gate|$)/.test(key)));
}

/**
 * The last JSON object of a reply that is a report, and the reply without it.
 *
 * @throws `schema` if the reply ends with one that is not JSON. To pass over it could take a failure for a success.
 */
export function reportInReply(reply: string): { report?: Report; rest: string } {
  const without = ({ start, end }: JsonSpan) =>
    `${reply.slice(0, start).replace(/```\w*\s*$/, '')}${reply.slice(end).replace(/^\s*```/, '')}`.trim();
  for (const span of jsonSpans(reply).reverse()) {
    const json = reply.slice(span.start, span.end);
    if (!REPORT_KEY.test(json)) continue;
    try {
      const report = reportOf(parseJson(json));
      if (report) return { report, rest: without(span) };
    } catch (error) {
      // Anywhere else it is code that the reply quotes.
      if (/\boutcome["']?\s*:/.test(json) && /^[\s`]*$/.test(reply.slice(span.end)))
        throw new QanatError('schema', `The outcome at the end of the reply is not JSON: ${messageOf(error)}`);
    }
  }
  return { rest: reply };
}
