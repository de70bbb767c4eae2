/**
 * A recursive-descent reader of `sh` and `bash` code. It follows only enough of the grammar to learn how each value in
 * a command is quoted, whether one is run as code, and which variables the command reads and sets.
 */
import { ASSIGNMENT, traceCommand } from './programs.ts';
import { emptyWord, HOLE, requireIntegers, type Scan, Unreadable, type Word } from './scan.ts';

const BLANK = /[ \t]+|\\\n/y;
const OPERATOR = /;;&?|;&|&&|\|\||\|&|[;&|()\n]/y;
const REDIRECTION = /\d*(?:<<<|<<-|<<|[<>]&|>>|>\||<>|[<>](?!\())/y;
const WORD_END = /(?=[ \t\n;&|()<>])/y;
const ARRAY_ELEMENT = /[A-Za-z_]\w*\[/y;
const ARRAY_START = /[A-Za-z_]\w*\+?=\(/y;
const NAME = /[A-Za-z_]\w*/y;
/** Reserved words after which a command may start. */
const RESERVED = ['!', '{', '}', 'if', 'then', 'elif', 'else', 'fi', 'while', 'until', 'do', 'done', 'coproc'];
const JUMPS = ['for', 'while', 'until', 'select', 'function', 'trap'];

/** Reads commands to the end of the text, or with `closes` up to and including the `)` of a `$( )`. */
export function readScript(scan: Scan, closes: boolean): void {
  new ScriptReader(scan).read(closes);
}

/** Finds where each simple command starts and ends. */
class ScriptReader {
  private words: Word[] = [];
  private hasProgram = false;
  private readonly pipes: Pipe[] = [{ fed: false, runsInput: false }];
  private readonly pending: HereDocument[] = [];
  /** In a `case`, a `)` ends a pattern and not a subshell. */
  private inPattern = false;
  private subshells = 0;

  constructor(private readonly scan: Scan) {}

  read(closes: boolean): void {
    const { scan } = this;
    while (!scan.done) {
      if (scan.take(BLANK) || readComment(scan)) continue;
      if (this.words[0]?.raw === '[[') this.readTest();
      else if (readRedirection(scan, this.pipe, this.pending)) continue;
      else if (this.mayStartArithmetic && scan.accept('((')) readArithmetic(scan, '))');
      else {
        const operator = scan.take(OPERATOR);
        if (operator === ')' && closes && !this.inPattern && this.subshells === 0) break;
        if (operator) this.onOperator(operator);
        else this.onWord(readWord(scan, !this.hasProgram && !this.inPattern));
      }
    }
    this.endCommand(false);
    if (this.pipes.some((pipe) => pipe.fed && pipe.runsInput)) scan.state.untrusted = true;
  }

  private get pipe(): Pipe {
    return this.pipes.at(-1) as Pipe;
  }

  private get mayStartArithmetic(): boolean {
    return !this.inPattern && (this.words.length === 0 || /^(for|time)$/.test(this.words[0]?.raw ?? ''));
  }

  private onOperator(operator: string): void {
    if (operator === '\n') for (const document of this.pending.splice(0)) readHereDocument(this.scan, document);
    if (this.inPattern) this.inPattern = operator !== ')';
    else if (operator === '\n' && this.words[0]?.raw === 'case') return;
    else {
      // A line that ends in | continues on the next.
      if (operator !== '\n' || this.words.length > 0) this.endCommand(operator === '|' || operator === '|&');
      if (operator === '(' && this.scan.take(/(?=[ \t]*\))/y) !== undefined) this.scan.state.names.jumps = true;
      if (operator === '(') this.subshells++;
      if (operator === ')') this.subshells--;
      this.inPattern = /^;[;&]/.test(operator);
    }
  }

  private onWord(word: Word): void {
    const first = this.words[0]?.raw;
    if (first === undefined && JUMPS.includes(word.raw)) this.scan.state.names.jumps = true;
    if (word.raw === 'esac' && first === undefined) this.inPattern = false;
    else if (this.inPattern || (first === undefined && RESERVED.includes(word.raw))) return;
    else if (first === 'function' || (first === 'for' && this.words.length <= 2 && word.raw === 'do')) {
      this.endCommand(false);
    } else if (first === 'case' && this.words.length === 2) {
      this.endCommand(false);
      this.inPattern = true;
    } else {
      this.words.push(word);
      const assigned = ASSIGNMENT.exec(word.text)?.[1];
      this.hasProgram ||= assigned === undefined;
      if (assigned && !this.hasProgram) this.scan.state.names.assign(assigned, word.raw);
    }
  }

  /** Reads one token of bash's `[[ ]]`. Dash has no such thing, and would run what follows an operator as a command. */
  private readTest(): void {
    const operator = this.scan.take(/[;&|()\n][;&|()\n \t]*/y);
    if (this.scan.take(/[<>]/y)) return;
    const word = readWord(this.scan);
    if (operator && /[;&|\n]/.test(operator)) {
      for (const slot of word.slots)
        slot.refusal = 'first after && or || inside [[ ]]. Write two tests: [[ a ]] || [[ b ]]';
    }
    this.words.push(word);
    if (word.raw === ']]') this.endCommand(false);
  }

  private endCommand(piped: boolean): void {
    const { words, pipe, scan } = this;
    if (traceCommand(words, scan.state) === 'runs its input') pipe.runsInput = true;
    // With no words it is a group that ends here, and any data so far may have been in it.
    if (piped) pipe.fed ||= words.length > 0 ? words.some((word) => word.tainted) : scan.state.uses > 0;
    else this.pipes.push({ fed: false, runsInput: false });
    this.words = [];
    this.hasProgram = false;
  }
}

/** Commands joined by `|`. Data becomes code if it is fed to one that runs its input. */
interface Pipe {
  fed: boolean;
  runsInput: boolean;
}

/** A here-document whose body starts on the next line. */
interface HereDocument {
  delimiter: string;
  quoted: boolean;
  stripsTabs: boolean;
  pipe: Pipe;
}

/** Reads a redirection with its target, if one starts here. */
function readRedirection(scan: Scan, pipe: Pipe, pending: HereDocument[]): boolean {
  const operator = scan.take(REDIRECTION)?.replace(/^\d+/, '');
  if (!operator) return false;
  scan.take(/[ \t]*/y);
  const target = readWord(scan);
  if (operator === '<<' || operator === '<<-') {
    for (const slot of target.slots) slot.refusal = "in a here-document's delimiter. Write a fixed one";
    const quoted = /['"\\]/.test(target.raw);
    const delimiter = target.text.includes(HOLE) ? target.raw.replace(/['"\\]/g, '') : target.text;
    pending.push({ delimiter, quoted, stripsTabs: operator === '<<-', pipe });
  } else if (operator.endsWith('&')) {
    // Bash expands the target of >& a second time unless it is a number.
    requireIntegers(target);
  } else if (operator.startsWith('<')) pipe.fed ||= target.tainted;
  return true;
}

/** Reads a here-document's body and its closing line. */
function readHereDocument(scan: Scan, { delimiter, quoted, stripsTabs, pipe }: HereDocument): void {
  const uses = scan.state.uses;
  let body = '';
  while (!scan.done) {
    const line = scan.take(quoted ? /[^\n]*/y : /[^\n\\]*(?:\\.?[^\n\\]*)*/sy) ?? '';
    scan.next();
    if ((stripsTabs ? line.replace(/^\t+/, '') : line) === delimiter && !line.includes(HOLE)) break;
    body += `${line}\n`;
  }
  if (quoted) {
    const refusal = "in a quoted here-document. Take the quotes off its delimiter, or send the text with 'stdin:'";
    scan.placeAll(emptyWord(), body, { quoting: 'single', refusal });
  } else readExpanding(scan.inner(body), emptyWord());
  pipe.fed ||= scan.state.uses > uses;
}

/** Reads up to the next blank or operator. `mayAssign` is true before a command's name, where `a[i]=x` is arithmetic. */
function readWord(scan: Scan, mayAssign = false): Word {
  const word = emptyWord();
  const start = scan.at;
  const uses = scan.state.uses;
  const element = mayAssign && scan.take(ARRAY_ELEMENT);
  const array = !element && scan.take(ARRAY_START);
  if (element || array) word.text = (element || array || '').slice(0, -1);
  if (element) scan.state.names.assign(word.text);
  if (element) readArithmetic(scan, ']');
  else if (array) scan.nested(() => readArray(scan, word));
  else if (scan.take(/[<>]\(/y)) scan.nested(() => readScript(scan, true));
  while (!scan.done && scan.take(WORD_END) === undefined) readUnquoted(scan, word);
  word.raw = scan.text.slice(start, scan.at);
  word.tainted = scan.state.uses > uses;
  return word;
}

/** Reads one character, quotation or expansion, where quotes have their usual meaning. */
function readUnquoted(scan: Scan, word: Word): void {
  if (scan.accept("'")) {
    scan.placeAll(word, scan.take(/[^']*/y) ?? '', { quoting: 'single' });
    scan.next();
  } else if (scan.accept("$'")) readAnsi(scan, word);
  else if (scan.accept('"')) readExpanding(scan, word, '"');
  else readPiece(scan, word, 'none', false);
}

/** Reads the inside of double quotes, or with no `close` a whole here-document. */
function readExpanding(scan: Scan, word: Word, close?: '"'): void {
  while (!scan.done && !(close && scan.accept(close))) readPiece(scan, word, 'expanding', true);
}

/** Reads one character or expansion. `quoted` tells whether double quotes or a here-document surround it. */
function readPiece(scan: Scan, word: Word, quoting: 'none' | 'expanding', quoted: boolean): void {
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
function readComment(scan: Scan): boolean {
  const comment = scan.take(/#[^\n]*/y);
  if (comment) scan.placeAll(emptyWord(), comment, { quoting: 'comment' });
  return comment !== undefined;
}

/** Reads what follows a `$`. */
function readDollar(scan: Scan, word: Word, quoted: boolean): void {
  if (scan.accept('((')) readArithmetic(scan, '))');
  else if (scan.accept('[')) readArithmetic(scan, ']');
  else if (scan.accept('(')) readScript(scan, true);
  else if (scan.accept('{')) readBraces(scan, word, quoted);
  else useVariable(scan, word, scan.take(/[A-Za-z_]\w*|[\d@*#?$!-]/y));
  word.text += HOLE;
}

/** The shell finds the closing backtick first, takes one level of backslashes off, and only then reads the inside. */
function readBackticks(scan: Scan, word: Word, quoted: boolean): void {
  let inside = '';
  while (!scan.done && !scan.accept('`')) {
    const piece = scan.take(/\\?./sy) ?? '';
    inside += piece.replace(quoted ? /^\\([$`\\"])/ : /^\\([$`\\])/, '$1');
  }
  readScript(scan.inner(inside, true), false);
  word.text += HOLE;
}

/** Reads up to and including `close`. Each value in it must be an integer, as must one that a variable brings in. */
function readArithmetic(scan: Scan, close: '))' | ']' | '}'): void {
  const operands = emptyWord();
  let depth = 0;
  while (!scan.done && !(depth === 0 && scan.accept(close))) {
    if (scan.take(/[([]/y)) depth++;
    else if (scan.take(/[)\]]/y)) depth--;
    else if (scan.accept(`-${HOLE}`)) scan.place(operands, { quoting: 'expanding', subtracted: true });
    else if (!useVariable(scan, operands, takeOperand(scan))) readPiece(scan, operands, 'expanding', true);
    if (depth < 0) throw new Unreadable('after a (( that is not arithmetic. Put a space between the brackets');
  }
  requireIntegers(operands);
}

/** Takes the name of a variable in arithmetic, where it needs no `$`. */
function takeOperand(scan: Scan): string | undefined {
  const name = scan.take(NAME);
  if (name && scan.take(/(?=\s*=[^=])/y) !== undefined) scan.state.names.assign(name);
  return name;
}

/** Reads what follows `${`. */
function readBraces(scan: Scan, word: Word, quoted: boolean): void {
  const isLength = scan.take(/#(?=[\w\0])/y) !== undefined;
  const isIndirect = scan.take(/!(?=[\w\0])/y) !== undefined;
  const name = scan.take(/[\w\0]+|[@*#?$!-]/y) ?? '';
  scan.placeAll(emptyWord(), name, { quoting: 'none', refusal: 'in the name of a variable. Read one with printenv' });
  if (isIndirect && scan.state.variables.get(name)?.tainted) scan.state.untrusted = true;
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
  scan.state.names.read(name);
  const value = scan.state.variables.get(/^([1-9]|\*)/.test(name) ? '@' : name);
  if (value?.tainted) {
    scan.state.uses++;
    word.slots = [...new Set([...word.slots, ...value.slots])];
  }
  return true;
}
