import * as z from 'zod';
import { isMap } from '../../common/json.ts';
import { MODEL_SETTINGS } from '../model-settings.ts';
import type { AgentStep } from '../plan.ts';
import { about, compact, type Form, listOf, literal, mapping, refine, required } from '../yaml/forms.ts';
import { descend } from '../yaml/node.ts';
import { effectKeys, effectOf, isolate } from '../yaml/shared-keys.ts';
import { stepForm } from '../yaml/step-form.ts';
import { computable, cwd, expression, filledText, integer, name, orFile, template } from '../yaml/values.ts';

type Path = NonNullable<AgentStep['attach']>[number];

const optionalTemplate = orFile(filledText);

const path: Form<Path> = {
  shape: () => z.string(),
  read: (node, ...rest) =>
    node.tag === '!expr'
      ? refine(expression, (expr) => ({ expr })).read(node, ...rest)
      : refine(filledText, (text) => ({ template: text })).read(node, ...rest),
};

const paths: Form<Path[]> = {
  shape: () => z.union([path.shape(), z.array(path.shape())]),
  read: (node, ...rest) => (node.items ? listOf(path) : refine(path, (one) => [one])).read(node, ...rest),
};

/** The answer to a step with a schema is JSON, which is easier to write as a mapping. */
const answer: Form<string> = {
  shape: () => z.union([template.shape(), z.record(z.string(), z.unknown())]),
  read(node, reader, label) {
    if (!isMap(node.value)) return template.read(node, reader, label);
    return reader.isUntagged(node, label) ? JSON.stringify(node.value) : undefined;
  },
};

export const agent = stepForm(
  'Asks a model, which may use tools',
  {
    prompt: template,
    system: about(optionalTemplate, "A template that follows the identity's instructions"),
    examples: about(
      listOf(mapping({ user: template, assistant: required(answer, '') })),
      'Questions and answers that come before the prompt',
    ),
    attach: about(paths, 'Images and PDFs: a path, a template, an !expr or a list of those'),
    conversation: about(filledText, 'A template. Steps that give the same name go on with one conversation'),
    identity: about(name, 'A name under identities in qanat.yaml'),
    model: about(computable(name), 'A name under models in qanat.yaml'),
    temperature: literal(MODEL_SETTINGS.temperature),
    reasoning: literal(MODEL_SETTINGS.reasoning),
    max_output_tokens: literal(MODEL_SETTINGS.max_output_tokens),
    provider_options: literal(MODEL_SETTINGS.provider_options),
    tools: about(listOf(name), 'The tools that it may use. [] is none'),
    capabilities: about(mapping({ tools: required(listOf(name), []) }), 'The same as tools'),
    max_turns: about(integer(1), 'The most model calls that it may make'),
    cwd,
    isolate,
    ...effectKeys,
  },
  (body, node, reader) => {
    if (body.tools && body.capabilities)
      reader.findings.error(descend(node, ['tools']).keyStart, "An agent takes 'tools' or 'capabilities', not both.");
    const { temperature, reasoning, max_output_tokens: maxOutputTokens, provider_options: providerOptions } = body;
    const settings = compact({ temperature, reasoning, maxOutputTokens, providerOptions });
    return {
      kind: 'agent',
      prompt: body.prompt,
      system: body.system,
      examples: body.examples,
      attach: body.attach,
      conversation: body.conversation,
      identity: body.identity,
      model: body.model,
      settings: Object.keys(settings).length > 0 ? settings : undefined,
      tools: body.tools ?? body.capabilities?.tools,
      maxTurns: body.max_turns,
      cwd: body.cwd,
      isolate: body.isolate,
      ...effectOf(body),
    };
  },
);
