import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { hasMask, isUnreadable, replaceMasks, splitAtMasks, unreadable } from '../../common/masks.ts';
import { parseJson } from '../../common/parse-json.ts';
import { rowsOf } from '../../common/table.ts';
import { clip, preview } from '../../common/text.ts';
import { isParsedByWorker, type Parsed } from '../formats.ts';
import type { ParseMode } from '../plan.ts';

interface CommandOutput {
  code: number;
  stdout: string;
  stderr: string;
  undecoded?: string[];
  parsed?: Parsed;
}

interface Decoding {
  /** The path of the step, for messages. */
  step?: string;
  /** As the runs of format 1 do, in which `2.10` is 2.1 and a long decimal loses digits. */
  roundsNumbers?: boolean;
}

/** Avoids the cost of a thrown error for plain text. */
const STARTS_LIKE_JSON = /^\s*(?:[[{"\d-]|true|false|null)/;
const STEP_CHARS = 200;

const nameOf = (stream: string, step = 'the command') => `The ${stream} of ${clip(step, STEP_CHARS)}`;

/** A stream as a value. If it is not text, the error waits for a step that uses it. */
export function streamText(output: CommandOutput, stream: 'stdout' | 'stderr', step?: string): string {
  if (!output.undecoded?.includes(stream)) return output[stream];
  return unreadable(
    `${nameOf(stream, step)} is not UTF-8, nor in an encoding that its step names. ` +
      'Give the step its `encoding`, such as windows-1252, or have the command convert it or write it to a file.',
  );
}

/** The result of a shell step, from what its command wrote and the step's `parse:`. */
export function decodeOutput(output: CommandOutput, mode: ParseMode, decoding: Decoding = {}): Json {
  const { step, roundsNumbers } = decoding;
  const stdout = streamText(output, 'stdout', step);
  if (mode === 'full') return { code: output.code, stdout, stderr: streamText(output, 'stderr', step) };
  if (isParsedByWorker(mode)) {
    const { data, $table, kind = 'shell', problem = 'The output was not parsed.' } = output.parsed ?? {};
    if ($table) return rowsOf($table);
    if (data !== undefined) return data;
    throw new QanatError(kind, problem);
  }
  if (isUnreadable(stdout)) return stdout;
  switch (mode) {
    case 'auto': {
      const value = STARTS_LIKE_JSON.test(stdout) ? jsonOr(stdout, decoding, () => stdout) : stdout;
      // A version such as 2.10, or a commit such as 4821e07, only looks like a number.
      return typeof value === 'number' && String(value) !== stdout.trim() && !roundsNumbers ? stdout : value;
    }
    case 'json':
      return jsonOr(stdout, decoding, (reason) => {
        const found = stdout === '' ? 'nothing' : preview(stdout, 200);
        throw new QanatError('shell', `'parse: json' needs JSON on stdout, but the command wrote ${found}. ${reason}.`);
      });
    case 'text':
      return stdout.endsWith('\n') ? stdout.slice(0, stdout.endsWith('\r\n') ? -2 : -1) : stdout;
    case 'lines': {
      const secret = splitAtMasks(stdout).masks.find(({ alphabet }) => alphabet === 'm');
      if (secret) return hiddenBy(secret.name, 'lines', step);
      const lines = stdout.replace(/^\ufeff/, '').split(/\r?\n/);
      if (lines.at(-1) === '') lines.pop();
      return lines;
    }
  }
}

function jsonOr(text: string, { step, roundsNumbers }: Decoding, otherwise: (reason: string) => Json): Json {
  try {
    return parseJson(text, roundsNumbers);
  } catch (error) {
    if (!(error instanceof QanatError) || error.kind !== 'invalid') throw error;
    const secret = hasMask(text) ? secretInSyntax(text) : undefined;
    return secret === undefined ? otherwise(error.message) : hiddenBy(secret, 'JSON', step);
  }
}

/** The secret whose mask keeps a text from being JSON: one that is a number in it, or the whole of it. */
function secretInSyntax(text: string): string | undefined {
  const { masks, pieces } = splitAtMasks(text);
  if (pieces.join('').trim() === '') return masks[0]?.name;
  try {
    parseJson(replaceMasks(text, ({ alphabet }) => (alphabet === 'd' ? '1' : 'x')));
    return masks.find(({ alphabet }) => alphabet === 'd')?.name;
  } catch {
    return undefined;
  }
}

function hiddenBy(secret: string, what: string, step?: string): string {
  return unreadable(
    `${nameOf('stdout', step)} cannot be read as ${what}, because the value of the secret ${secret} is a part of its ` +
      'form. Give the step `parse: text`, which keeps it whole.',
  );
}
