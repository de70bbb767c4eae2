/** CSV as people save it. Rows are counted as a spreadsheet counts them: from 1, with the empty ones. */
import { isDeepStrictEqual } from 'node:util';
import { CsvError, type Options, parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { isMap, type Json, own } from '../../common/json.ts';
import { tooLarge } from '../../common/size.ts';
import type { Table } from '../../common/table.ts';
import { plural } from '../../common/text.ts';
import { toText, typeName } from '../../dsl/expression/values.ts';
import { checkEnds, findLayout, isEmpty, TOTAL } from './csv-layout.ts';

const OPTIONS: Options = { record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true };
/** Enough to get past a title, and to see which separator the rows have in common. */
const SAMPLE_ROWS = 100;
/** An empty row is no part of the result, but it takes memory and time. */
const EMPTY_ROW_BYTES = 16;
const AS_MAPS = 'The CSV, as a list of maps,';
/** The bytes that may be no part of a cell. */
const BYTE_KINDS = Array.from({ length: 256 }, (_, byte) => {
  const character = String.fromCharCode(byte);
  if (character === '"') return 'quote';
  if (/[\r\n]/.test(character)) return 'line end';
  return /[ \t,;|]/.test(character) ? 'other' : undefined;
});

const QUOTING = 'Put the whole cell in quotes, and write each quote inside it twice';
const CAUSES: Record<string, string> = {
  CSV_QUOTE_NOT_CLOSED: 'opens a quote that is never closed',
  INVALID_OPENING_QUOTE: `has a quote inside a cell. ${QUOTING}`,
};

/** What a spreadsheet would run, and that with apostrophes before it, so that taking one away is never ambiguous. */
const FORMULA = /^['\s]*[=+\-@]|^'*[\t\r]/;
const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/;

const protect = (cell: string) => (FORMULA.test(cell) && !NUMBER.test(cell) ? `'${cell}` : cell);
const unprotect = (cell: string) => (cell[0] === "'" && FORMULA.test(cell.slice(1)) ? cell.slice(1) : cell);

/** Throws an error that names the cause and the row, or `limit` if the rows as maps are over `maxBytes` of JSON. */
export function readCsv(text: string, maxBytes: number): Table {
  const bytes = Buffer.from(text);
  const {
    delimiter,
    rows: sample,
    headerIndex,
  } = findLayout(text, (delimiter) => sampleOf(bytes, { delimiter, trim: true }));
  const header = sample[headerIndex] ?? [];
  const names = namesOf(header, headerIndex + 1);
  // A header such as `id, name` shows that the file was typed with padding. Otherwise white space is data.
  const trim = !isDeepStrictEqual(sampleOf(bytes, { delimiter })[headerIndex], header);
  const columns = names.filter(Boolean);
  if (leastSize(bytes, columns) > maxBytes) throw tooLarge(AS_MAPS, maxBytes);
  // Only a single column needs the callback, without which the library is a third faster.
  const records = recordsOf(bytes, { delimiter, trim }, names.length === 1 ? () => {} : undefined);

  // JSON needs no escape for DEL. The text has no NUL.
  const separator = text.includes('\x7f') ? '\0' : '\x7f';
  const lines: string[] = [];
  for (let index = headerIndex + 1; index < records.length; index++) {
    if (names.length > 1 && isBlank(records[index] as string[])) records[index] = [];
    const cells = records[index] as string[];
    if (isEmpty(cells)) continue;
    const problem = problemOf(cells, header, headerIndex + 1);
    if (problem) throw new Error(`row ${index + 1} ${problem}`);
    lines.push(
      cells
        .filter((_, column) => names[column] !== '')
        .map(unprotect)
        .join(separator),
    );
  }
  checkEnds(records, headerIndex + 1, text);
  const table = { names: columns, separator, cells: [...lines, ''].join(separator) };
  if (Buffer.byteLength(table.cells) + lines.length * keyBytesOf(columns) > maxBytes) throw tooLarge(AS_MAPS, maxBytes);
  return table;
}

/** What a row takes as JSON, apart from its cells and one byte for each. */
const keyBytesOf = (names: string[]) => Buffer.byteLength(JSON.stringify(names)) + 2 * names.length + 1;

const isBlank = (cells: string[]) => cells.length === 1 && cells[0]?.trim() === '';

/** The least that the rows take as JSON. It is known in a moment, while parsing them would fill the memory. */
function leastSize(bytes: Buffer, names: string[]): number {
  const rowBytes = keyBytesOf(names) + names.length;
  let [size, cellBytes, isQuoted] = [-rowBytes, 0, false];
  for (let at = 0; at < bytes.length; at++) {
    const kind = BYTE_KINDS[bytes[at] as number];
    if (kind === undefined) cellBytes++;
    else if (kind === 'quote') isQuoted = !isQuoted;
    else if (kind === 'line end' && !isQuoted && !(bytes[at] === 10 && bytes[at - 1] === 13)) {
      size += cellBytes === 0 ? EMPTY_ROW_BYTES : cellBytes + rowBytes;
      cellBytes = 0;
    }
  }
  return size;
}

/** The first rows, as far as they can be read with these options. */
function sampleOf(bytes: Buffer, options: Options): string[][] {
  const rows: string[][] = [];
  try {
    recordsOf(bytes, { ...options, to: SAMPLE_ROWS }, (cells) => rows.push(cells));
  } catch {
    // If these options are the right ones, reading all the rows reports the mistake.
  }
  return rows;
}

/** With `onRecord`, a blank line has no cells, which tells it from the line `""`. */
function recordsOf(bytes: Buffer, options: Options, onRecord?: (cells: string[]) => void): string[][] {
  const cellsOf = ({ record, raw }: { record: string[]; raw: string }) => {
    const cells = isBlank(record) && !raw.includes('"') ? [] : record;
    onRecord?.(cells);
    return cells;
  };
  try {
    return parse(bytes, { ...OPTIONS, ...options, ...(onRecord && { raw: true, on_record: cellsOf as never }) });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // The library's own message quotes the data, which may hold a secret.
    const cause = own(CAUSES, error.code) ?? `has text after the closing quote of a cell. ${QUOTING}`;
    throw new Error(`row ${Number(error.records) + 1} ${cause}`);
  }
}

function namesOf(header: string[], row: number): string[] {
  const names = header.map(unprotect);
  const columns = new Map<string, number>();
  for (const [index, name] of names.entries()) {
    const first = columns.get(name);
    if (first) throw new Error(`the header, in row ${row}, repeats "${name}" in columns ${first} and ${index + 1}`);
    if (name !== '') columns.set(name, index + 1);
  }
  return names;
}

function problemOf(cells: string[], header: string[], headerRow: number): string | undefined {
  if (cells.length !== header.length) {
    const advice = cells.length > header.length ? '. A cell that holds the separator needs quotes around it' : '';
    return `has ${plural(cells.length, 'cell')}, but the header, in row ${headerRow}, has ${header.length}${advice}`;
  }
  if (header.length > 1 && cells.every((cell, column) => cell === header[column])) return 'repeats the header';
  const unnamed = header.findIndex((name, column) => name === '' && cells[column] !== '');
  return unnamed < 0 ? undefined : `has a value in column ${unnamed + 1}, which has no name in row ${headerRow}`;
}

/** The columns are the keys of all the rows, in the order in which they first occur. */
export function writeCsv(rows: Json[], delimiter: string): string {
  const maps = rows.map((row, index) => {
    if (isMap(row)) return row;
    throw new Error(`a CSV needs a list of maps, but item ${index} is ${typeName(row)}`);
  });
  const names = [...new Set(maps.flatMap((row) => Object.keys(row)))];
  if (names.length === 0) return '';
  const table = [names, ...maps.map((row) => names.map((name) => toText(own(row, name) ?? '')))];
  // In quotes, white space is not trimmed, no other character is taken for the separator, and a last total is data.
  const string = (value: string, { index, records }: { index: number; records: number }) =>
    index === 0 && records === maps.length && TOTAL.test(value) ? { value, quoted: true } : value;
  return stringify(
    table.map((cells) => cells.map(protect)),
    { delimiter, cast: { string }, quoted_match: /^\s|\s$|[,;|\t\r\n]/, quoted_empty: names.length === 1 },
  );
}
