/** Environment variables on their way from a terminal to a run. Their values travel only in memory. */
import { setTimeout as sleep } from 'node:timers/promises';
import { QanatError } from '../common/errors.ts';
import { sha256 } from '../system/hash.ts';
import { exchange } from './daemon-socket.ts';
import type { Project } from './project.ts';
import type { Settings } from './settings.ts';

export type Variables = Settings['env'];

/** The id of the variables of `qanat up` and `qanat worker`, which are for the runs that no terminal launches. */
export const WORKER_VARIABLES = 'worker';
/** The id of the variables for open runs of format 1, which have none of their own. */
export const FORMAT_1_VARIABLES = 'format-1';

export interface Held {
  id: string;
  variables: Variables;
}

/** What the embedded worker's daemon is asked about variables. */
export type VariablesRequest =
  { type: 'hold'; variables: Variables; forWorker?: true } | { type: 'recall'; id: string };

/** Long enough for a daemon that was killed or replaced to be back. */
const PATIENCE_MS = 30_000;

/** Hands variables to the daemon, and gives their id. Undefined if no daemon answers. */
export async function holdVariables(
  project: Project,
  variables: Variables,
  forWorker?: true,
): Promise<string | undefined> {
  return (await askDaemon(project, { type: 'hold', variables, forWorker }))?.id;
}

/** Undefined if they are lost, as they are after a reboot. */
export async function recallVariables(project: Project, id: string): Promise<Held | undefined> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(100)) {
    const reply = await askDaemon(project, { type: 'recall', id });
    if (reply) return reply.variables && (reply as Held);
  }
  return undefined;
}

async function askDaemon(project: Project, request: VariablesRequest): Promise<Partial<Held> | undefined> {
  const answer = await exchange<Partial<Held>>(project, request);
  answer?.socket.destroy();
  return answer?.reply;
}

/** Those that have a value. */
export function definedVariables(
  variables: Readonly<Record<string, string | null | undefined>>,
): Record<string, string> {
  return Object.fromEntries(
    Object.entries(variables).filter((entry): entry is [string, string] => typeof entry[1] === 'string'),
  );
}

/** Throws if a run has lost one of these secrets, which must not read as empty. */
export function refuseLost(lost: Record<string, string> | undefined, names: readonly string[]): void {
  const name = lost && names.find((each) => Object.hasOwn(lost, each));
  if (!name) return;
  const advice = 'Set it again and use `qanat retry`. A secret that is in the env file survives a reboot.';
  throw new QanatError('setup', `This run has lost its ${name}: ${lost[name]}. ${advice}`);
}

export function digestOf(salt: string, name: string, value: string | undefined): string {
  return sha256(JSON.stringify([salt, name, value]));
}

/** The names of those that are set, and not to the value of which `digests` has the start. */
export function differingVariables(variables: Variables, salt: string, digests: Record<string, string>): string[] {
  return Object.entries(digests)
    .filter(
      ([name, start]) => Object.hasOwn(variables, name) && !digestOf(salt, name, variables[name]).startsWith(start),
    )
    .map(([name]) => name);
}
