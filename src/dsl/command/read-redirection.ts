import { readExpanding, readWord } from './read-word.ts';
import { emptyWord, HOLE, requireIntegers, type Scan } from './scan.ts';

const REDIRECTION = /\d*(?:<<<|<<-|<<|[<>]&|>>|>\||<>|[<>](?!\())/y;

/** Commands joined by `|`. Data becomes code if it is fed to one that runs its input. */
export interface Pipe {
  fed: boolean;
  runsInput: boolean;
}

/** A here-document whose body starts on the next line. */
export interface HereDocument {
  delimiter: string;
  quoted: boolean;
  stripsTabs: boolean;
  pipe: Pipe;
}

/** Reads a redirection with its target, if one starts here. */
export function readRedirection(scan: Scan, pipe: Pipe, pending: HereDocument[]): boolean {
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
export function readHereDocument(scan: Scan, { delimiter, quoted, stripsTabs, pipe }: HereDocument): void {
  const uses = scan.findings.uses;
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
  pipe.fed ||= scan.findings.uses > uses;
}
