import { Option } from 'commander';
import { RUN_STATES, type RunFilter, type RunSummary } from '../../client/inspect/runs.ts';
import { connect } from '../../connect.ts';
import { fit, table } from '../../render/layout.ts';
import type { Text } from '../../render/text.ts';
import { type CliCommand, positiveInteger } from '../command.ts';
import { localTime, stateText, timeTaken } from '../output/run.ts';
import { say } from '../output/streams.ts';

export default {
  examples: ['qanat runs', 'qanat runs --status waiting', 'qanat runs --limit 500 --json'],
  declare: (command) =>
    command
      .option('-n, --limit <count>', 'at most this many', positiveInteger, 20)
      .addOption(new Option('--status <status>', 'only these; running includes waiting').choices(RUN_STATES)),
  async run({ limit, status }) {
    const runs = await (await connect()).runs({ limit, status });
    if (runs.length === 0) say('No runs.');
    const heads = ['RUN', 'STATUS', 'PIPELINE', 'STARTED', 'TIME', runs.some((run) => run.questions) ? 'QUESTION' : ''];
    return { status: 'ok', data: { runs }, text: runs.length > 0 && table(runs.map(row), heads.filter(Boolean)) };
  },
} satisfies CliCommand<[RunFilter]>;

function row(run: RunSummary): Text[] {
  const { run_id, status, pipeline = '', started_at, questions: [question, ...others] = [] } = run;
  const asked = question && fit(question.prompt, 80) + (others.length > 0 ? ' (and more)' : '');
  return [
    run_id,
    stateText(status, run.dropped, run.sampled),
    fit(pipeline, 40),
    localTime(started_at),
    timeTaken(run),
    asked,
  ];
}
