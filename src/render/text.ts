/**
 * Text on its way to a stream. Style is structure, and control characters in strings are always escaped, so the only
 * escape sequences that reach a terminal are the ones made here.
 */
export type Text = string | undefined | false | Text[] | { style: Style; text: Text } | { exact: string };

const STYLES = { bold: [1, 22], dim: [2, 22], red: [31, 39], green: [32, 39], yellow: [33, 39], cyan: [36, 39] };
type Style = keyof typeof STYLES;

const styled =
  (style: Style) =>
  (...text: Text[]): Text => ({ style, text });
export const bold = styled('bold');
export const dim = styled('dim');
export const red = styled('red');
export const green = styled('green');
export const yellow = styled('yellow');
export const cyan = styled('cyan');

/** Data for a program to read: it is left byte for byte, unless the stream is a terminal. */
export const exact = (text: string): Text => ({ exact: text });

/** Without a stream, gives plain text. */
export function render(text: Text, stream?: NodeJS.WriteStream): string {
  if (!text) return '';
  if (typeof text === 'string') return escapeControls(text);
  if (Array.isArray(text)) return text.map((part) => render(part, stream)).join('');
  if ('exact' in text) return stream?.isTTY ? escapeControls(text.exact) : text.exact;
  const [on, off] = STYLES[text.style];
  const inner = render(text.text, stream);
  return stream?.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb'
    ? `\x1b[${on}m${inner}\x1b[${off}m`
    : inner;
}

/** Escapes control characters as JSON does, so JSON stays valid. */
export function escapeControls(text: string): string {
  return text.replace(/\r(?=\n)|[^\P{Cc}\n\t]/gu, (character, at: number) =>
    character === '\r' && text[at + 1] === '\n' ? '' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Joins lines, and leaves out those that are absent. */
export function lines(...all: Text[]): Text {
  return all.filter((line) => line !== undefined && line !== false).map((line, at) => [at > 0 && '\n', line]);
}

export const indent = (text: string, by = '  '): string => text.trimEnd().replace(/^/gm, by);
