import { QanatError } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { memoise } from '../../common/memoise.ts';
import { preview } from '../../common/text.ts';
import { HOLE, Scan, ScanState, type Slot, Unreadable } from './scan.ts';
import { readScript } from './shell-parser.ts';

/** A piece of a command: code that the author wrote, or data that an expression gave. */
export type Segment = { code: string } | { data: string };

/** A command in which no value is part of the script. */
export interface Command {
  script: string;
  /** The data, to be set in the script's environment. */
  variables: Record<string, string>;
  /** Data names the program, or is run as code. */
  untrusted: boolean;
}

/**
 * How a variable is read as one piece of text, leaving the quoting as it was. The script is itself one argument, of
 * limited size, so references and names are short.
 */
const REFERENCES: Record<Slot['quoting'], (name: string) => string> = {
  none: (name) => `"$${name}"`,
  single: (name) => `'"$${name}"'`,
  ansi: (name) => `'"$${name}"$'`,
  expanding: (name) => `\${${name}}`,
  comment: () => '',
};

const variableName = (index: number) => `_q${index + 1}`;
/** It is among a command's variables if any value was put into the command. */
export const FIRST_VARIABLE = variableName(0);

const USE_STDIN = "Send the data with 'stdin:' or through a file";

/**
 * Joins code and data into a command for `sh` or `bash`. Each value becomes a reference to a variable, quoted for its
 * place, so the shell never parses it.
 *
 * @throws `expression` where a value cannot be text, `limit` where the data are too large for a command.
 */
export function quoteCommand(parts: Segment[]): Command {
  const data = parts.filter((part) => 'data' in part).map((part) => part.data);
  checkData(data);
  for (const part of parts) if ('code' in part) checkNoNul(part.code);
  const { code, slots, untrusted } = analyse(parts);
  const variables: Record<string, string> = {};
  const pieces = slots.map((slot, index) => {
    const name = variableName(index);
    variables[name] = checkPlace(slot, data[index] as string);
    return codeBefore(code[index] as string, slot) + REFERENCES[slot.quoting](name);
  });
  return { script: pieces.join('') + code.at(-1), variables, untrusted };
}

/** Refuses a text that no command can hold, and gives its size in UTF-8. */
export function checkCommandValue(text: string): number {
  const bytes = text.length > LIMITS.commandValueBytes ? text.length : utf8Length(text);
  if (bytes > LIMITS.commandValueBytes) {
    const limit = formatBytes(LIMITS.commandValueBytes);
    throw new QanatError(
      'limit',
      `A value in the command, ${preview(text, 40)}, is over the limit of ${limit}. ${USE_STDIN}.`,
    );
  }
  checkNoNul(text);
  return bytes;
}

function checkData(data: string[]): void {
  const refuse = (limit: string) =>
    new QanatError(
      'limit',
      `The ${data.length} values in the command are over the limit of ${limit}. ${USE_STDIN}, or run the command once for each chunk() of the list.`,
    );
  if (data.length > LIMITS.commandValues) throw refuse(`${LIMITS.commandValues} values`);
  let bytes = 0;
  for (const value of data) {
    bytes += checkCommandValue(value);
    if (bytes > LIMITS.commandDataBytes) throw refuse(`${formatBytes(LIMITS.commandDataBytes)} in all`);
  }
}

function checkNoNul(text: string): void {
  if (!text.includes(HOLE)) return;
  throw new QanatError('expression', `A command cannot hold the NUL character in ${preview(text, 40)}. ${USE_STDIN}.`);
}

function checkPlace(slot: Slot, value: string): string {
  const refusal = refusalOf(slot);
  if (refusal) throw new QanatError('expression', refusal);
  // A leading zero would be read as octal, and more digits would overflow.
  if (slot.integer && !/^-?(0|[1-9]\d{0,17})$/.test(value)) {
    throw new QanatError(
      'expression',
      `The shell reads a value in the command as a number, so it must be an integer, of at most 18 digits and with no leading zero, but it is ${preview(value, 60)}.`,
    );
  }
  return value;
}

/** The code before a value, with its last character changed if that would affect the reference. */
function codeBefore(code: string, { after, quoting, subtracted }: Slot): string {
  if (subtracted) return `${code} `;
  if (after === '\\' && quoting === 'none') return code.slice(0, -1);
  return after ? `${code.slice(0, -1)}\\${after}` : code;
}

/** Counted here because the workflow sandbox has no Buffer. */
function utf8Length(text: string): number {
  let bytes = text.length;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    if (unit >= 0x80) bytes += unit < 0x800 || (unit >= 0xd800 && unit <= 0xdfff) ? 1 : 2;
  }
  return bytes;
}

interface Analysis {
  /** The code around the data: one piece more than there are slots. */
  code: string[];
  slots: Slot[];
  untrusted: boolean;
}

/** Finds the place of each value in a command. Only the code is read, so what the data hold can change nothing. */
export function analyse(parts: Segment[]): Analysis {
  return analyseCode(parts.map((part) => ('code' in part ? part.code : HOLE)).join(''));
}

/** The message for a slot where no value can stay text. */
export function refusalOf({ refusal }: Slot): string | undefined {
  return refusal && `A value cannot be kept as text ${refusal}.`;
}

const analyseCode = memoise((text): Analysis => {
  const code = text.split(HOLE);
  const state = new ScanState();
  try {
    if (code.length > 1) readScript(new Scan(text, state), false);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    while (state.slots.length < code.length - 1) state.slots.push({ quoting: 'none', refusal: error.message });
  }
  return { code, slots: state.slots, untrusted: state.untrusted };
});
