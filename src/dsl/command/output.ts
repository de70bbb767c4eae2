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

/** The result of a shell step, from what its command wrote and the step's `parse:`. */
export function decodeOutput({ code, stdout, stderr }: CommandOutput, mode: ParseMode): Json {
  switch (mode) {
    case 'auto':
      return STARTS_LIKE_JSON.test(stdout) ? jsonOr(stdout, () => stdout) : stdout;
    case 'json':
      return jsonOr(stdout, (reason) => {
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

function jsonOr(text: string, otherwise: (reason: string) => Json): Json {
  try {
    return parseJson(text);
  } catch (error) {
    if (error instanceof QanatError && error.kind === 'invalid') return otherwise(error.message);
    throw error;
  }
}
