import { connect } from '../../connect.ts';
import type { CliCommand } from '../command.ts';
import { declareWatch, followRun, type WatchOptions } from '../watch/follow-run.ts';

export default {
  examples: ['qanat attach nightly-42', 'qanat attach nightly-42 --json'],
  declare: (command) => declareWatch(command.argument('<run>', "the run's id")),
  async run(id, options) {
    const qanat = await connect();
    const run = await qanat.handle(id);
    await run.summary();
    const output = await followRun(qanat, async () => run, options);
    // The command that started the run chose where a lost result goes.
    return { ...output, after: async (received) => (received ? output.after?.(received) : undefined) };
  },
} satisfies CliCommand<[string, WatchOptions]>;
