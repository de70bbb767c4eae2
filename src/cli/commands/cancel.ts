import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../connect.ts';
import type { CliCommand } from '../command.ts';

/** A short wait, so that the answer can often say that the run has stopped. */
const WAIT_MS = { boundary: 1_000, now: 10_000 };

export default {
  examples: ['qanat cancel nightly-42', 'qanat cancel nightly-42 --now'],
  declare: (command) =>
    command
      .argument('<run>', "the run's id")
      .option('--now', 'also end the running commands and calls, instead of letting them finish'),
  async run(id, { now = false }) {
    const run = await (await connect()).handle(id);
    await run.cancel({ now });
    const result = await Promise.race([run.result(), sleep(now ? WAIT_MS.now : WAIT_MS.boundary)]);
    if (result) {
      const text = result.status === 'cancelled' ? 'is cancelled' : `has already ended (${result.status})`;
      return { ...result, text: `Run ${id} ${text}.\n`, exit: 0 };
    }
    const when = now ? 'as soon as a worker gets the request' : 'when its running steps have finished; --now ends them';
    return { status: 'running', data: { run_id: id, cancelling: true }, text: `Run ${id} stops ${when}.\n` };
  },
} satisfies CliCommand<[string, { now?: boolean }]>;
