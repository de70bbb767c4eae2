import { isolate } from '../yaml/shared-keys.ts';
import { stepForm, stepList } from '../yaml/step-form.ts';

/** Its value is a list, so `if`, `label` and `output` stand beside it: the step itself is the body. */
export const steps = stepForm('Runs a sequence as one step', { steps: stepList, isolate }, (body) => ({
  kind: 'steps',
  steps: body.steps,
  isolate: body.isolate,
}));
