import { type Diagnostic, type Position, QanatError } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import type { Pipeline, Step } from '../plan.ts';

/** How much of a long line is kept on each side of the column. */
const MARGIN = 200;

/** The text of one file, without a byte order mark or carriage returns. */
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

/** Reads the file of a `!file` or an `@file`, by the path as it is written. Throws a `QanatError` that says why it cannot. */
export type Include = (path: string) => Source;

/** Reads the files that one definition includes. The plan holds a file at each use, so each counts towards the limit. */
export class Includes {
  private readonly byPath = new Map<string, Source>();
  private bytes = 0;

  constructor(private readonly readFile?: Include) {}

  get sources(): Source[] {
    return [...this.byPath.values()];
  }

  /** @throws QanatError */
  read(path: string): Source {
    if (!this.readFile)
      throw new QanatError('invalid', 'Only a definition that belongs to a project can include a file.');
    const source = this.byPath.get(path) ?? this.readFile(path);
    this.byPath.set(path, source);
    this.bytes += new TextEncoder().encode(source.text).length;
    if (this.bytes <= LIMITS.definitionBytes) return source;
    throw new QanatError(
      'invalid',
      `The included files are over the size limit of ${formatBytes(LIMITS.definitionBytes)}.`,
    );
  }
}

/** `source` is present if the place is in a file that the definition includes. */
export type Location = Position & { source?: Source };

/** One file as it was read: its pipeline, and beside it what only the static checks need. */
export interface Definition {
  source: Source;
  /** The declared name, which may be known even of a file that is broken. */
  name?: string;
  /** If there are errors, placeholders fill its gaps (an empty name, `null` for an expression), and it must not run. */
  pipeline?: Pipeline;
  /** The files that it names with `!file` or `@file`. */
  includes?: Source[];
  /** What was found by reading this file alone. */
  diagnostics: Diagnostic[];
  /**
   * Where a part of a step or of the pipeline is written. `path` is in the keys of the YAML spelling, and `within`
   * picks the last of those keys, or an offset into the text of its value.
   */
  locate(owner: Step | Pipeline, path: readonly PropertyKey[], within?: number | 'key'): Location;
}

/** The `locate` of a definition that knows only where each step starts. */
export const PLACE_OF_STEP: Definition['locate'] = (owner) => ('at' in owner ? owner.at : { line: 1, column: 1 });
