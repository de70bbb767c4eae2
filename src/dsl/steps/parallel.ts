import { about, entriesOf, required } from '../yaml/forms.ts';
import { ABORT, onError } from '../yaml/shared-keys.ts';
import { step, stepForm } from '../yaml/step-form.ts';

export const parallel = stepForm(
  'Runs named branches at the same time',
  {
    branches: about(required(entriesOf(step, 1), []), 'Steps by name'),
    collect: about(step, 'Runs once, with the map of results as pipe'),
    on_error: onError,
  },
  (body) => ({
    kind: 'parallel',
    onError: body.on_error ?? ABORT,
    branches: body.branches.map(([name, branch]) => ({ name, do: branch })),
    collect: body.collect,
  }),
);
