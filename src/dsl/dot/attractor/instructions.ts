/** Tells an agent how to report, in the words that the edges after it look for. */
import type { DotEdge, DotNode } from '../plan.ts';
import { testsOf } from './condition.ts';

/** The engine sets these keys itself. */
const BUILT_IN = /^(outcome|preferred_label|graph\.|last_|tool[._]|command\.|human\.|parallel\.)/;

/** Its own edges, and those of the diamonds that pass its outcome on. */
export function edgesAfter(node: DotNode, nodes: ReadonlyMap<string, DotNode>): DotEdge[][] {
  const deciders = new Set([node]);
  for (const { edges } of deciders)
    for (const next of edges.flatMap(({ to }) => nodes.get(to) ?? []))
      if (next.do.work.handler === 'conditional') deciders.add(next);
  return [...deciders].map(({ edges }) => edges);
}

export function instructionsFor(groups: DotEdge[][]): string {
  const tests = groups.flat().flatMap(testsOf);
  const tested = (key: string) => tests.flatMap((test) => (test.key === key && test.value) || []);
  const listed = (words: string[]) => [...new Set(words)].map((word) => JSON.stringify(word)).join(', ');
  const labels = groups
    .filter((edges) => edges.length > 1)
    .flatMap((edges) => edges.flatMap(({ label, condition }) => (condition === undefined && label) || []));
  const preferred = [...tested('preferred_label'), ...labels];
  const keys = tests.flatMap(({ key }) => (BUILT_IN.test(key) ? [] : key));
  return [
    'You do one step of a pipeline. End your reply with a JSON object that says how the step ended. Its fields:',
    `- outcome: one of ${listed(['success', 'fail', ...tested('outcome')])}.`,
    '- failure_reason: with "fail", one sentence on why.',
    preferred.length > 0 && `- preferred_label: if one of these should come next, which: ${listed(preferred)}.`,
    keys.length > 0 &&
      `- context_updates: an object, with those of these keys that your step decides: ${listed(keys)}.`,
  ]
    .filter(Boolean)
    .join('\n');
}
