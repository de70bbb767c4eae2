import { existsSync, realpathSync, writeFileSync } from 'node:fs';
import { extname, resolve } from 'node:path';
import { Option } from 'commander';
import { messageOf, QanatError } from '../../common/errors.ts';
import { isFile } from '../../project/file-names.ts';
import { planRequest } from '../../project/pipelines/plan-request.ts';
import { registryOf } from '../../project/pipelines/registry.ts';
import { findProject } from '../../project/project.ts';
import { FORMATS } from '../../render/formats.ts';
import { paint } from '../../render/paint.ts';
import type { Picture } from '../../render/picture.ts';
import { sketch } from '../../render/sketch.ts';
import { exact } from '../../render/text.ts';
import type { CliCommand } from '../command.ts';
import { requestFor } from '../launch/target.ts';

type Format = keyof typeof FORMATS;
type Options = { format?: Format; output?: string; run?: boolean };

const BY_EXTENSION: Record<string, Format> = { '.svg': 'svg', '.dot': 'dot', '.gv': 'dot', '.mmd': 'mermaid' };

export default {
  examples: [
    'qanat graph pipelines/report.yaml',
    'qanat graph review --format dot',
    'qanat graph nightly-42 -o run.svg',
  ],
  declare: (command) =>
    command
      .argument('<target>', "a file, the name of a pipeline, or a run's id")
      .addOption(
        new Option('--format <format>', 'by default from the name of the file, or else mermaid').choices(
          Object.keys(FORMATS),
        ),
      )
      .option('-o, --output <file>', 'write it to this file')
      .option('--run', "take the target for a run's id, though it looks like a file or a pipeline"),
  async run(target, { output, format = BY_EXTENSION[extname(output ?? '').toLowerCase()] ?? 'mermaid', run }) {
    const project = findProject();
    const isRun = run || !(isFile(target) || registryOf(project).find(target).length > 0);
    const request = isRun ? undefined : await requestFor(project, target);
    const plan = request && (await planRequest(project, request, undefined, { anyInput: true })).plan;
    const sources = Object.values(plan?.pipelines ?? {}).map(({ file }) => resolve(project.root, file));
    if (output !== undefined && existsSync(output) && sources.includes(realpathSync(output))) {
      throw new QanatError('invalid', `${output} is the pipeline itself. Write its picture to another file.`);
    }
    const picture = plan ? sketch(plan) : await pictureOfRun(target);
    const text = await FORMATS[format](picture);
    if (output === undefined) return { status: 'ok', data: { format, graph: text }, text: exact(text) };
    try {
      writeFileSync(output, text);
    } catch (error) {
      throw new QanatError('setup', `Cannot write ${output}: ${messageOf(error)}`);
    }
    return { status: 'ok', data: { format, file: output } };
  },
} satisfies CliCommand<[string, Options]>;

/** It is drawn from the definitions with which the run started, also if their files have changed since. */
async function pictureOfRun(id: string): Promise<Picture> {
  const run = await (await (await import('../../connect.ts')).connect()).handle(id);
  return paint(sketch((await run.definition()).plan), await run.steps());
}
