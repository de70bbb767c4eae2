import type { LogLine } from '../../client/inspect/logs.ts';
import { clip } from '../../common/text.ts';
import { dim, indent, type Text } from '../../render/text.ts';

const LABEL_CHARS = 40;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour code starts with ESC.
const COLOUR_CODE = /\x1b\[[\d;]*m/g;
/** Some CI systems obey `##[command]` or `##vso[command]` anywhere in a line. */
const CI_COMMAND = /##(?=\w{0,20}\[)/g;

/**
 * Prints log lines as `path (label) | text`, each with its line break. Every line starts with its step, so lines of
 * parallel steps can be told apart, and a command's output is never the start of a line, where CI looks for commands.
 */
export function logPrinter<T>(write: (text: Text) => T): (line: LogLine) => T {
  return ({ step, label, text }) => {
    const name = label ? `${step} (${clip(label, LABEL_CHARS)})` : step;
    const prefix = dim(plain(name).replace(/\s+/g, ' '), ' | ');
    // A progress bar redraws itself after a carriage return.
    const rows = plain(text).match(/[^\r\n]+/g) ?? [''];
    return write(rows.map((row) => [prefix, row, '\n']));
  };
}

/** A command's output as an error quotes it, where a line may start with it. GitHub obeys `::command` after any indent. */
export function quotedOutput(text: string): string {
  return indent(plain(text).replace(/^(\s*)::/gm, '$1| ::'));
}

function plain(text: string): string {
  return text.replace(COLOUR_CODE, '').replace(CI_COMMAND, '## ');
}
