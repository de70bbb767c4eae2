import { QanatError } from '../../common/errors.ts';
import { serve } from '../../mcp/serve.ts';
import { findProject } from '../../project/project.ts';
import type { CliCommand } from '../command.ts';

export default {
  examples: ['claude mcp add qanat -- qanat mcp', 'qanat mcp --as assistant'],
  declare: (command) =>
    command
      .option('--as <identity>', 'give the agent only the rights of this identity of qanat.yaml')
      .option('--allow-writes', 'let the definitions that it sends write in the project, and not only in run.dir'),
  async run({ as, allowWrites, json }) {
    if (json) throw new QanatError('invalid', 'The stdout of `qanat mcp` is for the protocol alone. Leave out --json.');
    await serve(findProject(), as, allowWrites);
    return { status: 'ok', data: {} };
  },
} satisfies CliCommand<[{ as?: string; allowWrites?: boolean; json?: boolean }]>;
