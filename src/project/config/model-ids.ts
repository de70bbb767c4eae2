/** An Attractor graph names models by their providers' ids. A launch finds the entry of qanat.yaml for each. */
import { walkPlan } from '../../dsl/analysis/plan-facts.ts';
import type { Catalog } from '../../dsl/checks/catalog.ts';
import { modelNamed } from '../../dsl/checks/catalog.ts';
import type { Plan } from '../../dsl/plan.ts';

export function withModelNames(given: Plan, catalog: Catalog): Plan {
  if (!walkPlan(given).some(({ step }) => 'modelId' in step && step.modelId)) return given;
  // Definitions are cached.
  const plan: Plan = JSON.parse(JSON.stringify(given));
  for (const { step } of walkPlan(plan))
    if (step.kind === 'agent' && step.modelId)
      step.model = modelNamed(step.model as string, catalog) ?? catalog.standIn;
  return plan;
}
