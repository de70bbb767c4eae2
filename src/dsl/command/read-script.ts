import { ASSIGNMENT, judgeCommand } from './programs.ts';
import { readArithmetic } from './read-expansion.ts';
import { type HereDocument, type Pipe, readHereDocument, readRedirection } from './read-redirection.ts';
import { readComment, readWord } from './read-word.ts';
import type { Scan, Word } from './scan.ts';

const BLANK = /[ \t]+|\\\n/y;
const OPERATOR = /;;&?|;&|&&|\|\||\|&|[;&|()\n]/y;
/** Reserved words after which a command may start. */
const RESERVED = ['!', '{', '}', 'if', 'then', 'elif', 'else', 'fi', 'while', 'until', 'do', 'done', 'coproc'];

/** Reads commands to the end of the text, or with `closes` up to and including the `)` of a `$( )`. */
export function readScript(scan: Scan, closes: boolean): void {
  new ScriptReader(scan).read(closes);
}

/** Follows just enough of the shell's grammar to know where each simple command starts and ends. */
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
    if (this.pipes.some((pipe) => pipe.fed && pipe.runsInput)) scan.findings.untrusted = true;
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
      // A line that ends in | goes on.
      if (operator !== '\n' || this.words.length > 0) this.endCommand(operator === '|' || operator === '|&');
      if (operator === '(') this.subshells++;
      if (operator === ')') this.subshells--;
      this.inPattern = /^;[;&]/.test(operator);
    }
  }

  private onWord(word: Word): void {
    const first = this.words[0]?.raw;
    if (word.raw === 'esac' && first === undefined) this.inPattern = false;
    else if (this.inPattern || (first === undefined && RESERVED.includes(word.raw))) return;
    else if (first === 'function' || (first === 'for' && this.words.length <= 2 && word.raw === 'do')) {
      this.endCommand(false);
    } else if (first === 'case' && this.words.length === 2) {
      this.endCommand(false);
      this.inPattern = true;
    } else {
      this.words.push(word);
      this.hasProgram ||= !ASSIGNMENT.test(word.text);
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
    if (judgeCommand(words, scan.findings) === 'runs its input') pipe.runsInput = true;
    // With no words it is a group that ends here, and any data so far may have been in it.
    if (piped) pipe.fed ||= words.length > 0 ? words.some((word) => word.tainted) : scan.findings.uses > 0;
    else this.pipes.push({ fed: false, runsInput: false });
    this.words = [];
    this.hasProgram = false;
  }
}
