import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { parseJson } from '../../common/parse-json.ts';
import { preview } from '../../common/text.ts';
import type { ParseMode } from '../plan.ts';

interface CommandOutput {
  code: number;
  stdout: string;
  stderr: string;
}

/** Avoids the cost of a thrown error for plain text. */
const STARTS_LIKE_JSON = /^\s*(?:[[{"\d-]|true|false|null)/;

/**
 * The result of a shell step, from what its command wrote and the step's `parse:`.
 *
 * @param roundsNumbers as the runs of format 1 do, in which `2.10` is 2.1 and a long decimal loses digits.
 */
export function decodeOutput({ code, stdout, stderr }: CommandOutput, mode: ParseMode, roundsNumbers = false): Json {
  switch (mode) {
    case 'auto': {
      const value = STARTS_LIKE_JSON.test(stdout) ? jsonOr(stdout, roundsNumbers, () => stdout) : stdout;
      // A version such as 2.10, or a commit such as 4821e07, only looks like a number.
      return typeof value === 'number' && String(value) !== stdout.trim() && !roundsNumbers ? stdout : value;
    }
    case 'json':
      return jsonOr(stdout, roundsNumbers, (reason) => {
        const found = stdout === '' ? 'nothing' : preview(stdout, 200);
        throw new QanatError('shell', `'parse: json' needs JSON on stdout, but the command wrote ${found}. ${reason}.`);
      });
    case 'text':
      return stdout.endsWith('\n') ? stdout.slice(0, stdout.endsWith('\r\n') ? -2 : -1) : stdout;
    case 'lines': {
      const lines = stdout.replace(/^\ufeff/, '').split(/\r?\n/);
      if (lines.at(-1) === '') lines.pop();
      return lines;
    }
    case 'full':
      return { code, stdout, stderr };
  }
}

function jsonOr(text: string, roundsDecimals: boolean, otherwise: (reason: string) => Json): Json {
  try {
    return parseJson(text, roundsDecimals);
  } catch (error) {
    if (error instanceof QanatError && error.kind === 'invalid') return otherwise(error.message);
    throw error;
  }
}
