import { about, required } from '../yaml/forms.ts';
import { DEFAULT_PATIENCE_MS, patience } from '../yaml/shared-keys.ts';
import { stepForm } from '../yaml/step-form.ts';
import { keyArgument, waitingTime } from '../yaml/values.ts';

export const wait = stepForm(
  "Waits for an event, holding no worker, and gives the event's payload",
  {
    event: about(required(keyArgument, { value: '' }), 'The type of the event'),
    key: about(keyArgument, 'The key with which the event is emitted'),
    timeout: patience(waitingTime),
  },
  ({ event, key, timeout = DEFAULT_PATIENCE_MS }) => ({
    kind: 'wait',
    event,
    key,
    timeoutMs: timeout === 'never' ? undefined : timeout,
  }),
);
