import type { Diagnostic, Position } from '../../common/errors.ts';

/** How much of a long line is kept on each side of the column. */
const MARGIN = 200;

/** The text of one file, less what editors add unseen: a byte order mark and carriage returns. */
export class Source {
  readonly text: string;
  private readonly lineStarts = [0];

  constructor(
    text: string,
    readonly file: string,
  ) {
    this.text = text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
    for (let end = this.text.indexOf('\n'); end >= 0; end = this.text.indexOf('\n', end + 1))
      this.lineStarts.push(end + 1);
  }

  position(offset: number): Position {
    let [low, high] = [0, this.lineStarts.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if ((this.lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    return { line: low + 1, column: offset - (this.lineStarts[low] ?? 0) + 1 };
  }

  /** The line at a position, or the part of it around the column if it is very long. */
  excerpt({ line, column }: Position): Pick<Diagnostic, 'source' | 'sourceColumn'> {
    const whole = this.text.slice(this.lineStarts[line - 1], (this.lineStarts[line] ?? Infinity) - 1);
    if (whole.length <= 2 * MARGIN) return { source: whole };
    const from = Math.max(0, column - 1 - MARGIN);
    const part = whole.slice(from, column + MARGIN) + (column + MARGIN < whole.length ? '…' : '');
    return from === 0 ? { source: part } : { source: `…${part}`, sourceColumn: MARGIN + 2 };
  }
}
