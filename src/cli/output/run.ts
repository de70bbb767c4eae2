import type { RunState, RunSummary } from '../../client/inspect/runs.ts';
import type { Json } from '../../common/json.ts';
import { clip } from '../../common/text.ts';
import { duration } from '../../render/layout.ts';
import { cyan, dim, green, indent, lines, red, type Text, yellow } from '../../render/text.ts';

const MAX_VALUE_CHARS = 20_000;
const MAX_VALUE_LINES = 200;
const COLOURS = { running: cyan, waiting: yellow, ok: green, error: red, cancelled: yellow };

export function stateText(state: RunState, dropped = 0, sampled = false): Text {
  return [
    COLOURS[state](state),
    sampled && yellow(', a sample'),
    dropped > 0 && yellow(`, ${dropped.toLocaleString('en')} dropped`),
  ];
}

export function localTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace('T', ' ');
}

export function timeTaken({ started_at, ended_at }: Pick<RunSummary, 'started_at' | 'ended_at'>): string {
  return duration((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at));
}

/** A value under a title, cut if it is long. `whole` is the command that prints all of it. */
export function valueText(title: string, value: Json | undefined, whole: string): Text {
  if (value === undefined || value === '') return undefined;
  const text = typeof value === 'string' ? value : JSON.stringify(value, null, 2);
  const shown = clip(text, MAX_VALUE_CHARS).split('\n').slice(0, MAX_VALUE_LINES).join('\n');
  return lines(dim(title), indent(shown), shown !== text && dim(`  (cut here; all of it: ${whole})`));
}
