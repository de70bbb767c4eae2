import { Option } from 'commander';
import { RUN_STATES, type RunFilter, type RunSummary, timeSince } from '../../client/inspect/runs.ts';
import { connect } from '../../connect.ts';
import { fit, table } from '../../render/layout.ts';
import { waitText } from '../../render/sentences.ts';
import type { Text } from '../../render/text.ts';
import { type CliCommand, positiveInteger } from '../command.ts';
import { localTime, stateText, timeTaken } from '../output/run.ts';
import { say } from '../output/streams.ts';

export default {
  examples: [
    'qanat runs',
    'qanat runs --status waiting',
    'qanat runs --pipeline deploy --since 7d',
    'qanat runs --limit 500 --json',
  ],
  declare: (command) =>
    command
      .option('-n, --limit <count>', 'at most this many', positiveInteger, 20)
      .option('--pipeline <name>', 'only the runs of this pipeline')
      .option('--since <time>', 'only the runs that started since then: 2h, 7d, 2030-01-31 or a time with its zone')
      .addOption(new Option('--status <status>', 'only these; running includes waiting').choices(RUN_STATES)),
  async run({ limit, status, pipeline, since }) {
    const filter = { limit, status, pipeline, since: since === undefined ? undefined : timeSince(since) };
    const runs = await (await connect()).runs(filter);
    if (runs.length === 0) say('No runs.');
    const last = runs.some((run) => run.waits) ? 'WAITING' : runs.some((run) => run.questions) ? 'QUESTION' : '';
    const heads = ['RUN', 'STATUS', 'PIPELINE', 'STARTED', 'TIME', last];
    return { status: 'ok', data: { runs }, text: runs.length > 0 && table(runs.map(row), heads.filter(Boolean)) };
  },
} satisfies CliCommand<[RunFilter]>;

function row(run: RunSummary): Text[] {
  const { run_id, status, pipeline = '', started_at, questions = [], waits = [] } = run;
  const [first, ...others] = [
    ...questions.map(({ prompt }) => fit(prompt, 80)),
    ...waits.map((wait) => fit(waitText(wait, localTime), 160)),
  ];
  const asked = first && first + (others.length > 0 ? ' (and more)' : '');
  return [
    run_id,
    stateText(status, run.dropped, run.sampled),
    fit(pipeline, 40),
    localTime(started_at),
    timeTaken(run),
    asked,
  ];
}
