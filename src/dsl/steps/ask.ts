import { about, listOf } from '../yaml/forms.ts';
import { descend } from '../yaml/node.ts';
import { DEFAULT_PATIENCE_MS, patience, schemaName } from '../yaml/shared-keys.ts';
import { optionalStep, stepForm } from '../yaml/step-form.ts';
import { duration, template, text } from '../yaml/values.ts';

export const ask = stepForm(
  'Waits for a person to answer',
  {
    prompt: template,
    choices: about(listOf(text, 1), 'The answers that are allowed'),
    schema: schemaName,
    timeout: patience(duration),
    notify: about(optionalStep, 'Runs once when the question opens. It sees question.url and question.prompt'),
  },
  ({ prompt, choices, schema, notify, timeout = DEFAULT_PATIENCE_MS }, node, reader) => {
    if (choices && schema)
      reader.findings.error(descend(node, ['schema']).keyStart, "An ask takes 'choices' or 'schema', not both.");
    return { kind: 'ask', prompt, choices, schema, notify, timeoutMs: timeout === 'never' ? undefined : timeout };
  },
);
