/** From what a node's step gave, or threw, to its outcome. */

import type { Fault } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { NodeOutcome, NodeStep } from '../../dsl/dot/plan.ts';
import { toText } from '../../dsl/expression/values.ts';

export const SEPARATOR = '\n\n---\n\n';

export interface Ending extends NodeOutcome {
  name: string;
  label: string;
  /** The one that it asked for. */
  model?: string;
  /** Why it did not pass. */
  fault?: Fault;
  /** What a person chose. */
  answer?: string;
  /** It was made by a planner, so no edge leads from it. */
  isWorker?: true;
}

/** The result of a fan-out node's step, unless a stub stands in for it. */
export interface Gathered {
  parts?: Ending[];
  /** What its branches left in files. */
  appendix?: string[];
}

function about({ name, label, work }: NodeStep): Omit<Ending, keyof NodeOutcome> {
  if (work.handler === 'dynamic_parallel') return { name, label, model: work.planner.agent.model };
  if (work.handler !== 'codergen') return { name, label };
  return { name, label, model: work.brief.agent.model, isWorker: work.task === undefined ? undefined : true };
}

/** A person's answer chooses an edge. Like any gate, the node hands on the text that it was given. */
export function endingOf(step: NodeStep, input: string, result: Json): Ending {
  const text = toText(result);
  return {
    ...about(step),
    status: 'pass',
    ...(step.work.handler === 'human' ? { text: input, answer: text } : { text }),
  };
}

export function failedEnding(step: NodeStep, { outcome, ...fault }: Fault): Ending {
  return { ...about(step), status: 'error', text: fault.message, ...outcome, fault };
}

export function merge(step: NodeStep, parts: Ending[], appendix: string[] = []): Ending {
  const text = [...parts.map(({ label, text }) => `## ${label}\n\n${text}`), ...appendix].join(SEPARATOR);
  const broken = parts.find(({ status }) => status === 'error');
  return { ...about(step), status: broken ? 'fail' : 'pass', text, fault: broken?.fault };
}
