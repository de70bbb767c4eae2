/** Parses a command's stdout in the formats whose libraries do not run in a workflow. */
import { messageOf, QanatError } from '../../common/errors.ts';
import { checkSize } from '../../common/size.ts';
import { isParsedByWorker } from '../../dsl/formats.ts';
import type { CommandResult, ShellEffect } from '../../protocol/effects.ts';
import { notTextReason } from '../../system/files.ts';
import { parseForWorkflow } from '../../system/formats/index.ts';
import type { EffectContext } from '../effects/performer.ts';
import { withoutMark } from '../encodings.ts';
import { secretValues } from '../secrets.ts';

/** Text that gives no data is no error yet: the result is kept, so that a retry can read it in another way. */
export function withParsed(result: CommandResult, { parse }: ShellEffect, context: EffectContext): CommandResult {
  if (!isParsedByWorker(parse)) return result;
  const { run, settings } = context;
  try {
    if (result.undecoded?.includes('stdout'))
      throw new Error(notTextReason(Buffer.from(result.bytes?.stdout ?? '', 'base64')));
    const reading = { maxBytes: run.maxValueBytes, secrets: secretValues(settings, run.secrets) };
    const whole = {
      ...result,
      parsed: { format: parse, ...parseForWorkflow(withoutMark(result.stdout), parse, reading) },
    };
    checkSize(whole, run.maxValueBytes, "The command's stdout, together with its parsed data,");
    return whole;
  } catch (error) {
    if (error instanceof QanatError && error.kind === 'limit')
      return { ...result, parsed: { format: parse, kind: 'limit', problem: error.message } };
    const problem = `Cannot read stdout as 'parse: ${parse}' says: ${messageOf(error)}.`;
    return { ...result, parsed: { format: parse, problem } };
  }
}
