import { Option } from 'commander';
import type { RunProgress } from '../../client/inspect/progress.ts';
import type { RunStatus } from '../../client/run.ts';
import { plural, shellWord } from '../../common/text.ts';
import { connect } from '../../connect.ts';
import { spendText } from '../../render/layout.ts';
import { bold, dim, lines, type Text, yellow } from '../../render/text.ts';
import type { CliCommand } from '../command.ts';
import { linksOf } from '../output/command-output.ts';
import { endingText } from '../output/ending.ts';
import { faultText } from '../output/fault.ts';
import { localTime, stateText, timeTaken, valueText } from '../output/run.ts';
import { treeLines } from '../output/tree.ts';
import { questionText } from '../watch/questions.ts';

const MAX_ROWS = 200;

export default {
  examples: [
    'qanat status nightly-42',
    "qanat status nightly-42 --step 'steps[2].do[17]'",
    'qanat status nightly-42 --export runs/nightly-42',
  ],
  declare: (command) =>
    command
      .argument('<run>', "the run's id")
      .option('--step <step>', "one step's input, output and stderr, or an agent's conversation")
      .addOption(
        new Option('--export <dir>', 'write the run to a new folder, with one for each step').conflicts('step'),
      ),
  async run(id, { step, export: folder }) {
    const run = await (await connect()).handle(id);
    if (step !== undefined) return (await import('../inspect/step-report.ts')).stepReport(run, step);
    if (folder !== undefined) return (await import('../inspect/export.ts')).exportRun(run, folder);

    const now = await run.status();
    const progress = 'progress' in now.data ? now.data.progress : undefined;
    const { steps, active } = progress ?? { steps: await run.steps({ outline: true }), active: [] };
    const { pipeline, started_at } = now.data;
    const text = lines(
      [
        bold(id),
        '  ',
        stateText(now.status, 'dropped' in now.data ? now.data.dropped?.length : 0, now.data.sampled),
        dim(`  ${pipeline ?? ''}, started ${localTime(started_at)}, ${timeTaken(now.data)}`),
      ],
      ...linksOf(run).map((link) => dim(link)),
      ...treeLines(
        { steps, active, waits: 'waits' in now.data ? now.data.waits : undefined },
        { columns: process.stdout.columns || 140, rows: MAX_ROWS },
      ),
      ...stateLines(now, progress),
    );
    return {
      status: now.status,
      data: { ...now.data, url: run.url, dashboard_url: run.dashboardUrl, steps },
      text: [text, '\n'],
      exit: 0,
    };
  },
} satisfies CliCommand<[string, { step?: string; export?: string }]>;

function stateLines(now: RunStatus, progress?: RunProgress): Text[] {
  const { run_id } = now.data;
  switch (now.status) {
    case 'ok':
      return [valueText('output:', now.data.output, `qanat attach ${shellWord(run_id)}`), ...endingText(now)];
    case 'error':
      return [faultText(now.data.error, run_id), ...endingText(now)];
    case 'cancelled':
      return endingText(now);
    default: {
      const spend = progress && spendText(progress.spend);
      const { retrying = [] } = now.data;
      return [
        ...retrying.map(({ what, failures, message, stack }) =>
          lines(
            yellow(`${what} has failed ${plural(failures, 'time')}, and is tried again: ${message}`),
            stack && dim(stack),
          ),
        ),
        !progress &&
          retrying.length === 0 &&
          yellow('No worker answers, so some steps may be missing here. The run goes on when one starts.'),
        ...(now.data.questions ?? []).map((question) => questionText(question, run_id)),
        spend && dim(`So far: ${spend}`),
      ];
    }
  }
}
