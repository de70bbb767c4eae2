import { readScript } from './read-script.ts';
import { readExpanding, readPiece, readUnquoted } from './read-word.ts';
import { emptyWord, HOLE, requireIntegers, type Scan, Unreadable, type Word } from './scan.ts';

const NAME = /[A-Za-z_]\w*/y;

/** Reads what follows a `$`. */
export function readDollar(scan: Scan, word: Word, quoted: boolean): void {
  if (scan.accept('((')) readArithmetic(scan, '))');
  else if (scan.accept('[')) readArithmetic(scan, ']');
  else if (scan.accept('(')) readScript(scan, true);
  else if (scan.accept('{')) readBraces(scan, word, quoted);
  else useVariable(scan, word, scan.take(/[A-Za-z_]\w*|[\d@*#?$!-]/y));
  word.text += HOLE;
}

/** The shell finds the closing backtick first, takes one level of backslashes off, and only then reads the inside. */
export function readBackticks(scan: Scan, word: Word, quoted: boolean): void {
  let inside = '';
  while (!scan.done && !scan.accept('`')) {
    const piece = scan.take(/\\?./sy) ?? '';
    inside += piece.replace(quoted ? /^\\([$`\\"])/ : /^\\([$`\\])/, '$1');
  }
  readScript(scan.inner(inside, true), false);
  word.text += HOLE;
}

/** Reads up to and including `close`. Each datum in it must be an integer, as must one that a variable brings in. */
export function readArithmetic(scan: Scan, close: '))' | ']' | '}'): void {
  const operands = emptyWord();
  let depth = 0;
  while (!scan.done && !(depth === 0 && scan.accept(close))) {
    if (scan.take(/[([]/y)) depth++;
    else if (scan.take(/[)\]]/y)) depth--;
    else if (scan.accept(`-${HOLE}`)) scan.place(operands, { quoting: 'expanding', subtracted: true });
    else if (!useVariable(scan, operands, scan.take(NAME))) readPiece(scan, operands, 'expanding', true);
    if (depth < 0) throw new Unreadable('after a (( that is not arithmetic. Put a space between the brackets');
  }
  requireIntegers(operands);
}

/** Reads what follows `${`. */
function readBraces(scan: Scan, word: Word, quoted: boolean): void {
  const isLength = scan.take(/#(?=[\w\0])/y) !== undefined;
  const isIndirect = scan.take(/!(?=[\w\0])/y) !== undefined;
  const name = scan.take(/[\w\0]+|[@*#?$!-]/y) ?? '';
  scan.placeAll(emptyWord(), name, { quoting: 'none', refusal: 'in the name of a variable. Read one with printenv' });
  if (isIndirect && scan.findings.variables.get(name)?.tainted) scan.findings.untrusted = true;
  if (scan.accept('[')) readArithmetic(scan, ']');
  // Only `${name}` and `${name:-default}` are sure to hand on the variable's value as it is.
  const isDefault = scan.take(/:?[-=?+]/y) !== undefined;
  useVariable(scan, !isLength && (isDefault || scan.text[scan.at] === '}') ? word : emptyWord(), name);
  if (!isDefault && scan.accept(':')) {
    readArithmetic(scan, '}');
    return;
  }
  const operand = isDefault ? word : emptyWord();
  while (!scan.done && !scan.accept('}')) {
    if (!quoted || !isDefault) readUnquoted(scan, operand);
    else if (scan.accept("'")) readApostrophes(scan, operand);
    else if (scan.accept('"')) readExpanding(scan, operand, '"');
    else readPiece(scan, operand, 'expanding', true);
  }
}

/**
 * In a default inside double quotes, a single quote is an ordinary character. But bash pairs them up while it looks for
 * the closing brace, so the two shells agree only if nothing between them could end or escape anything.
 */
function readApostrophes(scan: Scan, word: Word): void {
  if (scan.take(/(?=(?:[^'"\\}`$]|\$[\w\0])*')/y) === undefined)
    throw new Unreadable(`after a ' inside "\${name:-...}" that sh and bash read differently. Set the default apart`);
  word.text += "'";
  while (!scan.done && !scan.accept("'")) readPiece(scan, word, 'expanding', true);
  word.text += "'";
}

/** Carries what is known of a variable into the word that reads it. False if there is no name. */
function useVariable(scan: Scan, word: Word, name: string | undefined): boolean {
  if (name === undefined) return false;
  const value = scan.findings.variables.get(/^([1-9]|\*)/.test(name) ? '@' : name);
  if (value?.tainted) {
    scan.findings.uses++;
    word.slots = [...new Set([...word.slots, ...value.slots])];
  }
  return true;
}
