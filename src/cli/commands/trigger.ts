import { QanatError } from '../../common/errors.ts';
import { connect } from '../../connect.ts';
import { refuseErrors } from '../../dsl/load/findings.ts';
import { triggerProblems } from '../../project/config/check-triggers.ts';
import { findProject } from '../../project/project.ts';
import { dim } from '../../render/text.ts';
import { backfill, fireNow, scheduleNamed, timesBetween } from '../../triggers/by-hand.ts';
import type { CliCommand } from '../command.ts';
import { say } from '../output/streams.ts';

export default {
  examples: ['qanat trigger nightly', 'qanat trigger nightly --from 2030-01-01 --to 2030-01-07'],
  declare(command) {
    command
      .argument('<name>', 'the name of a schedule, as `qanat list --triggers` shows it')
      .option('--from <time>', 'fire once for each of its times from this date or time')
      .option('--to <time>', 'up to this date or time, which is included');
  },
  async run(name, { from, to }) {
    if ((from === undefined) !== (to === undefined)) throw new QanatError('invalid', 'Give both --from and --to.');
    const project = findProject();
    const { config } = await project.settings();
    const trigger = scheduleNamed(name, config.triggers);
    const times = from !== undefined && to !== undefined ? timesBetween(trigger, from, to) : undefined;
    refuseErrors(await triggerProblems(project, { ...config, triggers: [{ ...trigger, enabled: true }] }));

    const { link } = await connect();
    const fired = times ? await backfill(link, trigger, times) : [await fireNow(link, trigger)];
    const slots = fired.map(({ scheduled_at, run_ids, duplicate }) => ({
      scheduled_at,
      run_id: run_ids[0],
      duplicate,
    }));
    const run_ids = fired.flatMap((slot) => slot.run_ids);
    for (const { scheduled_at, run_id, duplicate } of slots)
      if (duplicate) say(dim(`${scheduled_at} has had its run, ${run_id}, and gets no second one.`));

    const data = { run_id: run_ids[0], run_ids, slots };
    const text = run_ids.map((id) => `${id}\n`);
    const [failure] = fired.flatMap(({ failures }) => failures);
    if (failure) return { status: 'error', data: { ...data, error: failure.error }, text };
    if (run_ids.length === 0) say("The trigger's `if` is false, so no run was started.");
    return { status: run_ids.length > 0 ? 'started' : 'ok', data, text };
  },
} satisfies CliCommand<[string, { from?: string; to?: string }]>;
