/** `qanat retry --dry-run`: what is known of a retry before anything runs. */

import { decisionsOf, refusalOf, stepsSet } from '../../activities/reuse/admit-retry.ts';
import { readTable } from '../../activities/reuse/table.ts';
import { Toolbox } from '../../activities/tools/toolbox.ts';
import type { Qanat } from '../../client/qanat.ts';
import type { RetryChanges } from '../../client/retry.ts';
import { patternOf } from '../../common/step-paths.ts';
import { labelOf } from '../../dsl/analysis/label.ts';
import { planRequest } from '../../project/pipelines/plan-request.ts';
import { openState } from '../../project/state.ts';
import { table } from '../../render/layout.ts';
import { bold, lines, yellow } from '../../render/text.ts';
import type { CommandOutput } from '../output/command-output.ts';
import { offlineCatalog } from './catalog.ts';

const WORDS = { reuse: 'reuse', run: 'run', stale: 'stale', unknown: 'not known yet' };

export async function retryDryRun(qanat: Qanat, id: string, changes: RetryChanges): Promise<CommandOutput> {
  const { project, link } = qanat;
  const { root, stateDir } = project;
  const request = await qanat.retryRequest(id, changes);
  const retried = request.reuse.run;
  const { plan } = await planRequest(project, request, offlineCatalog(project));
  const state = await link.wait(({ client }) => {
    const source = { client, root, stateDir, workspace: openState(project).workspace };
    const readOnly = { unrecorded: () => [], store: () => ({ offset: 0, length: 0 }) };
    return readTable({ ...source, ...readOnly }, retried, plan, stepsSet(request));
  });
  const decisions = decisionsOf(request, state, new Toolbox({ root }), await project.settings());
  const refusal = refusalOf(retried, request, state, decisions)?.fault;

  // The rules know only the items that have run.
  const sample = state.latest?.result.status === 'ok' ? state.latest.result.data.sample : undefined;
  const hasNewItems = (pattern: string) =>
    sample !== undefined &&
    sample.items < Math.min(sample.total, request.sample ?? Infinity) &&
    pattern.startsWith(`${patternOf(sample.step)}.do[`);
  const steps = decisions.map(({ site, action, reason }) => ({
    step: site.pattern,
    label: labelOf(site.step),
    action: action === 'reuse' && hasNewItems(site.pattern) ? 'run' : action,
    reason,
  }));
  const text = lines(
    ['A retry of ', bold(retried), ' would do this, unless an input turns out to differ. Nothing was run.'],
    table(steps.map(({ step, action, label }) => [`  ${WORDS[action]}`, step, label])),
    refusal && [yellow('It would be refused: '), refusal.message],
  );
  return { status: 'ok', data: { run_id: retried, steps, refusal }, text };
}
