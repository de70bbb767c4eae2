import { about, required } from '../yaml/forms.ts';
import { listKeys, listSource } from '../yaml/shared-keys.ts';
import { output, step, stepForm } from '../yaml/step-form.ts';
import { expression, integer } from '../yaml/values.ts';

export const fold = stepForm(
  'Walks a list in order, carrying acc from one round to the next',
  {
    ...listKeys,
    init: about(required(expression, 'null'), 'An expression for the first acc'),
    do: about(step, 'Runs for each item. Its result is the next acc'),
    until: about(expression, 'Stops early once this is true of the new acc'),
    max_items: about(integer(0), 'Walks only this many items'),
    output: required(output, ''),
  },
  (body, node, reader) => ({
    kind: 'fold',
    over: listSource(body, node, reader),
    init: body.init,
    do: body.do,
    maxItems: body.max_items,
    until: body.until,
  }),
);
