/** `qanat status RUN --step PATH`. */
import { conversationOf, formatConversation } from '../../client/inspect/conversation.ts';
import type { Run } from '../../client/run.ts';
import { QanatError } from '../../common/errors.ts';
import { didYouMean } from '../../common/text.ts';
import type { CommandResult, Outcome } from '../../protocol/effects.ts';
import type { StepRecord } from '../../protocol/records.ts';
import { addSpend } from '../../protocol/result.ts';
import { duration, spendText } from '../../render/layout.ts';
import type { Reply } from '../output/reply.ts';
import { valueText } from '../output/run.ts';
import { bold, dim, indent, lines, red, type Text } from '../output/text.ts';

const MAX_SUGGESTED = 2_000;

export async function stepReport(run: Run, step: string): Promise<Reply> {
  const { status } = await run.summary();
  const others = new Set<string>();
  const outcomes: Outcome[] = [];
  const progress = await run.progress();
  for await (const outcome of run.outcomes()) {
    if (outcome.step === step) outcomes.push(outcome);
    else if (others.size < MAX_SUGGESTED) others.add(outcome.step);
  }
  const traces = [...(progress?.steps ?? []), ...(progress?.active ?? [])];
  const trace = traces.find((each) => each.step === step);
  if (!trace && outcomes.length === 0) {
    const hint = didYouMean(step, [...new Set([...traces.map((each) => each.step), ...others])]);
    const rule = 'Inside loops, and without a worker, only commands, tools, agents and answers are on record.';
    throw new QanatError('invalid', `Run ${run.id} has no record of a step "${step}".${hint} ${rule}`);
  }

  const report = reportOf(trace, outcomes);
  const { kind, state, duration_ms, reused, attempts, input, output, stderr, code, error, usage } = report;
  const facts = [kind, state, duration(duration_ms), reused && 'reused', attempts && `${attempts} attempts`];
  const shown = (title: string, value: typeof output) => valueText(title, value, 'add --json');
  const text: Text = lines(
    [bold(step), `  ${facts.filter(Boolean).join(', ')}`, trace && dim(`  ${trace.file}:${trace.line}`)],
    report.conversation && indent(formatConversation(report.conversation)),
    shown('input:', input),
    shown('output:', output),
    shown('stderr:', stderr),
    Boolean(code) && `exit code: ${code}`,
    error && [red(`${error.kind}: `), error.message],
    shown('files changed:', report.files_modified?.join('\n')),
    usage && dim(`Usage: ${spendText(usage) ?? 'none'}`),
  );
  return { status, data: { run_id: run.id, step, ...report }, text: [text, '\n'], exit: 0 };
}

/** A step's last effect says how it ended. Only a step without effects is shown as its trace has it, clipped. */
export function reportOf(trace: StepRecord | undefined, outcomes: Outcome[]) {
  const last = outcomes.at(-1);
  const conversation = conversationOf(outcomes);
  const isAgent = conversation.length > 0;
  const command = last?.type === 'shell' ? (last.result as CommandResult | undefined) : undefined;
  const spends = outcomes.flatMap(({ spend }) => spend ?? []);
  const files = [...new Set(outcomes.flatMap((outcome) => outcome.files ?? []))];
  const result = command?.stdout ?? (last ? last.result : trace?.output);
  return {
    kind: trace?.kind ?? (isAgent ? 'agent' : last?.type),
    state: trace?.state ?? (last?.fault ? 'failed' : 'ok'),
    duration_ms: trace ? (trace.ended ?? Date.now()) - trace.started : outcomes.reduce((sum, { ms }) => sum + ms, 0),
    reused: last?.reused !== undefined || undefined,
    attempts: !isAgent && outcomes.length > 1 ? outcomes.length : undefined,
    input: isAgent ? undefined : last?.input,
    output: isAgent ? undefined : result,
    stderr: command?.stderr ?? last?.fault?.stderr,
    code: command?.code,
    error: last?.fault,
    conversation: isAgent ? conversation : undefined,
    usage: spends.length > 0 ? spends.reduce(addSpend) : undefined,
    files_modified: files.length > 0 ? files : undefined,
  };
}
