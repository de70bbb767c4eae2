/** The four launch tools, and the one that checks a launch without making it. */

import * as z from 'zod';
import { own } from '../../common/json.ts';
import { memoise } from '../../common/memoise.ts';
import { LAUNCH_TOOLS } from '../../dsl/checks/launch-tools.ts';
import { isCodingEntry } from '../../project/config/coding-agents.ts';
import type { Config } from '../../project/config/schema.ts';
import type { Caller } from '../caller.ts';
import { DETAILS, ESSENTIALS } from '../grammar.ts';
import { launch } from '../launch.ts';
import { checkRequest, requestFor } from '../request.ts';
import { fixedTool, type Tool } from '../tool.ts';

const name = z.string().min(1).describe('The name that a registered pipeline declares. Not a path.');
const definition = z.string().describe('A pipeline in YAML or DOT. run_pipeline_inline gives the grammar.');
const input = z.looseObject({}).optional().describe("The pipeline's inputs, by name.");
export const collect = z
  .enum(['attached', 'async'])
  .optional()
  .describe('"attached" (the default) waits for the result. "async" returns the run_id at once.');
export const on_settle = z
  .string()
  .min(1)
  .optional()
  .describe(
    'Where the result of an async run goes: "deliver" (to pipeline_inbox; the default), "drop", or the name of a ' +
      'registered pipeline to start with it. An attached run ignores this.',
  );
const either = { name: name.optional(), definition: definition.optional(), input };

const WAITS = 'and wait for its result: {status: ok|error|cancelled|waiting|started, data: {run_id, output, error}}.';
const RETURNS =
  'and return at once with its run_id. pipeline_status follows it, and its result goes to pipeline_inbox.';
const GRAMMAR = `All mistakes are reported before anything runs.\n${ESSENTIALS}\n${DETAILS}`;

/**
 * @param writes says where a definition may write.
 * @param models says which models its agents may name.
 */
function launchers(writes: string, models: string): Tool[] {
  // A client that cuts a description short still shows the schema whole.
  const text = z.string().describe(`The pipeline's text. ${models}\nThe rest of its grammar:\n${DETAILS}`);
  const inline = { definition: text, input };
  return [
    fixedTool({
      name: LAUNCH_TOOLS.run,
      description: `Run a registered pipeline (name) or one that you write (definition), ${WAITS} "started" means that it takes long and goes on: wait for it with pipeline_status. ${writes} ${models}`,
      args: { ...either, collect, on_settle },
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
      description: `Run a pipeline that you write, ${WAITS} ${writes} ${GRAMMAR}\n${models}`,
      args: inline,
      call: launch,
    }),
    fixedTool({
      name: LAUNCH_TOOLS.inlineAsync,
      description: `Start a pipeline that you write, ${RETURNS} ${writes} ${GRAMMAR}\n${models}`,
      args: { ...inline, on_settle },
      call: (args, call) => launch({ ...args, collect: 'async' }, call),
    }),
  ];
}

/** It leaves out addresses and keys, which are none of the agent's business. */
function modelsText({ models, identities }: Config, identity: string): string {
  const usable = Object.entries(models).filter(([, entry]) => !isCodingEntry(entry));
  const listed = usable.map(([name, { model }]) => `${name} (${model})`);
  if (listed.length === 0) return 'This project has no models, so agent steps cannot run.';
  const usual = own(identities, identity)?.model ?? 'default';
  const rule = usable.some(([name]) => name === usual)
    ? `Without one, it uses ${usual}.`
    : 'Each agent step must name one.';
  return `The names for an agent step's \`model\`: ${listed.join(', ')}. ${rule}`;
}

const build = memoise((key) => launchers(...(JSON.parse(key) as [string, string])));

/** The four launch tools, as this caller is shown them. */
export async function launchersFor({ project, identity, allowWrites }: Caller): Promise<Tool[]> {
  const writes = allowWrites ? 'Yours can write in the project and run.dir.' : 'Yours can write only in run.dir.';
  return build(JSON.stringify([writes, modelsText((await project.settings()).config, identity)]));
}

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
