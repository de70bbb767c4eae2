import { about, required } from '../yaml/forms.ts';
import { step, stepForm } from '../yaml/step-form.ts';
import { computable, expression, integer, waitingTime } from '../yaml/values.ts';

export const repeat = stepForm(
  'Runs a step again and again, until its result is good',
  {
    do: about(step, 'Runs in each round. Its result is the next acc'),
    until: about(required(expression, 'true'), 'Ends the loop once this is true of the new acc'),
    init: about(expression, 'An expression for the first acc: null by default'),
    every: about(waitingTime, 'The pause between two rounds, such as 10s'),
    max: about(integer(1), 'Fails as exhausted after this many rounds'),
    timeout: about(computable(waitingTime), 'Fails as exhausted after this time'),
  },
  ({ do: body, until, init, every, max, timeout }, node, reader) => {
    if (!node.entries?.has('max') && !node.entries?.has('timeout'))
      reader.error(node, "A repeat needs 'max' (rounds) or 'timeout', or it might never end.");
    return { kind: 'repeat', do: body, until, init, everyMs: every, max, timeoutMs: timeout };
  },
);
