import type { LogLine } from '../../client/inspect/logs.ts';
import { connect } from '../../connect.ts';
import type { CliCommand } from '../command.ts';
import { logPrinter } from '../output/logs.ts';
import { write } from '../output/streams.ts';

interface LogsOptions {
  step?: string;
  failed?: boolean;
  follow?: boolean;
  json?: boolean;
}

export default {
  examples: ['qanat logs nightly-42', 'qanat logs nightly-42 --failed', "qanat logs nightly-42 --step 'steps[2]' -f"],
  declare: (command) =>
    command
      .argument('<run>', "the run's id")
      .option('--step <step>', 'only this step and the steps inside it: a path, an output, a node or a label')
      .option('--failed', 'only the attempts that failed')
      .option('-f, --follow', 'print new lines as they come, until the run has closed'),
  async run(id, { step, failed, follow, json }) {
    const run = await (await connect()).handle(id);
    const print = logPrinter((text) => write(process.stdout, text));
    const lines: LogLine[] = [];
    for await (const line of run.logs({ step, failed, follow })) {
      if (json) lines.push(line);
      // A write fails once the reader has gone, as `head` does.
      else if (await print(line)) break;
    }
    return { status: 'ok', data: { run_id: id, lines } };
  },
} satisfies CliCommand<[string, LogsOptions]>;
