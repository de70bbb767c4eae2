import stringWidth from 'string-width';
import type { Spend } from '../protocol/result.ts';
import { dim, escapeControls, render, type Text } from './text.ts';

const graphemes = new Intl.Segmenter();

export const widthOf = (text: Text): number => stringWidth(render(text));

/** Text on one line, cut to at most this many columns. */
export function fit(text: string, columns: number): string {
  // No terminal is so wide that a longer text could fit.
  const line = escapeControls(text.slice(0, 2000).replace(/\s+/g, ' ').trim());
  if (stringWidth(line) <= columns) return line;
  let kept = '';
  let room = columns - 1;
  for (const { segment } of graphemes.segment(line)) {
    room -= stringWidth(segment);
    if (room < 0) break;
    kept += segment;
  }
  return `${kept}…`;
}

/** Rows in aligned columns, each ending in a newline. */
export function table(rows: Text[][], heads?: string[]): Text {
  const all = heads ? [heads.map((head) => dim(head)), ...rows] : rows;
  const measured = all.map((row) =>
    row.slice(0, row.findLastIndex(Boolean) + 1).map((cell) => [cell, widthOf(cell)] as const),
  );
  const widths: number[] = [];
  for (const row of measured)
    for (const [at, [, width]] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, width);
  return measured.map((row) => [
    row.map(([cell, width], at) => [cell, at < row.length - 1 && ' '.repeat((widths[at] ?? 0) - width + 2)]),
    '\n',
  ]);
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours === 0) return `${minutes}m ${seconds % 60}s`;
  return hours < 48 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

export const dollars = (usd: number): string => `$${usd.toFixed(usd < 1 ? 4 : 2)}`;

/** Undefined when no model was called. */
export function spendText({
  input_tokens,
  cached_input_tokens,
  output_tokens,
  reasoning_tokens,
  cost_usd,
}: Spend): string | undefined {
  if (input_tokens + output_tokens === 0) return undefined;
  const cost = cost_usd === null ? 'price unknown' : dollars(cost_usd);
  const part = (tokens: number | undefined, what: string) =>
    tokens ? ` (${tokens.toLocaleString('en')} ${what})` : '';
  const input = `${input_tokens.toLocaleString('en')} tokens in${part(cached_input_tokens, 'cached')}`;
  return `${input}, ${output_tokens.toLocaleString('en')} out${part(reasoning_tokens, 'reasoning')}, ${cost}`;
}
