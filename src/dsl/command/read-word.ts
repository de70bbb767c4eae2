import { readArithmetic, readBackticks, readDollar } from './read-expansion.ts';
import { readScript } from './read-script.ts';
import { emptyWord, HOLE, type Scan, Unreadable, type Word } from './scan.ts';

const WORD_END = /(?=[ \t\n;&|()<>])/y;
const ARRAY_ELEMENT = /[A-Za-z_]\w*\[/y;
const ARRAY_START = /[A-Za-z_]\w*\+?=\(/y;

/** Reads up to the next blank or operator. `mayAssign` is true before a command's name, where `a[i]=x` is arithmetic. */
export function readWord(scan: Scan, mayAssign = false): Word {
  const word = emptyWord();
  const start = scan.at;
  const uses = scan.findings.uses;
  const element = mayAssign && scan.take(ARRAY_ELEMENT);
  const array = !element && scan.take(ARRAY_START);
  if (element || array) word.text = (element || array || '').slice(0, -1);
  if (element) readArithmetic(scan, ']');
  else if (array) scan.nested(() => readArray(scan, word));
  else if (scan.take(/[<>]\(/y)) scan.nested(() => readScript(scan, true));
  while (!scan.done && scan.take(WORD_END) === undefined) readUnquoted(scan, word);
  word.raw = scan.text.slice(start, scan.at);
  word.tainted = scan.findings.uses > uses;
  return word;
}

/** Reads one character, quotation or expansion, where quotes have their usual meaning. */
export function readUnquoted(scan: Scan, word: Word): void {
  if (scan.accept("'")) {
    scan.placeAll(word, scan.take(/[^']*/y) ?? '', { quoting: 'single' });
    scan.next();
  } else if (scan.accept("$'")) readAnsi(scan, word);
  else if (scan.accept('"')) readExpanding(scan, word, '"');
  else readPiece(scan, word, 'none', false);
}

/** Reads the inside of double quotes, or with no `close` a whole here-document. */
export function readExpanding(scan: Scan, word: Word, close?: '"'): void {
  while (!scan.done && !(close && scan.accept(close))) readPiece(scan, word, 'expanding', true);
}

/** Reads one character or expansion. `quoted` tells whether double quotes or a here-document surround it. */
export function readPiece(scan: Scan, word: Word, quoting: 'none' | 'expanding', quoted: boolean): void {
  const character = scan.next();
  if (character === HOLE) scan.place(word, { quoting });
  else if ((character === '$' || character === '\\') && scan.accept(HOLE)) {
    scan.place(word, { quoting, after: character });
  } else if (character === '\\') word.text += scan.next().replace('\n', '');
  else if (character === '$') scan.nested(() => readDollar(scan, word, quoted));
  else if (character === '`') scan.nested(() => readBackticks(scan, word, quoted));
  else word.text += character;
}

/** Bash's `$'...'`, which to dash is a dollar sign and then plain single quotes. */
function readAnsi(scan: Scan, word: Word): void {
  while (!scan.done && !scan.accept("'")) {
    if (scan.accept("\\'"))
      throw new Unreadable(`after \\' inside $'...', which sh and bash read differently. Write \\047`);
    if (scan.accept(`\\${HOLE}`)) {
      scan.place(word, { quoting: 'ansi', refusal: "right after a backslash inside $'...'. Double the backslash" });
    } else if (scan.accept(HOLE)) scan.place(word, { quoting: 'ansi' });
    else word.text += scan.take(/\\?./sy);
  }
}

/** The elements of bash's `name=( ... )`. */
function readArray(scan: Scan, array: Word): void {
  while (!scan.done && !scan.accept(')')) {
    if (scan.take(/[ \t\n;&|(<>]/y) || readComment(scan)) continue;
    if (scan.take(/\[(?=[^\]\n]{0,200}\]\+?=)/y)) readArithmetic(scan, ']');
    for (const slot of readWord(scan).slots) array.slots.push(slot);
  }
}

/** Reads a comment, if one starts here. */
export function readComment(scan: Scan): boolean {
  const comment = scan.take(/#[^\n]*/y);
  if (comment) scan.placeAll(emptyWord(), comment, { quoting: 'comment' });
  return comment !== undefined;
}
