import { about, required } from '../yaml/forms.ts';
import { stepForm } from '../yaml/step-form.ts';
import { expression } from '../yaml/values.ts';

export const transform = stepForm(
  'Computes a value, with no effect',
  { value: about(required(expression, 'null'), 'An expression') },
  ({ value }) => ({ kind: 'transform', value }),
);
