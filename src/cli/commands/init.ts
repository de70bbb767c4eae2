import { messageOf, QanatError } from '../../common/errors.ts';
import { findProject, type Project } from '../../project/project.ts';
import { dim, lines } from '../../render/text.ts';
import type { CliCommand } from '../command.ts';
import { type Changes, scaffold } from '../init/scaffold.ts';
import { checkTemplateName, STARTER, templateFile } from '../init/templates.ts';

export default {
  examples: ['qanat init', 'qanat init --template pr_review', 'qanat init --template'],
  declare: (command) => command.option('-t, --template [name]', 'add this template; without a name, list them'),
  async run(options) {
    const template = options.template === undefined ? undefined : checkTemplateName(options.template);
    const project = findProject();
    const changes = write(project, template);
    const rows = Object.entries(changes).flatMap(([how, files]) => files.map((file) => [dim(how.padEnd(9)), file]));
    const name = template ?? STARTER;
    const next = changes.created.includes(`pipelines/${name}.yaml`) ? advice(name) : nothingAdded(template);
    const text = lines(project.root !== process.cwd() && `In ${project.root}:`, ...rows, '', next, '');
    return { status: 'ok', data: { root: project.root, template, ...changes }, text };
  },
} satisfies CliCommand<[{ template?: string | true }]>;

function write(project: Project, template?: string): Changes {
  try {
    return scaffold(project, template);
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    throw new QanatError('setup', `Cannot write the project's files: ${messageOf(error)}.`, {}, { cause: error });
  }
}

/** The comment that opens a template says what it needs and how to run it. */
function advice(name: string): string {
  const [opening = ''] = /^(?:#.*\n)+/.exec(templateFile(name, `${name}.yaml`)) ?? [];
  const triggers = name === STARTER ? '' : '\nIts triggers are in qanat.yaml, and are off until you enable them.';
  return `${opening.replace(/^# ?/gm, '')}  qanat test ${name}${triggers}`;
}

function nothingAdded(template?: string): string {
  if (template) return `The project has a pipeline ${template} already, so the template was not added.`;
  return 'The project has pipelines already. `qanat init --template` lists more that can be added.';
}
