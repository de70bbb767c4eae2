import type { Diagnostic } from '../../common/errors.ts';
import { widthOf } from '../../render/layout.ts';
import { bold, dim, escapeControls, lines, red, type Text, yellow } from '../../render/text.ts';

/** Characters that are kept on each side of the caret in a long line. */
const MARGIN = 50;

/** `file:line:column`, the message, and the source line with a caret under the place. */
export function diagnosticText(diagnostic: Diagnostic): Text {
  const { severity, file, line, column, message, source, sourceColumn = column } = diagnostic;
  const paint = severity === 'error' ? red : yellow;
  const head = [bold(`${file}:${line}:${column}: `), paint(`${severity}: `), message];
  if (source === undefined) return head;

  const [before, after] = [[...source.slice(0, sourceColumn - 1)], [...source.slice(sourceColumn - 1)]];
  const left = Math.max(MARGIN, 2 * MARGIN - after.length);
  const right = Math.max(MARGIN, 2 * MARGIN - before.length);
  const lead = shown(before.length > left ? ['…', ...before.slice(-left)] : before);
  const rest = shown(after.length > right ? [...after.slice(0, right), '…'] : after);
  const number = String(line).padStart(4);
  return lines(
    head,
    [dim(`${number} | `), lead, rest],
    [dim(`${' '.repeat(number.length)} | `), ' '.repeat(widthOf(lead)), paint('^')],
  );
}

/** A tab's width is up to the terminal, and would put the caret anywhere. */
const shown = (characters: string[]) => escapeControls(characters.join('')).replaceAll('\t', '    ');
