import { QanatError } from '../../common/errors.ts';
import { walkPlan } from '../../dsl/analysis/plan-facts.ts';
import type { Plan, Step } from '../../dsl/plan.ts';
import type { Settings } from '../../project/settings.ts';
import type { RunContext } from '../../protocol/effects.ts';
import { factsOf, requirePrice } from './prices.ts';
import { type ModelChoice, resolveChain } from './resolve.ts';

type Caps = RunContext['caps'];

async function checkChoice(choice: ModelChoice, settings: Settings, caps: Caps): Promise<void> {
  const chain = resolveChain(choice, settings);
  if (caps.costUsd !== undefined) for (const model of chain) requirePrice(model, await factsOf(model));
}

/** Throws `setup`, at the first step concerned, unless every model that the plan may call can be called. */
export async function checkModels(plan: Plan, launcher: string, settings: Settings, caps: Caps): Promise<void> {
  const bare = new Set<Step>();
  for (const { step, pipeline } of walkPlan(plan)) {
    // A DOT node that is only named in an edge is an agent by default. It needs a model once it is reached.
    const agent = step.kind === 'node' && 'brief' in step.work ? step.work.brief.agent : undefined;
    if (agent?.prompt === '' && agent.model === undefined) bare.add(agent);
    if (step.kind !== 'agent' || bare.has(step)) continue;
    try {
      await checkChoice({ identity: step.identity ?? launcher, model: step.model }, settings, caps);
    } catch (error) {
      if (!(error instanceof QanatError)) throw error;
      throw QanatError.from({ ...error.fault, file: pipeline.file, line: step.at.line });
    }
  }
}
