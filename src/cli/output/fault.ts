import { resolve } from 'node:path';
import type { ErrorKind, Fault } from '../../common/errors.ts';
import { clip, shellWord } from '../../common/text.ts';
import { PIPELINE_EXTENSION } from '../../project/file-names.ts';
import { findProject } from '../../project/project.ts';
import { fit } from '../../render/layout.ts';
import { bold, dim, lines, red, type Text } from '../../render/text.ts';
import { readTextFile } from '../../system/files.ts';
import { diagnosticText } from './diagnostics.ts';
import { quotedOutput } from './logs.ts';

const MAX_LABEL_COLUMNS = 80;
/** A message that has this much of the end of a stream quotes that stream already. */
const QUOTE_CHARS = 100;
const KINDS_WITHOUT_LOGS: ErrorKind[] = ['expression', 'rejected', 'invalid', 'stale'];
const MAX_SOURCE_LINES = 8;
const MAX_SOURCE_COLUMNS = 160;

/** All that is known of an error: where, what, what the step was given, and how to go on. */
export function faultText(fault: Fault, runId?: string): Text {
  const { kind, message, step, label, file, line, input, stdout, stderr, diagnostics } = fault;
  if (diagnostics?.length) return lines(...diagnostics.map(diagnosticText));
  const place = file && `${file}${line ? `:${line}` : ''}`;
  // A plain retry would reuse the reply in which an agent reported its failure.
  const from = fault.reason === 'reported' ? step : undefined;
  // The messages of `in_doubt` and `stale` have their own advice, since a plain retry is refused.
  const advice = runId !== undefined && kind !== 'in_doubt' && kind !== 'stale' && retryAdvice(runId, from);
  if (step === undefined)
    return lines(
      [place && bold(`${place}: `), red(bold('error: ')), message],
      sourceOf(fault),
      kind === 'timeout' && advice,
    );

  const section = (title: string, body = ''): Text => body.trim() !== '' && lines(dim(title), quotedOutput(body));
  const unlessQuoted = (stream = '') => (message.includes(stream.trim().slice(-QUOTE_CHARS)) ? '' : stream);
  return lines(
    [
      red(bold('error: ')),
      bold(`${step}${label ? ` (${fit(label, MAX_LABEL_COLUMNS)})` : ''} failed (${kind})`),
      place && ` at ${place}`,
    ],
    quotedOutput(message),
    sourceOf(fault),
    section('input:', input),
    section('end of stdout:', unlessQuoted(stdout)),
    section('end of stderr:', unlessQuoted(stderr)),
    runId !== undefined &&
      !KINDS_WITHOUT_LOGS.includes(kind) && [dim('To see its whole log: '), `qanat logs ${shellWord(runId)} --failed`],
    advice,
  );
}

export function retryAdvice(runId: string, from?: string): Text {
  const option = from === undefined ? '' : ` --from ${shellWord(from)}`;
  return [dim('To go on, reusing the finished steps: '), `qanat retry ${shellWord(runId)}${option}`];
}

/** The step as its file has it now: its first line, and the deeper ones below. */
function sourceOf({ file, line }: Fault): Text {
  if (!file || !line || !PIPELINE_EXTENSION.test(file)) return false;
  let text: string;
  try {
    text = readTextFile(resolve(findProject().root, file));
  } catch {
    return false; // The definition was sent as text, or lives with the worker.
  }
  const [first, ...below] = text.split(/\r\n?|\n/).slice(line - 1, line - 1 + MAX_SOURCE_LINES);
  if (first === undefined) return false;
  const end = below.findIndex((next) => next.search(/\S/) <= first.search(/\S/));
  const shown = [first, ...(end < 0 ? below : below.slice(0, end))];
  return lines(
    ...shown.map((each, at) => [dim(`${String(line + at).padStart(4)} | `), clip(each, MAX_SOURCE_COLUMNS + 1)]),
  );
}
