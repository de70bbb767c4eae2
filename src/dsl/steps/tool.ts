import { about, mapping, recordOf, required } from '../yaml/forms.ts';
import { descend } from '../yaml/node.ts';
import { effectKeys, effectOf, idempotent, untrusted } from '../yaml/shared-keys.ts';
import { type StepForm, stepForm } from '../yaml/step-form.ts';
import { argumentOrSecret, command, computable, computedOf, duration, name } from '../yaml/values.ts';
import { shellDefaults } from './shell.ts';

const ABOUT = 'Calls a built-in tool, or a tool of an MCP server';
const toolName = about(required(name, ''), 'The name of the tool, as `qanat list --tools` shows it');

const anyTool = stepForm(
  ABOUT,
  {
    name: toolName,
    args: about(recordOf(required(argumentOrSecret, { expr: 'null' })), 'Each is a literal, an !expr or a !secret'),
    idempotent,
    untrusted,
    ...effectKeys,
  },
  (body) => ({
    kind: 'tool',
    name: body.name,
    args: body.args ?? {},
    idempotent: body.idempotent || undefined,
    untrusted: body.untrusted,
    ...effectOf(body),
  }),
);

const shellArguments = { command, timeout: computable(duration) };

/** The tool named `shell` is the shell step under another spelling, so that data stays text in it too. */
const shellTool = stepForm(
  ABOUT,
  {
    name: toolName,
    args: required(mapping(shellArguments), { command: command.placeholder, timeout: undefined }),
    idempotent,
    untrusted,
    ...effectKeys,
  },
  (body, node, reader) => ({
    computed:
      computedOf(shellArguments, descend(node, ['args']).node, reader) ??
      (body.args.timeout === undefined ? computedOf(effectKeys, node, reader) : undefined),
    ...effectOf(body),
    ...shellDefaults(reader, body.args.timeout ?? body.timeout),
    command: body.args.command,
    idempotent: body.idempotent || undefined,
    untrusted: body.untrusted,
  }),
);

export const tool: StepForm = {
  shape: anyTool.shape,
  read: (node, ...rest) => (descend(node, ['name']).node.value === 'shell' ? shellTool : anyTool).read(node, ...rest),
};
