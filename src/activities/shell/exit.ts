/** The errors of commands that failed. Test runners and compilers give the reason on stdout, so both streams are shown. */
import { QanatError } from '../../common/errors.ts';
import type { CommandResult } from '../../protocol/effects.ts';
import { STREAMS, type Stream } from '../../protocol/logs.ts';

const KEPT_CHARACTERS = 4000;

/** How a command ended, with the setting to change if it seems that the sandbox stopped it. */
export type CommandExit = CommandResult & { hint?: string };

/** The end of a stream, from the start of a line if one is near. Mask first: the cut may fall inside a secret. */
export function endOf(text: string): string {
  if (text.length <= KEPT_CHARACTERS) return text;
  return `…${text.slice(1 - KEPT_CHARACTERS).replace(/^[^\n]{0,200}(?=\n)|^[\udc00-\udfff]/, '')}`;
}

/** The same error, with the end of the command's output in its details and in its message. */
export function withOutput({ kind, message, details }: QanatError, output: Record<Stream, string>): QanatError {
  const ends = { stdout: endOf(output.stdout).trimEnd(), stderr: endOf(output.stderr).trimEnd() };
  // The shorter comes first, so that the end of each is still there when the message is cut in the middle.
  const shown = STREAMS.filter((stream) => ends[stream] !== '').sort((a, b) => ends[a].length - ends[b].length);
  const sections = shown.map((stream) => `End of ${stream}:\n${ends[stream]}`);
  return new QanatError(kind, [message, ...sections].join('\n'), { ...details, ...ends });
}

/** The error for a command whose exit code is not one of success. */
export function exitError({ code, hint, ...output }: CommandExit): QanatError {
  const error = withOutput(new QanatError('shell', `The command exited with code ${code}.`, { code }), output);
  return hint ? new QanatError('shell', `${error.message}\n${hint}`, error.details) : error;
}
