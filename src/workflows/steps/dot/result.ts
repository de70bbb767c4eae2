/** How a DOT node ended. A node that fails is an ordinary result, by which the walk chooses an edge. */

import { QanatError } from '../../../common/errors.ts';
import type { Json } from '../../../common/json.ts';
import { streamText } from '../../../dsl/command/output.ts';
import type { NodeEnd, NodeResult, NodeStep } from '../../../dsl/dot/plan.ts';
import { toText } from '../../../dsl/expression/values.ts';
import type { CommandResult, Outcome } from '../../../protocol/effects.ts';
import type { Scope } from '../../engine/engine.ts';
import { errorOf } from '../../engine/errors.ts';
import { locate } from '../record.ts';
import { stubbedEnd } from './attractor/ends.ts';

export const SEPARATOR = '\n\n---\n\n';

/** A person's answer chooses an edge. Like a gate, their node passes on the text that it was given. */
export function passed(step: NodeStep, input: string, result: Json): NodeEnd {
  if (step.visit) return stubbedEnd(step, input, result);
  const text = toText(result);
  return step.work.handler === 'human' ? { status: 'pass', text: input, answer: text } : { status: 'pass', text };
}

/** The node did its work, and the answer is no. */
export function failed(error: QanatError, text: string): NodeEnd {
  return { status: 'fail', text, fault: error.fault };
}

/** The end of a fan-out node. An error in a branch does not end the run: it makes this node fail. */
export function merged(parts: NodeResult[], appendix: string[] = []): NodeEnd {
  const text = [...parts.map(({ label, text }) => `## ${label}\n\n${text}`), ...appendix].join(SEPARATOR);
  const erred = parts.find(({ status }) => status === 'error');
  return { status: erred ? 'fail' : 'pass', text, fault: erred?.fault };
}

/** Closes the node's record, which shows its text and any failure, and gives the result of its step. */
export function endNode(step: NodeStep, scope: Scope, end: NodeEnd): Json {
  const fault = end.fault && locate(QanatError.from(end.fault), step, scope).fault;
  const ended = { input: scope.pipe, output: end.answer ?? end.text, error: fault };
  if (scope.record) scope.engine.records.end(scope.record, scope, ended);
  return { ...end, fault } as unknown as Json;
}

/** Adds to a node's end what the walk and its report need to know of the node. */
export function resultOfNode({ name, label, work }: NodeStep, { status, text, fault, answer }: NodeEnd): NodeResult {
  const result = { name, label, status, text, fault, answer };
  if (work.handler === 'dynamic_parallel') return { ...result, model: work.planner.agent.model };
  if (work.handler === 'agent') return { ...result, model: work.brief.agent.model };
  if (work.handler !== 'codergen') return result;
  return { ...result, model: work.brief.agent.model, isWorker: work.task === undefined ? undefined : true };
}

/** The command of a node fails with an exit code other than 0. It throws if it could not run to its end. */
export function endOfCommand(outcome: Outcome, { path }: Scope): NodeEnd {
  const result = (outcome.result ?? { stdout: '', stderr: '' }) as CommandResult;
  const [stdout, stderr] = [streamText(result, 'stdout', path), streamText(result, 'stderr', path)];
  const text = stderr === '' ? stdout : `${stdout}\n--- stderr ---\n${stderr}`;
  if (outcome.fault === undefined) return { status: 'pass', text };
  if (outcome.fault.kind === 'shell' && outcome.result !== undefined) return failed(errorOf(outcome), text);
  throw errorOf(outcome);
}
