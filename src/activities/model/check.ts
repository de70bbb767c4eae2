import { walkPlan } from '../../dsl/analysis.ts';
import { QanatError } from '../../dsl/errors.ts';
import type { Plan } from '../../dsl/plan.ts';
import type { Settings } from '../../project/settings.ts';
import type { RunContext } from '../../protocol/effects.ts';
import { requirePrice, tariffOf } from './prices.ts';
import { resolveChain, type Speaker } from './resolve.ts';

type Caps = RunContext['caps'];

async function checkSpeaker(speaker: Speaker, settings: Settings, caps: Caps): Promise<void> {
  const chain = resolveChain(speaker, settings);
  if (caps.costUsd !== undefined) for (const model of chain) requirePrice(model, await tariffOf(model));
}

/** Throws `setup`, at the first step concerned, unless every model that the plan may call can be called. */
export async function checkModels(plan: Plan, launcher: string, settings: Settings, caps: Caps): Promise<void> {
  for (const { step, pipeline } of walkPlan(plan)) {
    if (step.kind !== 'agent') continue;
    try {
      await checkSpeaker({ identity: step.identity ?? launcher, model: step.model }, settings, caps);
    } catch (error) {
      if (!(error instanceof QanatError)) throw error;
      throw QanatError.from({ ...error.fault, file: pipeline.file, line: step.at.line });
    }
  }
}
