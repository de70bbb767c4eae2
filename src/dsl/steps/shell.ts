import * as z from 'zod';
import { encodingName } from '../encoding.ts';
import { FORMATS } from '../formats.ts';
import type { ShellStep } from '../plan.ts';
import { about, listOf, literal } from '../yaml/forms.ts';
import { descend } from '../yaml/node.ts';
import type { Reader } from '../yaml/reader.ts';
import { effectKeys, effectOf, idempotent, untrusted } from '../yaml/shared-keys.ts';
import { stepForm } from '../yaml/step-form.ts';
import { command, cwd, environment, flag, integer, textArgument } from '../yaml/values.ts';

const DEFAULT_TIMEOUT_MS = 60_000;

/** What a command gets unless its step says otherwise. */
export function shellDefaults(reader: Reader, timeoutMs = DEFAULT_TIMEOUT_MS) {
  return { kind: 'shell', timeoutMs, parse: 'auto', strict: reader.isStrict || undefined } satisfies Partial<ShellStep>;
}

export const shell = stepForm(
  'Runs a command with /bin/sh, or with the program that its #! line names',
  {
    command,
    parse: about(literal(z.enum(['auto', 'text', 'lines', ...FORMATS, 'full'])), 'How stdout becomes the result'),
    encoding: about(literal(encodingName), 'The encoding of the output, if it is not UTF-8'),
    ok_exit: about(listOf(integer(0, 255), 1), 'The exit codes that count as success'),
    env: environment,
    stdin: about(textArgument, 'Text for stdin, in place of pipe as JSON'),
    cwd,
    strict: about(flag, 'Runs under bash -eo pipefail'),
    untrusted,
    idempotent,
    ...effectKeys,
  },
  (body, node, reader) => {
    const { command, parse = 'auto', env, stdin, cwd } = body;
    if (body.schema && ['text', 'lines', 'csv', 'jsonl'].includes(parse))
      reader.error(descend(node, ['parse']).node, `A schema needs a map, which 'parse: ${parse}' never gives.`);
    return {
      ...effectOf(body),
      ...shellDefaults(reader, body.timeout),
      ...(body.strict !== undefined && { strict: body.strict || undefined }),
      command,
      parse,
      encoding: body.encoding,
      okExit: body.ok_exit,
      env,
      stdin,
      cwd,
      untrusted: body.untrusted,
      idempotent: body.idempotent || undefined,
    };
  },
);
