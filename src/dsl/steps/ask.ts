import * as z from 'zod';
import { about, type Form, listOf } from '../yaml/forms.ts';
import { descend } from '../yaml/node.ts';
import { schemaName } from '../yaml/shared-keys.ts';
import { stepForm } from '../yaml/step-form.ts';
import { computable, duration, template, text } from '../yaml/values.ts';

const DEFAULT_TIMEOUT_MS = 24 * 60 * 60 * 1000;

const askTimeout: Form<number | 'never'> = {
  shape: () => z.union([duration.shape(), z.literal('never')]),
  read: (node, ...rest) => (node.value === 'never' && !node.tag ? 'never' : duration.read(node, ...rest)),
};

export const ask = stepForm(
  'Waits for a person to answer',
  {
    prompt: template,
    choices: about(listOf(text, 1), 'The answers that are allowed'),
    schema: schemaName,
    timeout: about(computable(askTimeout), 'How long to wait: 24h by default, or never'),
  },
  ({ prompt, choices, schema, timeout = DEFAULT_TIMEOUT_MS }, node, reader) => {
    if (choices && schema)
      reader.findings.error(descend(node, ['schema']).keyStart, "An ask takes 'choices' or 'schema', not both.");
    return { kind: 'ask', prompt, choices, schema, timeoutMs: timeout === 'never' ? undefined : timeout };
  },
);
