import { walkPlan } from '../../dsl/analysis/plan-facts.ts';
import type { CatalogSource } from '../../project/pipelines/plan-request.ts';
import type { Project } from '../../project/project.ts';

/** The tools, models and identities as far as they are known without starting anything. Loaded only when named. */
export function offlineCatalog(project: Project): CatalogSource {
  return async (plan) => {
    if (!walkPlan(plan).some(({ step }) => step.kind === 'tool' || step.kind === 'agent'))
      return { tools: [], isUnchecked: () => true, models: [], identities: [] };
    const [{ catalogFor }, { Toolbox }, settings] = await Promise.all([
      import('../../activities/admission/check-tools.ts'),
      import('../../activities/tools/toolbox.ts'),
      project.settings(),
    ]);
    return catalogFor(plan, settings, new Toolbox({ root: project.root }), { offline: true });
  };
}
