/** What a launch tells the worker of the variables of this process. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';
import { definedVariables, differingVariables, holdVariables } from '../project/variables.ts';
import type { RunRequest } from '../protocol/request.ts';
import type { Terminal } from '../protocol/settings.ts';
import type { ReconnectingClient } from './connection/reconnecting-client.ts';
import { awaitAdmission } from './inspect/admission.ts';
import { unlessGone } from './inspect/runs.ts';

const HOLD_ATTEMPTS = 100;

/** On the embedded server, it first hands the values to the worker. */
export async function describeTerminal(
  link: ReconnectingClient,
  project: Project,
  { reuse }: RunRequest,
): Promise<Terminal> {
  // Copied before any wait, because a program may set other values for its next launch.
  const variables = definedVariables(process.env);
  const names = Object.keys(variables);
  if (!(await link.connected()).endpoint.signingKey)
    return { names, differs: reuse && (await link.call(({ client }) => variablesUnlikeRun(client, reuse.run))) };

  // If the daemon has just ended, the next call starts another.
  for (let attempt = 0; attempt < HOLD_ATTEMPTS; attempt++) {
    const id = await link.call(() => holdVariables(project, variables));
    if (id) return { names, id };
    await sleep(100);
  }
  throw new QanatError('setup', 'The embedded worker does not answer. Run `qanat down` and try again.');
}

/** The variables that a run uses and for which this process has another value. It waits for the run's admission. */
export async function variablesUnlikeRun(client: Client, id: string): Promise<string[]> {
  const admission = await unlessGone(awaitAdmission(client, id));
  if (!admission?.settings) return [];
  return differingVariables(definedVariables(process.env), admission.run.journal, admission.settings.digests);
}
