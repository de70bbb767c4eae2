/** `qanat run --dry-run`: admission's checks as far as they need no server, and what the run could do. */
import { checkGrants } from '../activities/gate.ts';
import { agentLayers, SHELL_TOOL } from '../activities/tools/grants.ts';
import { Toolbox } from '../activities/tools/toolbox.ts';
import { childSteps, isPure, secretsNamed, spawnRange, targetsOf, walkPlan } from '../dsl/analysis.ts';
import { own } from '../dsl/json.ts';
import { labelOf } from '../dsl/label.ts';
import { topSteps } from '../dsl/parts.ts';
import type { Pipeline, Step } from '../dsl/plan.ts';
import { planOrder } from '../project/launch.ts';
import type { Project } from '../project/project.ts';
import type { Order } from '../protocol/order.ts';
import { offlineCatalog } from './catalog.ts';
import type { Reply } from './reply.ts';
import { sayWarnings } from './target.ts';
import { table } from './view/layout.ts';
import { bold, dim, lines } from './view/text.ts';

export async function dryRun(project: Project, order: Order): Promise<Reply> {
  const settings = await project.settings();
  const { plan, input, warnings } = await planOrder(project, order, offlineCatalog(project));
  const launcher = order.identity ?? 'default';
  const toolbox = new Toolbox({ root: project.root });
  await checkGrants(plan, launcher, settings, toolbox);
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
    ({ step }) => childSteps(step).length + targetsOf(step).length === 0 && !isPure(step, plan.pipelines),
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
