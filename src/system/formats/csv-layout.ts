/** Finds the separator and the header of a CSV from its first rows, and refuses rows that only look like data. */

/** Where two fit equally well, the first wins, since it is the less likely inside a cell. */
const SEPARATORS = ['\t', ';', ',', '|'];
/** The line with which a file tells Excel its separator. */
const SEPARATOR_LINE = /^sep=([^\w\r\n"])[\r\n]/i;

export const TOTAL = /^(grand )?(totals?|sum):?$/i;
const NUMERIC = /^[+-]?\d[\d.,\s]*$/;

interface Layout {
  delimiter: string;
  /** The first rows. */
  rows: string[][];
  headerIndex: number;
}

interface Candidate extends Layout {
  /** How many rows are as wide as the header, itself included. */
  fitting: number;
  width: number;
}

/** A row of one empty cell was written as `""`, which is a value of a single column. */
export const isEmpty = (cells: string[]): boolean => cells.length !== 1 && cells.every((cell) => cell === '');

/** Such as `# Exported: 2030-01-31`. A header may start with `#` too, as in `#,name`. */
const isComment = ([first = '']: string[]) => /^# .*: /.test(first);

/** One cell, which a spreadsheet saves with empty ones after it. */
const isTitle = (cells: string[]) => cells.slice(1).every((cell) => cell === '') || isComment(cells);

/** @param sample gives the first rows as they read with a separator. */
export function findLayout(text: string, sample: (delimiter: string) => string[][]): Layout {
  const named = SEPARATOR_LINE.exec(text)?.[1];
  const candidates = (named ? [named] : SEPARATORS).map((delimiter) => {
    const rows = sample(delimiter);
    return candidateOf(named ? rows.with(0, []) : rows, delimiter);
  });
  const [best] = candidates.filter(isTable).sort((a, b) => b.fitting - a.fitting || b.width - a.width);
  if (best) return checkTitle(best, text);
  const padded = candidates.find(({ rows }) => rows.length > 0 && rows.every((cells) => cells.length !== 1));
  return oneColumn(padded ?? (candidates.find(({ delimiter }) => delimiter === (named ?? ',')) as Candidate));
}

function candidateOf(rows: string[][], delimiter: string): Candidate {
  const headerIndex = rows.findIndex((cells) => !isTitle(cells));
  const width = rows[headerIndex]?.length ?? 0;
  const fitting = rows.slice(headerIndex).filter((cells) => cells.length === width && !isEmpty(cells)).length;
  return { delimiter, headerIndex, rows, width, fitting };
}

/** False of a single column in which a few values happen to hold the separator. */
function isTable({ rows, headerIndex, fitting }: Candidate): boolean {
  if (headerIndex < 0) return false;
  const titles = rows.slice(0, headerIndex).filter((cells) => !isEmpty(cells) && !isComment(cells));
  const narrow = rows.filter((cells) => cells.length === 1 && !isEmpty(cells) && !isComment(cells));
  return titles.length === 0 || isEmpty(rows[headerIndex - 1] ?? []) || fitting > narrow.length;
}

/** `name` above `Smith, Ann`, and `price` above `1,5`, are the headers of one column as likely as they are titles. */
function checkTitle(layout: Candidate, text: string): Layout {
  const { rows, headerIndex, delimiter } = layout;
  const [above = [], header = []] = [rows[headerIndex - 1], rows[headerIndex]];
  if (above.length !== 1 || isEmpty(above) || isComment(above)) return layout;
  const isValue = header.every((cell) => /^-?[\d.]+$/.test(cell)) || text.includes(header.join(`${delimiter} `));
  if (!isValue) return layout;
  throw new Error(
    `row ${headerIndex} may be a title, or the header of one column. ` +
      'Put an empty row below a title, or quotes around each value that holds the separator',
  );
}

/**
 * A row of units below the header, or of totals at the end, would pass for one more record. Quotes say that it is one.
 *
 * @param first the index of the first row below the header.
 */
export function checkEnds(records: string[][], first: number, text: string): void {
  const last = records.findLastIndex((cells) => !isEmpty(cells));
  const [top = [], bottom = []] = [records[first], records[last]];
  if (last - first < 2) return;
  const isNumeric = (column: number, from: number, to: number) =>
    records.slice(from, to).every((cells) => isEmpty(cells) || NUMERIC.test(cells[column] ?? ''));
  const refuse = (index: number, what: string, cell = '') => {
    if (!text.includes(`"${cell}"`))
      throw new Error(
        `row ${index + 1} seems to hold ${what}. Remove it, or put quotes around "${cell}" if it is data`,
      );
  };

  const isUnit = (cell: string, column: number) => !/\d/.test(cell) && isNumeric(column, first + 1, last + 1);
  if (top[0] === '' && !isEmpty(top) && top.every((cell, column) => cell === '' || isUnit(cell, column)))
    refuse(first, 'the units of its columns', top.find(Boolean));
  if (
    TOTAL.test(bottom[0] ?? '') &&
    bottom.some((cell, column) => NUMERIC.test(cell) && isNumeric(column, first, last))
  )
    refuse(last, 'the totals of the rows above', bottom[0]);
}

function oneColumn({ rows, delimiter }: Candidate): Layout {
  const headerIndex = Math.max(
    0,
    rows.findIndex((cells) => !isEmpty(cells) && !isComment(cells)),
  );
  const [gap, first, second] = rows.slice(headerIndex + 1, headerIndex + 4).map(isEmpty);
  if (gap === true && first === false && second === false)
    throw new Error(`row ${headerIndex + 1} may be a title, or the header of one column. Remove it, or the empty row`);
  return { delimiter, rows, headerIndex };
}
