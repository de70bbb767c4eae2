import { triggerProblems } from '../../project/config/check-triggers.ts';
import type { Project } from '../../project/project.ts';
import { fit, table } from '../../render/layout.ts';
import { isoSeconds, nextTimes } from '../../triggers/times.ts';
import { sayWarnings } from '../launch/target.ts';
import type { CommandOutput } from '../output/command-output.ts';
import { say } from '../output/streams.ts';

const TIMES = 3;

/** What qanat.yaml declares. It needs no server, and starts none. */
export async function listTriggers(project: Project): Promise<CommandOutput> {
  const { config } = await project.settings();
  const problems = await triggerProblems(project, config);
  await sayWarnings(problems);
  const triggers = config.triggers.map(
    ({ name, kind, pipeline, emit, enabled, schedule, timing, webhook, watch, event }) => ({
      name,
      kind,
      pipeline: pipeline || undefined,
      emit,
      enabled,
      schedule,
      timezone: timing && 'timezone' in timing ? timing.timezone : undefined,
      next: timing && (enabled ? nextTimes(timing, Date.now(), TIMES).map(isoSeconds) : []),
      webhook,
      url: webhook && `http://${config.webhooks.listen}/webhooks/${webhook}`,
      watch,
      event,
    }),
  );
  if (triggers.length === 0) say('There is no trigger in qanat.yaml.');
  const rows = triggers.map(({ name, kind, pipeline, emit, enabled, schedule, timezone, next, url, watch, event }) => [
    fit(name, 40),
    kind,
    fit(pipeline ?? `emits ${emit}`, 40),
    fit(url ?? watch ?? event ?? `${schedule} ${timezone ?? ''}`, 80),
    enabled ? (next?.join(' ') ?? '') : 'disabled',
  ]);
  const text = rows.length > 0 && table(rows, ['TRIGGER', 'KIND', 'PIPELINE', 'ON', 'NEXT']);
  return { status: 'ok', data: { triggers, problems }, text };
}
