import { statSync } from 'node:fs';
import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../../common/duration.ts';
import { QanatError } from '../../common/errors.ts';
import { serve } from '../../mcp/serve.ts';
import { findProject } from '../../project/project.ts';
import type { CliCommand } from '../command.ts';

type Options = { project?: string; as?: string; allowWrites?: boolean; maxWait?: number; json?: boolean };

export default {
  examples: ['claude mcp add qanat -- qanat mcp', 'qanat mcp --project ~/work/shop --as assistant'],
  declare: (command) =>
    command
      .option('--project <dir>', "the project's folder, in place of the current one", folder)
      .option('--as <identity>', 'give the agent only the rights of this identity of qanat.yaml')
      .option('--allow-writes', 'let the definitions that it sends write in the project, and not only in run.dir')
      .option('--max-wait <duration>', "how long a call waits before it returns the run's id (default: 50s)", duration),
  async run({ project, as, allowWrites, maxWait, json }) {
    if (json) throw new QanatError('invalid', 'The stdout of `qanat mcp` is for the protocol alone. Leave out --json.');
    await serve(findProject(project), { identity: as, allowWrites, maxWaitMs: maxWait });
    return { status: 'ok', data: {} };
  },
} satisfies CliCommand<[Options]>;

function folder(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) throw new InvalidArgumentError('It is not a folder.');
  return path;
}

function duration(text: string): number {
  const ms = parseDuration(text);
  if (!ms) throw new InvalidArgumentError('Expected a duration above 0, such as 25s or 10m.');
  return ms;
}
