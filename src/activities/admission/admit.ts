/** Admission: the worker, not the client, decides whether a run may start and under which caps. */

import { QanatError } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { checkSize } from '../../common/size.ts';
import { isInstant, secretsNamed, spawnRange } from '../../dsl/analysis/plan-facts.ts';
import { topSteps } from '../../dsl/analysis/walk.ts';
import type { Pipeline, Plan, Step } from '../../dsl/plan.ts';
import type { Config } from '../../project/config/schema.ts';
import { checkFollower, planRequest } from '../../project/pipelines/plan-request.ts';
import type { Admission } from '../../protocol/activities.ts';
import { HISTORY_FORMAT, type RunContext } from '../../protocol/effects.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { RUN_EVENTS } from '../../protocol/triggers.ts';
import { runFolder } from '../journal/journal.ts';
import { checkModels } from '../model/check.ts';
import type { Workspace } from '../workspace.ts';
import { checkRequest, checkStepNames } from './check-request.ts';
import { catalogFor, catalogForTest, checkGrants } from './check-tools.ts';

export async function admit(workspace: Workspace, given: unknown, id: string, journal: string): Promise<Admission> {
  const { project, tools } = workspace;
  const order = checkRequest(given);
  if (Buffer.byteLength(id) > LIMITS.workflowIdBytes) {
    throw new QanatError('invalid', `The workflow id is longer than the limit of ${LIMITS.workflowIdBytes} bytes.`);
  }
  const settings = await workspace.settings('strictly');
  const catalog = order.real === undefined ? catalogFor : catalogForTest;
  const { plan, input } = await planRequest(project, order, (draft) => catalog(draft, settings, tools));
  const launcher = order.identity ?? 'default';
  await checkGrants(plan, launcher, settings, tools);
  checkFollower(project, order);
  checkStepNames(order, plan);

  const caps = capsFor(order, settings.config);
  const spawns = entrySteps(plan).reduce((sum, step) => sum + spawnRange(step, plan.pipelines).max, 0);
  // A test calls a model only where it says so, and then that step reports what is missing.
  if (order.real === undefined) await checkModels(plan, launcher, settings, caps);
  const mayReachCap = spawns > (caps.spawns ?? Infinity) || (spawns > 0 && caps.costUsd !== undefined);
  const except = (order.stubs ?? []).flatMap((stub) => ('step' in stub ? [stub.step] : []));
  const run: RunContext = {
    format: HISTORY_FORMAT,
    id,
    journal,
    launcher,
    secrets: secretsNamed(plan),
    maxValueBytes: (await workspace.sharesStorage()) ? LIMITS.valueBytes : LIMITS.inlineValueBytes,
    reuses: order.reuse && { run: order.reuse.run, except },
    ledger: mayReachCap ? `${id}/ledger` : undefined,
    caps,
  };
  checkSize(input, run.maxValueBytes, "The run's input");

  const workspaceTimeoutMs = settings.config.fleet.workspace_timeout * 1000;
  return {
    run,
    plan,
    input,
    workspace: workspace.id,
    workspaceTimeoutMs,
    dir: runFolder(project.stateDir, journal),
    heard: subscribedEvents(settings.config),
  };
}

export function hasEffects(plan: Plan): boolean {
  return !entrySteps(plan).every((step) => isInstant(step, plan.pipelines));
}

function entrySteps({ pipelines, entry }: Plan): Step[] {
  return topSteps(own(pipelines, entry) as Pipeline);
}

/** Undefined when no trigger listens to the end of a run, which then costs the run nothing. */
export function subscribedEvents({ triggers }: Config): string[] | undefined {
  const heard = Object.values(RUN_EVENTS).filter((type) =>
    triggers.some(({ enabled, event }) => enabled && event === type),
  );
  return heard.length > 0 ? heard : undefined;
}

/** Only a pipeline that was launched by its registered name gets the caps set for that name. */
function capsFor({ pipeline }: RunRequest, { safety }: Config): RunContext['caps'] {
  const special = pipeline === undefined ? undefined : own(safety.pipelines, pipeline);
  return {
    spawns: (special?.max_pipeline_spawns ?? safety.spawn.max_pipeline_spawns) || undefined,
    fanOutDepth: (special?.max_pipeline_fan_out_depth ?? safety.spawn.max_pipeline_fan_out_depth) || undefined,
    costUsd: special?.max_cost_usd ?? safety.max_cost_usd,
  };
}
