import { messageOf } from '../../common/errors.ts';
import type { Pipeline } from '../../dsl/plan.ts';
import { listPipelines } from '../../project/pipelines/registry.ts';
import { findProject, type Project } from '../../project/project.ts';
import { fit, table } from '../../render/layout.ts';
import type { CliCommand } from '../command.ts';
import { sayWarnings } from '../launch/target.ts';
import type { CommandOutput } from '../output/command-output.ts';
import { say } from '../output/streams.ts';

export default {
  examples: ['qanat list', 'qanat list --tools --json', 'qanat list --triggers'],
  declare: (command) =>
    command
      .option('--tools', 'the tools instead, with those of the MCP servers in qanat.yaml')
      .option('--triggers', 'the triggers instead, with the next times of each schedule'),
  async run({ tools, triggers }) {
    if (triggers) return (await import('../inspect/list-triggers.ts')).listTriggers(findProject());
    return tools ? listTools(findProject()) : listRegistered(findProject());
  },
} satisfies CliCommand<[{ tools?: boolean; triggers?: boolean }]>;

async function listRegistered(project: Project): Promise<CommandOutput> {
  const listing = listPipelines(project);
  await sayWarnings(listing.broken);
  const pipelines = listing.pipelines.map(({ name, description, file, inputs }) => ({
    name,
    description,
    file,
    inputs,
  }));
  if (pipelines.length === 0) say('There is no pipeline in pipelines/.');
  const rows = pipelines.map(({ name, description, file, inputs }) => [
    name,
    file,
    inputsText(inputs),
    fit(description, 80),
  ]);
  const text = rows.length > 0 && table(rows, ['PIPELINE', 'FILE', 'INPUTS', 'DESCRIPTION']);
  return { status: 'ok', data: { pipelines, broken: listing.broken }, text };
}

function inputsText(inputs: Pipeline['inputs'] = {}): string {
  const names = Object.entries(inputs).map(([name, field]) =>
    field.required === false || field.default !== undefined ? `[${name}]` : name,
  );
  return fit(names.join(' '), 40);
}

async function listTools(project: Project): Promise<CommandOutput> {
  const { Toolbox } = await import('../../activities/tools/toolbox.ts');
  const settings = await project.settings();
  const toolbox = new Toolbox({ root: project.root });
  // A server that does not start must not hide the other tools.
  const problems: string[] = [];
  const served = Object.keys(settings.config.mcp_servers).map((server) =>
    toolbox.listServed(settings, [`${server}__*`]).catch((error) => {
      problems.push(messageOf(error));
      return [];
    }),
  );
  const found = [toolbox.listLocal(settings), ...(await Promise.all(served))].flat();
  await toolbox.close();
  for (const problem of problems) say(`warning: ${problem}`);
  const tools = found.map(({ inputSchema, readOnly, ...rest }) => ({
    ...rest,
    read_only: readOnly,
    input_schema: inputSchema,
  }));
  const rows = tools.map((tool) => [
    tool.name,
    tool.aliases.join(' '),
    tool.read_only ? 'yes' : 'no',
    fit(tool.description, 80),
  ]);
  return { status: 'ok', data: { tools, problems }, text: table(rows, ['TOOL', 'ALSO', 'READ-ONLY', 'DESCRIPTION']) };
}
