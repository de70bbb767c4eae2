/** `qanat run --dry-run`: admission's checks as far as they need no server, and what the run could do. */
import { checkGrants } from '../../activities/admission/check-tools.ts';
import { agentLayers, SHELL_TOOL } from '../../activities/tools/grants.ts';
import { Toolbox } from '../../activities/tools/toolbox.ts';
import { own } from '../../common/json.ts';
import { labelOf } from '../../dsl/analysis/label.ts';
import { childSteps, isInstant, secretsNamed, spawnRange, targetsOf, walkPlan } from '../../dsl/analysis/plan-facts.ts';
import { topSteps } from '../../dsl/analysis/walk.ts';
import { refuseErrors } from '../../dsl/load/findings.ts';
import type { Pipeline, Step } from '../../dsl/plan.ts';
import { planRequest } from '../../project/pipelines/plan-request.ts';
import type { Project } from '../../project/project.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { table } from '../../render/layout.ts';
import { bold, dim, lines } from '../../render/text.ts';
import type { CommandOutput } from '../output/command-output.ts';
import { offlineCatalog } from './catalog.ts';
import { sayWarnings } from './target.ts';
import { checkVariables } from './variables.ts';

export async function dryRun(project: Project, request: RunRequest): Promise<CommandOutput> {
  const settings = await project.settings();
  const { plan, input, warnings } = await planRequest(project, request, offlineCatalog(project));
  const launcher = request.identity ?? 'default';
  const toolbox = new Toolbox({ root: project.root });
  await checkGrants(plan, launcher, settings, toolbox);
  refuseErrors(await checkVariables(project, plan));
  await sayWarnings(warnings);

  const toolsOf = (step: Step): string[] => {
    if (step.kind === 'shell') return [SHELL_TOOL.name];
    if (step.kind === 'tool') return [step.name];
    if (step.kind !== 'agent') return [];
    // The last layer that names tools is the narrowest that the step asks for.
    const layers = agentLayers(step, launcher, settings).map(({ patterns }) => patterns);
    return layers.findLast((patterns) => !patterns.includes('*')) ?? ['*'];
  };
  const leaves = walkPlan(plan).filter(
    ({ step }) => childSteps(step).length + targetsOf(step).length === 0 && !isInstant(step, plan.pipelines),
  );
  const effects = leaves.map(({ step, pipeline: { file } }) => ({
    kind: step.kind,
    label: labelOf(step),
    file,
    line: step.at.line,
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
    table(effects.map(({ file, line, kind, label }) => [`  ${file}:${line}`, kind, label])),
  );
  const max_agent_steps = Number.isFinite(most) ? most : null;
  return { status: 'ok', data: { pipeline: plan.entry, input, effects, tools, secrets, max_agent_steps }, text };
}
