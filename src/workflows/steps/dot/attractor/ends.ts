/** From what a node's work gave, or a stub in its place, to how the node ended. */
import { QanatError } from '../../../../common/errors.ts';
import { isMap, type Json, type JsonMap } from '../../../../common/json.ts';
import { shown } from '../../../../common/masks.ts';
import { clip } from '../../../../common/text.ts';
import { reportInReply, splitLabel } from '../../../../dsl/dot/attractor/report.ts';
import type { NodeEnd, NodeStep, Report } from '../../../../dsl/dot/plan.ts';
import { toText } from '../../../../dsl/expression/values.ts';

const LAST_RESPONSE_CHARACTERS = 200;

/** A question that nobody has answered must not leave the answer to an earlier one in the context. */
export const NO_ANSWER = { 'human.gate.selected': '', 'human.gate.label': '', 'human.gate.text': '' };

/** The node asks for another attempt. `end` stands if it gets none. */
export class RetryRequested extends QanatError {
  constructor(readonly end: NodeEnd) {
    super('agent', 'The node asked for another attempt.');
  }
}

export function endWith(report: Report, text: string, name: string): NodeEnd {
  if (report.outcome !== 'fail' && report.outcome !== 'retry') return { status: 'pass', text, report };
  const message = `'${name}' reported the outcome ${report.outcome}${report.notes ? `: ${clip(shown(report.notes), 1000)}` : '.'}`;
  return { status: 'fail', text, report, fault: new QanatError('rejected', message, { reason: 'reported' }).fault };
}

/** @param inFile the report in status.json, which counts if the reply has none. */
export function replyEnd(
  { name, afterRetries = 'fail' }: Pick<NodeStep, 'name'> & { afterRetries?: string },
  reply: string,
  inFile?: Report,
): NodeEnd {
  const { report: given = inFile ?? { outcome: 'success' }, rest } = reportInReply(reply);
  const updates = { ...given.updates, last_response: clip(shown(reply), LAST_RESPONSE_CHARACTERS) };
  const wantsRetry = given.outcome === 'retry';
  const report = { ...given, updates, outcome: wantsRetry ? afterRetries : given.outcome };
  if (wantsRetry) report.notes ??= 'it asked for another attempt, and max_retries allows no more.';
  return { ...endWith(report, reply, name), summary: rest, ...(wantsRetry && { wantsRetry }) };
}

/** A condition compares the output without the newline at its end. */
export function commandEnd(end: NodeEnd, stdout: string, code: number): NodeEnd {
  const updates = { 'tool.output': stdout.trimEnd(), 'tool.exit_code': code };
  return { ...end, report: { outcome: end.status === 'pass' ? 'success' : 'fail', updates } };
}

/** Like a diamond, a choice passes on the text that it was given. */
export function answerEnd(given: Json, input: string, comment?: string): NodeEnd {
  const answer = toText(isMap(given) ? (given.text ?? '') : given);
  const updates: JsonMap = isMap(given)
    ? { 'human.gate.text': answer }
    : { 'human.gate.selected': splitLabel(answer).key, 'human.gate.label': answer, 'human.gate.text': comment ?? '' };
  const summary = `A person answered: ${[answer, comment].filter(Boolean).join('\n')}`;
  const report = { outcome: 'success', label: answer, updates };
  return { status: 'pass', text: isMap(given) ? answer : input, answer, summary, report };
}

/** For `qanat retry --set` and the stubs of a test. */
export function stubbedEnd(step: NodeStep, input: string, result: Json): NodeEnd {
  const text = toText(result);
  if (step.work.handler === 'question')
    return answerEnd(step.work.ask.schema && !isMap(result) ? { text } : result, input);
  return step.work.handler === 'command' ? commandEnd({ status: 'pass', text }, text, 0) : replyEnd(step, text);
}
