import { about, mapping, recordOf, refine, required } from '../yaml/forms.ts';
import { stepForm } from '../yaml/step-form.ts';
import { expression } from '../yaml/values.ts';
import { targetKeys } from './call.ts';

const target = refine(mapping(targetKeys), ({ pipeline, pass = {} }) => ({ pipeline, pass }));

export const match = stepForm(
  'Runs the pipeline that a value selects',
  {
    on: about(required(expression, 'null'), 'An expression whose value is compared with the labels'),
    cases: about(required(recordOf(target, 1), {}), 'Targets by label'),
    default: about(target, 'The target when no label matches'),
  },
  (body) => ({ kind: 'match', on: body.on, cases: body.cases, default: body.default }),
);
