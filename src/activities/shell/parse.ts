/** Parses a command's stdout in the formats whose libraries do not run in a workflow. */
import { messageOf, QanatError } from '../../common/errors.ts';
import { isParsedByWorker } from '../../dsl/formats.ts';
import type { CommandResult, ShellEffect } from '../../protocol/effects.ts';
import { notTextReason } from '../../system/files.ts';
import { parseText } from '../../system/formats/index.ts';
import type { EffectContext } from '../effects/performer.ts';
import { secretValues } from '../secrets.ts';

/** Text that does not parse is no error yet: the result is kept, so that a retry can read it in another way. */
export function withParsed(result: CommandResult, { parse }: ShellEffect, context: EffectContext): CommandResult {
  if (!isParsedByWorker(parse)) return result;
  const { run, settings } = context;
  try {
    if (result.undecoded?.includes('stdout'))
      throw new Error(notTextReason(Buffer.from(result.bytes?.stdout ?? '', 'base64')));
    const reading = { maxBytes: run.maxValueBytes, secrets: secretValues(settings, run.secrets) };
    return {
      ...result,
      parsed: { format: parse, data: parseText(result.stdout.replace(/^\ufeff/, ''), parse, reading) },
    };
  } catch (error) {
    if (error instanceof QanatError && error.kind === 'limit') throw error;
    return { ...result, parsed: { format: parse, problem: messageOf(error) } };
  }
}
