import { type ReadTime, readSleepDuration, readSleepTime } from '../../common/duration.ts';
import { about, refine } from '../yaml/forms.ts';
import { stepForm } from '../yaml/step-form.ts';
import { textArgument } from '../yaml/values.ts';

/** A literal is checked here, and the value of an `!expr` when the step runs. */
const checkedBy = (read: (text: string) => ReadTime) =>
  refine(textArgument, (argument, node, reader, label) => {
    const time = 'value' in argument ? read(argument.value) : undefined;
    if (time && 'problem' in time) reader.error(node, `${label} ${time.problem}`);
    return argument;
  });

export const sleep = stepForm(
  'Waits, holding no worker, and passes pipe on',
  {
    for: about(checkedBy(readSleepDuration), 'Seconds, or a duration such as 90s, 15m or 1h30m'),
    until: about(
      checkedBy((text) => readSleepTime(text, Date.now())),
      'A time with its zone, such as 2030-01-31T09:00:00Z',
    ),
  },
  (body, node, reader) => {
    if (node.entries?.has('for') === node.entries?.has('until'))
      reader.error(node, "A sleep takes either 'for' or 'until'.");
    return body.until ? { kind: 'sleep', until: body.until } : { kind: 'sleep', for: body.for ?? { value: 0 } };
  },
);
