import { clip } from '../../common/text.ts';
import type { Step } from '../plan.ts';

const labels = new WeakMap<Step, string>();

/** A few words on a step, for progress and pictures. */
export function labelOf(step: Step): string {
  let label = labels.get(step);
  if (label === undefined) {
    label = clip(subjectOf(step).slice(0, 400).trim().replace(/\s+/g, ' '), 60);
    labels.set(step, label);
  }
  return label;
}

function subjectOf(step: Step): string {
  switch (step.kind) {
    case 'transform':
      return step.output ?? step.value;
    case 'tool':
      return step.name;
    case 'shell':
      return 'value' in step.command ? step.command.value : step.command.expr;
    case 'agent':
    case 'ask':
      return step.prompt;
    case 'call':
      return step.pipeline;
    case 'match':
      return step.on;
    case 'fail':
      return step.message;
    case 'node':
      return step.label === step.name ? step.work.handler : step.label;
    default:
      return step.output ?? '';
  }
}
