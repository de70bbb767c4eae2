import { down } from '../../embedded/lifecycle.ts';
import { findProject } from '../../project/project.ts';
import type { CliCommand } from '../command.ts';

export default {
  examples: ['qanat down'],
  async run() {
    const stopped = await down(findProject());
    const text = stopped ? 'Stopped. Open runs go on at the next start.\n' : 'Nothing was running.\n';
    return { status: 'ok', data: { stopped }, text };
  },
} satisfies CliCommand<[]>;
