import type { Workspace } from '../activities/workspace.ts';
import type { Settings } from '../project/settings.ts';

/** qanat.yaml as it is now, or its last good version: a slip in the file must not lose a delivery or an event. */
export function latestSettings(workspace: Pick<Workspace, 'settings'>): Promise<Settings> {
  return workspace.settings('strictly').catch(() => workspace.settings());
}
