import { parseRate } from '../../common/duration.ts';
import { RATE } from '../computed.ts';
import { about, refine, required } from '../yaml/forms.ts';
import { descend } from '../yaml/node.ts';
import { describe } from '../yaml/shape.ts';
import { ABORT, DEFAULT_MAX_PARALLEL, listKeys, listSource, maxParallel, onError } from '../yaml/shared-keys.ts';
import { step, stepForm } from '../yaml/step-form.ts';
import { computable, integer, text } from '../yaml/values.ts';

const rate = refine(
  text,
  (value, node, reader, label) =>
    parseRate(value) ?? reader.error(node, `${label} must be ${RATE}, not ${describe(node.value)}.`),
);

export const forEach = stepForm(
  'Runs a step for each item of a list, several at a time',
  {
    ...listKeys,
    max_parallel: maxParallel,
    rate: about(computable(rate), 'How fast items and their retries may start, such as 20/s, 100/m or 1000/h'),
    on_error: required(onError, ABORT),
    max_failures: about(
      integer(0),
      'With on_error: continue, the step fails when more than this many items are dropped',
    ),
    do: about(step, 'Runs for each item'),
    collect: about(step, 'Runs once, with the list of results as pipe'),
  },
  (body, node, reader) => {
    if (body.max_failures !== undefined && body.on_error !== 'continue')
      reader.findings.error(descend(node, ['max_failures']).keyStart, "'max_failures' needs 'on_error: continue'.");
    return {
      kind: 'for_each',
      over: listSource(body, node, reader),
      maxParallel: body.max_parallel ?? DEFAULT_MAX_PARALLEL,
      intervalMs: body.rate,
      onError: body.on_error,
      maxFailures: body.max_failures,
      do: body.do,
      collect: body.collect,
    };
  },
);
