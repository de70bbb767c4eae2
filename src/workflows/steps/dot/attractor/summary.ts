/** What an agent is told of the run so far. No model writes it, so it costs nothing and is the same in a retry. */
import { shown } from '../../../../common/masks.ts';
import { clip, clipMiddle, preview } from '../../../../common/text.ts';
import type { Memory, NodeEnd, WalkState, Work } from '../../../../dsl/dot/plan.ts';
import { toText } from '../../../../dsl/expression/values.ts';

/** About four characters make a token. */
const CHARACTERS = { 'summary:low': 2400, 'summary:medium': 6000, compact: 8000, 'summary:high': 12_000, full: 12_000 };
const MAX_LISTED = 20;
const MAX_QUOTED = 8;
const MAX_KEYS = 40;
const VALUE_CHARACTERS = 500;
/** The summary says these in other words. */
const SAID_ELSEWHERE = /^(graph\.|last_|tool\.|parallel\.results|human\.gate\.)/;

/** Adds a visit to the recent ones. The branches of a fan-out each count as one. */
export function remember(
  state: WalkState,
  handler: Work['handler'],
  { text, summary = text, branches }: NodeEnd,
): void {
  const { name, report } = state.last as NonNullable<WalkState['last']>;
  const visits =
    handler === 'fan_out' && branches
      ? branches.map((branch) => ({ name: branch.name, outcome: branch.report.outcome, text: branch.text }))
      : [{ name, outcome: report.outcome, text: [summary, report.notes].filter(Boolean).join('\n') }];
  const kept = visits.map((visit) => ({ ...visit, text: clipMiddle(shown(visit.text).trim(), CHARACTERS.full) }));
  state.recent = [...state.recent, ...kept].slice(-MAX_LISTED);
  state.worked += kept.length;
}

/** @param known how many visits the agent's conversation already knows of. */
export function summaryOf(
  { context, recent, worked }: WalkState,
  fidelity: NonNullable<Memory['fidelity']>,
  known?: number,
): string {
  const goal = toText(context['graph.goal'] ?? '');
  const opening = goal !== '' && known === undefined ? [`Goal: ${goal}`] : [];
  if (fidelity === 'truncate') return opening.join('');

  const visits = recent.slice(Math.max(0, recent.length - (worked - (known ?? 0))));
  const latest = visits.filter(({ name }, index) => visits.findLastIndex((each) => each.name === name) === index);
  const quoted = latest.filter(({ text }) => text !== '').slice(-MAX_QUOTED);
  const texts = shareRoom(
    quoted.map(({ text }) => text),
    CHARACTERS[fidelity],
  );
  const values = Object.entries(context)
    .filter(([key]) => !SAID_ELSEWHERE.test(key))
    .slice(-MAX_KEYS)
    .map(
      ([key, value]) =>
        `- ${key}: ${typeof value === 'string' ? clip(shown(value), VALUE_CHARACTERS) : preview(shown(value), VALUE_CHARACTERS)}`,
    );
  const section = (title: string, lines: string[]) => (lines.length > 0 ? [[title, ...lines].join('\n')] : []);
  return [
    ...opening,
    ...section(
      known === undefined ? 'Steps so far:' : 'Steps since your last reply:',
      visits.map(({ name, outcome }) => `- ${name}: ${outcome}`),
    ),
    ...section('Context:', values),
    ...quoted.map(({ name }, index) => `Result of ${name}:\n${texts[index]}`),
  ].join('\n\n');
}

/** Cuts texts to fit together. Each has an equal share, and the long ones get what the short ones leave. */
export function shareRoom(texts: string[], room: number): string[] {
  let [left, count] = [room, texts.length];
  for (const length of texts.map((text) => text.length).sort((a, b) => a - b)) {
    if (length > left / count) break;
    [left, count] = [left - length, count - 1];
  }
  return count === 0 ? texts : texts.map((text) => clipMiddle(text, Math.floor(left / count)));
}
