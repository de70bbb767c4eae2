/** The part of `qanat run --dry-run` that says which steps would be hits. */
import { randomUUID } from 'node:crypto';
import { Forecast } from '../../activities/cache/forecast.ts';
import { runFolder } from '../../activities/journal/journal.ts';
import { Toolbox } from '../../activities/tools/toolbox.ts';
import { externalEndpoint } from '../../client/connection/endpoint.ts';
import { cacheStore } from '../../client/storage/cache.ts';
import type { JsonMap } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { secretsNamed } from '../../dsl/analysis/plan-facts.ts';
import type { Plan, Step } from '../../dsl/plan.ts';
import type { Project } from '../../project/project.ts';
import { HISTORY_FORMAT, type RunContext } from '../../protocol/effects.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { preview } from '../../workflows/preview.ts';

/** For each step that was reached: whether it would be a hit, by its paths. */
export type CacheForecast = Map<Step, Map<string, boolean>>;

export async function forecastCache(
  project: Project,
  request: RunRequest,
  plan: Plan,
  input: JsonMap,
): Promise<CacheForecast> {
  const { root, stateDir, variables } = project;
  const settings = { ...(await project.settings()), defaultModel: request.model };
  const id = randomUUID();
  const run: RunContext = {
    ...{ format: HISTORY_FORMAT, id, journal: id, launcher: request.identity ?? 'default' },
    ...{ secrets: secretsNamed(plan), maxValueBytes: LIMITS.valueBytes, caps: {} },
    noCache: request.no_cache || undefined,
  };
  const [dir, tools] = [runFolder(stateDir, id), new Toolbox({ root })];
  const store = await cacheStore(project, externalEndpoint(variables), settings);
  const forecast = new Forecast({ run, root, runDir: dir, settings, tools }, store);

  const found: CacheForecast = new Map();
  await preview({ plan, input, run, dir }, async (call, step) => {
    const { outcome, isHit } = await forecast.of(call);
    const paths = found.get(step) ?? new Map<string, boolean>();
    // An agent is a hit only if its last call is known to be one.
    if (isHit !== undefined) paths.set(call.step, isHit);
    else if (outcome === undefined) paths.delete(call.step);
    found.set(step, paths);
    return outcome;
  }).finally(() => tools.close());
  return found;
}
