import { stepForm } from '../yaml/step-form.ts';
import { template } from '../yaml/values.ts';

export const fail = stepForm('Fails the run, as rejected', { message: template }, ({ message }) => ({
  kind: 'fail',
  message,
}));
