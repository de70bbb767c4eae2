import { type Diagnostic, type Position, QanatError } from '../../common/errors.ts';
import { clip, didYouMean } from '../../common/text.ts';
import type { Location, Source } from './source.ts';

/** For each severity, in one file. More would only hide the first ones. */
const MAX_FINDINGS = 100;
const MAX_LISTED = 20;
const MAX_MESSAGE = 600;

/** A wrong name, and the valid ones from which to suggest the nearest. */
export type Misspelling = [name: string, among: Iterable<string>];

/** Collects the mistakes in one file. One that is reached twice, as through an alias, counts once. */
export class Findings {
  readonly list: Diagnostic[] = [];
  private readonly seen = { error: new Set<string>(), warning: new Set<string>() };

  constructor(readonly source: Source) {}

  isFull(severity: Diagnostic['severity'] = 'error'): boolean {
    return this.seen[severity].size >= MAX_FINDINGS;
  }

  /** `at` is a position, or an offset into the source's text. */
  error(at: Position | number, message: string, misspelling?: Misspelling): void {
    this.add('error', at, message, misspelling);
  }

  add(severity: Diagnostic['severity'], at: Location | number, text: string, misspelling?: Misspelling): void {
    const place: Location = typeof at === 'number' ? this.source.position(at) : at;
    const { line, column, source = this.source } = place;
    const seen = this.seen[severity];
    const key = `${source.file}:${line}:${column}:${text}`;
    if (this.isFull(severity) || seen.has(key)) return;
    seen.add(key);
    const message = clip(text, MAX_MESSAGE) + (misspelling ? didYouMean(...misspelling) : '');
    this.list.push({ severity, file: source.file, line, column, message, ...source.excerpt({ line, column }) });
  }
}

export function isError(diagnostic: Diagnostic): boolean {
  return diagnostic.severity === 'error';
}

/** In reading order, each once. A warning is dropped if there is an error at the same place. */
export function ordered(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const files = new Map([...new Set(diagnostics.map(({ file }) => file))].map((file, rank) => [file, rank]));
  const rank = ({ file }: Diagnostic) => files.get(file) ?? 0;
  const failed = new Set(diagnostics.filter(isError).map(placeOf));
  const kept = diagnostics.filter((each) => isError(each) || !failed.has(placeOf(each)));
  return [...new Map(kept.map((each) => [lineOf(each), each])).values()].sort(
    (a, b) => rank(a) - rank(b) || a.line - b.line || a.column - b.column,
  );
}

/** Throws if there is an error among the diagnostics, with all of them. */
export function refuseErrors(
  diagnostics: readonly Diagnostic[],
  kind: 'invalid' | 'setup' | 'denied' = 'invalid',
): void {
  if (!diagnostics.some(isError)) return;
  const all = ordered(diagnostics);
  const errors = all.filter(isError);
  const lines = errors.slice(0, MAX_LISTED).map(lineOf);
  if (errors.length > MAX_LISTED) lines.push('… and more');
  const shown = all.length > MAX_FINDINGS ? errors.slice(0, MAX_FINDINGS) : all;
  throw new QanatError(kind, lines.join('\n'), { diagnostics: shown });
}

function placeOf({ file, line, column }: Diagnostic): string {
  return `${file}:${line}:${column}`;
}

function lineOf(diagnostic: Diagnostic): string {
  return `${placeOf(diagnostic)}: ${diagnostic.message}`;
}
