/** The settings with which a run is launched: qanat.yaml and the env file as they are now, and its launcher's variables. */

import { awaitAdmission } from '../../client/inspect/admission.ts';
import { unlessGone } from '../../client/inspect/runs.ts';
import { readEnvFile } from '../../project/env-file.ts';
import type { Settings } from '../../project/settings.ts';
import { definedVariables, recallVariables, type Variables, WORKER_VARIABLES } from '../../project/variables.ts';
import type { RunRequest } from '../../protocol/request.ts';
import type { Snapshot } from '../../protocol/settings.ts';
import type { Workspace } from '../workspace.ts';
import { decrypt } from './encryption.ts';
import { keptInRetry } from './names.ts';

/** Those of the run that a retry or a follow-on run comes after. */
export interface EarlierSettings {
  id: string;
  /** The salt of its `digests`. */
  journal: string;
  digests: Record<string, string>;
  /** Undefined if it ran in another workspace, and could not move. */
  snapshot?: Snapshot;
}

export interface Launch {
  settings: Settings;
  /** The variables of the process that the run takes them from, a terminal or a worker. */
  given: Variables;
  /** Those of the launching terminal alone. Undefined in a fleet, and if no terminal launched the run. */
  terminal?: Variables;
  /** The variables of the launching terminal that nobody holds any more. */
  lost: string[];
  heldAs?: string;
  byWorker?: true;
  /** In a retry: the run before it, and the values that it keeps from that one. */
  earlier?: EarlierSettings;
  kept: Record<string, string>;
}

export async function launchOf(workspace: Workspace, request: RunRequest): Promise<Launch> {
  const { project } = workspace;
  const { config } = await workspace.settings('strictly');
  const earlier = request.reuse && (await earlierSettings(workspace, request.reuse.run));
  const { terminal, lost } = await terminalOf(workspace, request);
  // The secrets of a triggered run are the worker's, and the person who retries it need not have them.
  const byWorker = !terminal || earlier?.snapshot?.byWorker ? true : undefined;
  const worker = byWorker && workspace.hasDaemon ? await recallVariables(project, WORKER_VARIABLES) : undefined;
  const given = { ...(byWorker && definedVariables(worker?.variables ?? project.variables)), ...terminal };

  const before = Object.entries(definedVariables(earlier?.snapshot?.values ?? {}));
  const kept = Object.fromEntries(before.filter(([name]) => keptInRetry(name, config)));
  const env = { ...readEnvFile(project.root, config.env_file, given), ...given, ...kept };
  const settings = { config, env, defaultModel: request.model };
  return { settings, given, terminal, lost, heldAs: request.terminal?.id ?? worker?.id, byWorker, earlier, kept };
}

/** After a reboot, a follow-on run still finds the variables that are no secrets in the run before it. */
async function terminalOf(
  workspace: Workspace,
  { terminal, trigger, reuse }: RunRequest,
): Promise<Pick<Launch, 'terminal' | 'lost'>> {
  if (terminal?.id === undefined) return { lost: [] };
  const held = await recallVariables(workspace.project, terminal.id);
  if (held) return { terminal: held.variables, lost: [] };
  const before =
    !reuse && trigger?.kind === 'run' && trigger.name ? await earlierSettings(workspace, trigger.name) : undefined;
  const values = definedVariables(before?.snapshot?.values ?? {});
  return { terminal: values, lost: terminal.names.filter((name) => !Object.hasOwn(values, name)) };
}

/** Undefined if it saved no settings: it is of format 1, was refused, or has expired. */
async function earlierSettings({ client, project }: Workspace, id: string): Promise<EarlierSettings | undefined> {
  const admission = await unlessGone(awaitAdmission(client, id));
  if (!admission?.settings) return undefined;
  const { encrypted, shared, digests } = admission.settings;
  return { id, journal: admission.run.journal, digests, snapshot: decrypt(project, encrypted) ?? shared };
}
