import { Option } from 'commander';
import { plural, preview } from '../../common/text.ts';
import { connect } from '../../connect.ts';
import type { ClosedRun } from '../../protocol/result.ts';
import { fit, table } from '../../render/layout.ts';
import { dim, type Text } from '../../render/text.ts';
import { type CliCommand, repeated } from '../command.ts';
import { stateText } from '../output/run.ts';
import { say } from '../output/streams.ts';

export default {
  examples: ['qanat inbox', 'qanat inbox --ack nightly-42', 'qanat inbox --ack-all --json'],
  declare: (command) =>
    command
      .option('--ack <run>', "take this run's result out of the inbox", repeated)
      .addOption(new Option('--ack-all', 'list the results, then take them all out').conflicts('ack')),
  async run({ ack, ackAll }) {
    const qanat = await connect();
    if (ack) {
      for (const id of ack) await qanat.acknowledge(id);
      return { status: 'ok', data: { acknowledged: ack }, text: `Acknowledged ${plural(ack.length, 'result')}.\n` };
    }
    const items = await qanat.inbox();
    if (items.length === 0) say('The inbox is empty.');
    else if (!ackAll) say(dim('`qanat attach RUN` prints a whole result, and `qanat inbox --ack RUN` takes it out.'));
    return {
      status: 'ok',
      data: { items },
      text: items.length > 0 && table(items.map(row), ['RUN', 'STATUS', 'RESULT']),
      // Only what was really handed over is acknowledged.
      async after(received) {
        if (ackAll && received) for (const { data } of items) await qanat.acknowledge(data.run_id);
      },
    };
  },
} satisfies CliCommand<[{ ack?: string[]; ackAll?: boolean }]>;

function row({ status, data }: ClosedRun): Text[] {
  const result = status === 'error' ? data.error.message : status === 'ok' ? preview(data.output, 200) : '';
  return [data.run_id, stateText(status, data.dropped?.length), fit(result, 100)];
}
