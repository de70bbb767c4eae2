import { LIMITS } from '../../common/limits.ts';

/** The placeholder for one value in a command's code. No command can hold this character itself. */
export const HOLE = '\0';

/** What the shell will make of the place where a value goes. */
export interface Slot {
  /** `expanding` is wherever a bare reference is safe: double quotes, a here-document, arithmetic. */
  quoting: 'none' | 'single' | 'ansi' | 'expanding' | 'comment';
  /** A character of the code just before it, which would escape or absorb the start of a reference. */
  after?: '$' | '\\';
  /** It follows a minus in arithmetic. To bash, `n--1` is a decrement. */
  subtracted?: true;
  /** Bash runs commands that it finds in an arithmetic operand, so only an integer is text there. */
  integer?: true;
  /** Why no value can be text here. */
  refusal?: string;
}

export interface Word {
  /** As it was written. */
  raw: string;
  /** Without its quotes, and with a `HOLE` for each part that is not known until it runs. */
  text: string;
  /** The data that are part of its value as they are. */
  slots: Slot[];
  /** Whether data affects its value at all, also through a variable or a `$( )`. */
  tainted: boolean;
}

/** The variables that a command reads and sets, in the order of its text. */
export class VariableUse {
  /** It has a loop, a function or a trap, so a line may run after one that is below it. */
  jumps = false;
  /** It has run code that is not in its text, which may have set any variable. */
  sourced = false;
  private readonly assigned = new Set<string>();
  private readonly readFirst = new Set<string>();
  /** Those whose first value is made from the inherited one, as in `X=${X:-default}`. */
  private readonly derived = new Set<string>();

  read(name: string): void {
    if (!this.sourced && !this.assigned.has(name) && /^[A-Za-z_]\w*$/.test(name)) this.readFirst.add(name);
  }

  /** @param code the text that gives the value. */
  assign(name: string, code = ''): void {
    if (!this.assigned.has(name) && code.match(/(?<=\$\{?)\w+/g)?.includes(name)) this.derived.add(name);
    this.assigned.add(name);
  }

  /** Those that it reads before it can have set them. */
  inherited(): string[] {
    const maySetFirst = (name: string) => this.jumps && (this.sourced || this.assigned.has(name));
    return [...this.readFirst].filter((name) => this.derived.has(name) || !maySetFirst(name));
  }
}

/** What is known about one command so far, shared by all its nested scans. */
export class ScanState {
  /** One for each `HOLE`, in order. */
  readonly slots: Slot[] = [];
  /** What the command's own shell variables were last set to. */
  readonly variables = new Map<string, Word>();
  readonly names = new VariableUse();
  /** The programs that it names, and the scripts that it gives to a shell or an interpreter. */
  readonly programs = new Set<string>();
  /** Data becomes code. */
  untrusted = false;
  /** Goes up at each use of data, so that a reader can tell whether a piece of code had any. */
  uses = 0;
  depth = 0;
}

/** Thrown where `sh` and `bash` would read the rest differently, or where it is too deep to follow. */
export class Unreadable extends Error {}

/** A place in shell code: the command itself, or the inside of backticks or of a here-document. */
export class Scan {
  at = 0;

  constructor(
    readonly text: string,
    readonly state: ScanState,
    private readonly inBackticks = false,
  ) {}

  get done(): boolean {
    return this.at >= this.text.length;
  }

  /** Takes what a sticky pattern matches here, if it does. */
  take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.text)?.[0];
    this.at += match?.length ?? 0;
    return match;
  }

  next(): string {
    return this.text[this.at++] ?? '';
  }

  accept(text: string): boolean {
    if (!this.text.startsWith(text, this.at)) return false;
    this.at += text.length;
    return true;
  }

  /** Records the place of the next value, as part of `word`. */
  place(word: Word, slot: Slot): void {
    if (slot.after && this.inBackticks) slot.refusal = `right after a ${slot.after} inside backticks. Use $( ) instead`;
    this.state.slots.push(slot);
    this.state.uses++;
    word.slots.push(slot);
    word.text += HOLE;
  }

  /** Adds text that the shell does not look into, in which every value has the same kind of place. */
  placeAll(word: Word, text: string, slot: Slot): void {
    text.split(HOLE).forEach((code, index) => {
      if (index > 0) this.place(word, { ...slot });
      word.text += code;
    });
  }

  /** A scan of text that the shell cuts out first and reads afterwards. */
  inner(text: string, inBackticks = this.inBackticks): Scan {
    return new Scan(text, this.state, inBackticks);
  }

  /** Every recursion of the readers passes here, which bounds the stack. */
  nested(read: () => void): void {
    if (++this.state.depth > LIMITS.nesting) {
      throw new Unreadable(`in a command nested deeper than the limit of ${LIMITS.nesting}`);
    }
    read();
    this.state.depth--;
  }
}

export function emptyWord(): Word {
  return { raw: '', text: '', slots: [], tainted: false };
}

export function requireIntegers(word: Word | undefined): void {
  for (const slot of word?.slots ?? []) slot.integer = true;
}
