import { about, listOf, mapping, required } from '../yaml/forms.ts';
import { effectKeys, effectOf, isolate } from '../yaml/shared-keys.ts';
import { stepForm } from '../yaml/step-form.ts';
import { computable, cwd, integer, name, template } from '../yaml/values.ts';

export const agent = stepForm(
  'Asks a model, which may use tools',
  {
    prompt: template,
    identity: about(name, 'A name under identities in qanat.yaml'),
    model: about(computable(name), 'A name under models in qanat.yaml'),
    capabilities: about(mapping({ tools: required(listOf(name), []) }), 'The tools that it may use'),
    max_turns: about(integer(1), 'The most model calls that it may make'),
    cwd,
    isolate,
    ...effectKeys,
  },
  (body) => ({
    kind: 'agent',
    prompt: body.prompt,
    identity: body.identity,
    model: body.model,
    tools: body.capabilities?.tools,
    maxTurns: body.max_turns,
    cwd: body.cwd,
    isolate: body.isolate,
    ...effectOf(body),
  }),
);
