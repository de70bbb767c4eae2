/** The four launch tools, and the one that checks a launch without making it. */

import * as z from 'zod';
import { LAUNCH_TOOLS } from '../../dsl/checks/launch-tools.ts';
import { DETAILS, ESSENTIALS } from '../grammar.ts';
import { launch } from '../launch.ts';
import { checkRequest, requestFor } from '../request.ts';
import { fixedTool } from '../tool.ts';

const name = z.string().min(1).describe('The name that a registered pipeline declares. Not a path.');
const definition = z.string().describe('A pipeline in YAML or DOT. run_pipeline_inline gives the grammar.');
const input = z.looseObject({}).optional().describe("The pipeline's inputs, by name.");
const on_settle = z
  .string()
  .min(1)
  .optional()
  .describe(
    'Where the result of an async run goes: "deliver" (to pipeline_inbox; the default), "drop", or the name of a ' +
      'registered pipeline to start with it. An attached run ignores this.',
  );
const either = { name: name.optional(), definition: definition.optional(), input };
/** A client that cuts a description short still shows the schema whole. */
const inline = { definition: z.string().describe(`The pipeline's text. The rest of its grammar:\n${DETAILS}`), input };

const WAITS =
  'and wait for its result: {status: ok|error|cancelled|waiting, data: {run_id, output, named_stores, error}}.';
const RETURNS =
  'and return at once with its run_id. pipeline_status follows it, and its result goes to pipeline_inbox.';
const GRAMMAR = `All mistakes are reported before anything runs.\n${ESSENTIALS}\n${DETAILS}`;

/** @param writes says where a definition may write. */
const launchers = (writes: string) => [
  fixedTool({
    name: LAUNCH_TOOLS.run,
    description: `Run a registered pipeline (name) or one that you write (definition), ${WAITS} ${writes} For work that may take minutes, set collect to "async".`,
    args: {
      ...either,
      collect: z
        .enum(['attached', 'async'])
        .optional()
        .describe('"attached" (the default) waits for the result. "async" returns the run_id at once.'),
      on_settle,
    },
    call: launch,
  }),
  fixedTool({
    name: LAUNCH_TOOLS.runAsync,
    description: `Start a registered pipeline ${RETURNS}`,
    args: { name, input, on_settle },
    call: (args, call) => launch({ ...args, collect: 'async' }, call),
  }),
  fixedTool({
    name: LAUNCH_TOOLS.inline,
    description: `Run a pipeline that you write, ${WAITS} ${writes} ${GRAMMAR}`,
    args: inline,
    call: launch,
  }),
  fixedTool({
    name: LAUNCH_TOOLS.inlineAsync,
    description: `Start a pipeline that you write, ${RETURNS} ${writes} ${GRAMMAR}`,
    args: { ...inline, on_settle },
    call: (args, call) => launch({ ...args, collect: 'async' }, call),
  }),
];

export const LAUNCHERS = launchers('Yours can write only in run.dir.');
export const WRITING_LAUNCHERS = launchers('Yours can write in the project and run.dir.');

export const VALIDATE = fixedTool({
  name: 'pipeline_validate',
  description:
    'Check a definition, or a registered pipeline (name), as a launch would, and run nothing. Gives every error and ' +
    'warning with its line. Without input, it is checked for any input.',
  annotations: { readOnlyHint: true },
  args: either,
  async call(args, { caller }) {
    const { plan, warnings } = await checkRequest(caller, requestFor(caller, args), { anyInput: !args.input });
    return { status: 'ok', data: { pipeline: plan.entry, diagnostics: warnings } };
  },
});
