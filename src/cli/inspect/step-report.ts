/** `qanat status RUN --step STEP`. */
import { formatConversation } from '../../client/inspect/conversation.ts';
import { onlyStep } from '../../client/inspect/find-steps.ts';
import type { RunStep } from '../../client/inspect/step-reducer.ts';
import type { Run } from '../../client/run.ts';
import type { Fault } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { duration, spendText } from '../../render/layout.ts';
import { answeredText } from '../../render/sentences.ts';
import { bold, dim, indent, lines, red, type Text, yellow } from '../../render/text.ts';
import type { CommandOutput } from '../output/command-output.ts';
import { valueText } from '../output/run.ts';

/** A name must name one step. A path with `[*]` asks for all that it matches. */
export async function stepReport(run: Run, name: string): Promise<CommandOutput> {
  const { status } = await run.summary();
  const found = await run.steps({ step: name });
  const isPattern = name.includes('[*]');
  const reports = (isPattern ? found : [onlyStep(name, found)]).map(reportOf);
  const data = { run_id: run.id, ...(isPattern ? { steps: reports } : reports[0]) };
  return { status, data, text: reports.map((report) => [reportText(report), '\n']), exit: 0 };
}

/** A step as `--json` and `--export` give it. The `output` of a command is its stdout, and `result` is its value. */
export function reportOf({ stdout, output, files, ...record }: RunStep) {
  return {
    ...record,
    output: stdout ?? output,
    result: stdout === undefined ? undefined : output,
    stderr: record.stderr ?? record.error?.stderr,
    files_modified: files,
  };
}

function reportText(report: ReturnType<typeof reportOf>): Text {
  const { step, kind, label, named, file, line, state, duration_ms, reused, attempts, items } = report;
  const { conversation, input, output, result, clipped, stderr, code, error, usage } = report;
  const facts = [
    kind,
    state,
    items && `${items.done}/${items.total}`,
    duration(duration_ms),
    reused && 'reused',
    report.cached && 'cached',
    attempts > 1 && `${attempts} attempts`,
  ];
  const shown = (title: string, value: Json | undefined) => valueText(title, value, 'add --json');
  const isLastReply = conversation !== undefined && output === conversation.at(-1)?.text;
  return lines(
    [bold(step), named && `  ${label}`, `  ${facts.filter(Boolean).join(', ')}`, file && dim(`  ${file}:${line}`)],
    conversation ? indent(formatConversation(conversation)) : shown('input:', input),
    !isLastReply &&
      shown(clipped && result === undefined ? 'start of the output:' : 'output:', output ?? error?.stdout),
    report.answered && answeredText(report.answered),
    shown('stderr:', stderr),
    Boolean(code) && `exit code: ${code}`,
    error && [
      red(`${error.kind}: `),
      error.step !== undefined && error.step !== step && `${error.step}: `,
      withoutStreams(error),
    ],
    shown('files changed:', report.files_modified?.join('\n')),
    report.not_cached && yellow(`Not put into the cache: ${report.not_cached}`),
    usage && dim(`Usage: ${spendText(usage) ?? 'none'}`),
  );
}

/** The message of a failed command quotes the end of its streams, and the report has shown those already. */
function withoutStreams({ message, stdout, stderr }: Fault): string {
  return message.replace(`\nEnd of stdout:\n${stdout}`, '').replace(`\nEnd of stderr:\n${stderr}`, '');
}
