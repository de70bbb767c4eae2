/** `qanat run --dry-run`: admission's checks as far as they need no Temporal server, and what the run could do. */
import { checkRunOptions } from '../../activities/admission/check-request.ts';
import { checkGrants } from '../../activities/admission/check-tools.ts';
import { checkTrust } from '../../activities/admission/check-trust.ts';
import { agentLayers, SHELL_TOOL } from '../../activities/tools/grants.ts';
import { Toolbox } from '../../activities/tools/toolbox.ts';
import { own } from '../../common/json.ts';
import { labelOf } from '../../dsl/analysis/label.ts';
import { secretsNamed, spawnRange, usesCache, walkPlan } from '../../dsl/analysis/plan-facts.ts';
import type { CommandTrust } from '../../dsl/analysis/trust.ts';
import { topSteps } from '../../dsl/analysis/walk.ts';
import { kindOf } from '../../dsl/kinds.ts';
import { refuseErrors } from '../../dsl/load/findings.ts';
import type { Pipeline, Step } from '../../dsl/plan.ts';
import { planRequest } from '../../project/pipelines/plan-request.ts';
import type { Project } from '../../project/project.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { table } from '../../render/layout.ts';
import { bold, dim, lines } from '../../render/text.ts';
import type { CommandOutput } from '../output/command-output.ts';
import type { CacheForecast } from './cache-forecast.ts';
import { offlineCatalog } from './catalog.ts';
import { sayWarnings } from './target.ts';
import { checkVariables } from './variables.ts';

/** `after`: the step whose writes make the command untrusted. */
function untrustedFields(trust?: CommandTrust): { untrusted?: true; after?: string } {
  return trust?.untrusted || trust?.afterWrite ? { untrusted: true, after: trust.afterWrite } : {};
}

interface CacheFields {
  cache?: 'hit' | 'miss' | 'mixed' | 'unknown';
  /** Of a step that runs more than once: the items that could be looked up. */
  hits?: number;
  misses?: number;
}

function cacheFields(step: Step, forecast?: CacheForecast): CacheFields {
  if (!('cache' in step && step.cache)) return {};
  const answers = [...(forecast?.get(step)?.values() ?? [])];
  const hits = answers.filter(Boolean).length;
  const misses = answers.length - hits;
  const cache = hits > 0 ? (misses > 0 ? 'mixed' : 'hit') : misses > 0 ? 'miss' : 'unknown';
  return answers.length > 1 ? { cache, hits, misses } : { cache };
}

function cacheText({ cache, hits, misses = 0 }: CacheFields): string | undefined {
  if (hits !== undefined) return `${hits.toLocaleString('en')} cached, ${misses.toLocaleString('en')} to run`;
  return cache === 'hit' ? 'cached' : cache && `cache ${cache}`;
}

export async function dryRun(project: Project, request: RunRequest): Promise<CommandOutput> {
  const settings = await project.settings();
  const planned = await planRequest(project, request, offlineCatalog(project));
  const { input, warnings } = planned;
  checkRunOptions(request, planned.plan, settings);
  const launcher = request.identity ?? 'default';
  const toolbox = new Toolbox({ root: project.root });
  await checkGrants(planned.plan, launcher, settings, toolbox);
  const launch = { root: project.root, launcher, settings, toolbox };
  const { plan, commands } = await checkTrust(planned, launch).finally(() => toolbox.close());
  const trust = new Map<Step, CommandTrust>(commands.map((command) => [command.step, command]));
  refuseErrors(await checkVariables(project, plan));
  await sayWarnings(warnings);
  const forecast = usesCache(plan)
    ? await (await import('./cache-forecast.ts')).forecastCache(project, request, plan, input)
    : undefined;

  const toolsOf = (step: Step): string[] => {
    if (step.kind === 'shell') return [SHELL_TOOL.name];
    if (step.kind === 'tool') return [step.name];
    if (step.kind !== 'agent') return [];
    // The last layer that names tools is the narrowest that the step asks for.
    const layers = agentLayers(step, launcher, settings).map(({ patterns }) => patterns);
    return layers.findLast((patterns) => !patterns.includes('*')) ?? ['*'];
  };
  const leaves = walkPlan(plan).filter(
    ({ step }) => kindOf(step).takesTime && kindOf(step).children(step).length === 0,
  );
  const effects = leaves.map(({ step, pipeline: { file } }) => ({
    kind: step.kind,
    label: labelOf(step),
    file,
    line: step.at.line,
    ...untrustedFields(trust.get(step)),
    ...cacheFields(step, forecast),
  }));
  const tools = [...new Set(leaves.flatMap(({ step }) => toolsOf(step)))].sort();
  const top = topSteps(own(plan.pipelines, plan.entry) as Pipeline);
  const most = top.reduce((sum, step) => sum + spawnRange(step, plan.pipelines).max, 0);
  const secrets = secretsNamed(plan);

  const text = lines(
    [bold(plan.entry), ' is valid. Nothing was run.'],
    [dim('Tools: '), tools.join(', ') || 'none'],
    secrets.length > 0 && [dim('Secrets: '), secrets.join(', ')],
    [
      dim('Agent steps: '),
      Number.isFinite(most) ? `at most ${most}` : 'as many as the data calls for, up to the spawn cap',
    ],
    [dim('Effects:'), effects.length === 0 && ' none'],
    table(
      effects.map(({ file, line, kind, label, untrusted, after, ...rest }) => [
        `  ${file}:${line}`,
        [kind, untrusted && `untrusted${after ? ` after ${after}` : ''}`, cacheText(rest)].filter(Boolean).join(', '),
        label,
      ]),
    ),
  );
  const max_agent_steps = Number.isFinite(most) ? most : null;
  return { status: 'ok', data: { pipeline: plan.entry, input, effects, tools, secrets, max_agent_steps }, text };
}
