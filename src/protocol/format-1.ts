/** Reads the outcomes that format 1 stored. The sentences here are stored data: it had no other way to say these things. */
import type { Fault } from '../common/errors.ts';
import { keyParts, type Outcome } from './effects.ts';

const CONVERSATION_UNKNOWN = 'This worker does not have the earlier turns, so they are sent again.';

/** Format 1 stored a decision as the answer to one of these questions. */
const TOPICS: [question: RegExp, topic: string][] = [
  [/^Which nodes had finished when the graph ended\?$/, 'end'],
  [/^Which need of (.*) came first\?$/s, 'first:$1'],
  [/^Did (.*) meet its deadline of (\d+) ms\?$/s, 'deadline:$1:$2'],
];

/** Gives an outcome of any format in the current one. The `print` of a decision is still the old one. */
export function upgradeOutcome(outcome: Outcome): Outcome {
  const { type, fault, input } = outcome;
  if (type === 'model' && fault?.message === CONVERSATION_UNKNOWN) {
    return { ...outcome, fault: { ...fault, reason: 'conversation_unknown' } };
  }
  if (type !== 'answer') return outcome;
  const [part] = keyParts(outcome).part.split(' ');
  if (part === 'stub') return { ...outcome, type: 'validation' };
  if (part !== 'recall' && part !== 'decide') return outcome;
  const known = TOPICS.find(([question]) => question.test(input));
  return { ...outcome, type: 'decision', input: known ? input.replace(...known) : input };
}

/** Format 1 gave the last text of a failed DOT pipeline as the `outcome` of its error. */
export function upgradeFault({ outcome, ...fault }: Fault & { outcome?: { text: string } }): Fault {
  return outcome ? { ...fault, output: outcome.text } : fault;
}
