/**
 * The rows of a CSV on their way from the worker to a workflow. As maps they would be written, copied and parsed several
 * times, with the header's names in each. As one text, that takes a fraction of the time and the memory.
 */
import { isMap, type Json, type JsonMap, setOwn } from './json.ts';

/** `cells` has each cell, row after row, with `separator` after it. */
export type Table = { names: string[]; separator: string; cells: string };

export function rowsOf({ names, separator, cells }: Table): JsonMap[] {
  const rows: JsonMap[] = [];
  for (let start = 0; start < cells.length; ) {
    const row: JsonMap = {};
    for (const name of names) {
      const found = cells.indexOf(separator, start);
      const end = found < 0 ? cells.length : found;
      setOwn<Json>(row, name, cells.slice(start, end));
      start = end + 1;
    }
    rows.push(row);
  }
  return rows;
}

/** The result of a tool, with the rows of its `$table` as its `data`. Any tool may return that key, so it is checked. */
export function withRows(result: Json): Json {
  if (!isMap(result) || !isTable(result.$table)) return result;
  const { $table, ...rest } = result;
  return { ...rest, data: rowsOf($table as Table) };
}

function isTable(value: Json | undefined): boolean {
  if (!isMap(value)) return false;
  const { names, separator, cells } = value;
  if (!Array.isArray(names) || ![separator, cells, ...names].every((each) => typeof each === 'string')) return false;
  return names.length > 0 || cells === '';
}
