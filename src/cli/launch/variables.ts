import { unpassedVariables } from '../../activities/settings/check-commands.ts';
import type { Diagnostic } from '../../common/errors.ts';
import type { Plan } from '../../dsl/plan.ts';
import type { Project } from '../../project/project.ts';

/** The commands that admission would refuse if this terminal launched them. */
export function checkVariables(project: Project, plan: Plan): Promise<Diagnostic[]> {
  return unpassedVariables(plan, Object.keys(process.env), async () => (await project.settings()).config);
}
