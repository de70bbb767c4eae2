/** Finds the server for a command. If the daemon is running, that is one exchange on a socket and loads little code. */
import { spawn } from 'node:child_process';
import { closeSync, openSync, statfsSync } from 'node:fs';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Endpoint, embeddedEndpoint, externalEndpoint } from '../client/connection/endpoint.ts';
import { type Fault, messageOf, QanatError } from '../common/errors.ts';
import { copiedFrom } from '../project/location.ts';
import type { Project } from '../project/project.ts';
import { openState } from '../project/state.ts';
import { diskFullError } from '../system/files.ts';
import { ask, DAEMON_SCRIPT, type Handover, installedBuild } from './control.ts';
import { logFile } from './log.ts';

export interface StartOptions {
  /** Default: `process.env`. */
  env?: Handover['variables'];
  /** Takes what the user should know, such as that the server is being installed. Default: a line on stderr. */
  notify?: (message: string) => void;
}

const START_TIMEOUT_MS = 120_000;
const MIN_FREE_BYTES = 1024 * 1024;

/** By state folder, the connection that keeps the daemon running while this process may still use it. */
const leases = new Map<string, Socket>();

/** The server that `TEMPORAL_ADDRESS` names, or else the project's embedded one, which it starts if necessary. */
export async function resolveEndpoint(project: Project, options: StartOptions = {}): Promise<Endpoint> {
  return externalEndpoint(options.env ?? process.env) ?? ensureEmbedded(project, false, options);
}

export async function ensureEmbedded(project: Project, keepAlive: boolean, options: StartOptions): Promise<Endpoint> {
  prepareState(project, options);
  const variables = { ...(options.env ?? process.env) };
  let handover: Handover = { variables: {}, worker: keepAlive ? variables : {}, pinned: keepAlive };
  let starting: DaemonStart | undefined;
  let deadline = Infinity;
  try {
    while (Date.now() < deadline) {
      const build = installedBuild();
      const { reply, socket } = (await ask(project, 'hello', { build, variables, pinned: keepAlive })) ?? {};
      if (reply?.record && socket) {
        leases.get(project.stateDir)?.destroy();
        leases.set(project.stateDir, socket.unref());
        return embeddedEndpoint(project, reply.record);
      }
      socket?.destroy();
      const fault = reply?.fault ?? starting?.fault;
      if (fault) throw hasRoom(project) ? QanatError.from(fault) : diskFullError(project.stateDir);
      if (reply?.outdated) handover = (await retire(project, build)) ?? handover;
      if (!starting || starting.ended) {
        starting = await startDaemon(project, handover, options);
        deadline = Math.min(deadline, Date.now() + START_TIMEOUT_MS);
      }
      await sleep(20);
    }
    throw new QanatError('setup', `The embedded worker did not start in time. Its log is ${logFile(project)}.`);
  } finally {
    starting?.release();
  }
}

/** Opens the state folder, and tells the user if it is a copy. */
export function prepareState(project: Project, { notify = console.error }: StartOptions): void {
  openState(project);
  const original = copiedFrom(project);
  if (original !== undefined)
    notify(`This project is a copy of ${original}. Its open runs go on only there, and are ended in this copy.`);
}

/** Asks the daemon to hand over to a new one, unless it is already of this build. */
export async function retire(project: Project, build?: string): Promise<Handover | undefined> {
  const answer = await ask(project, 'retire', { build });
  answer?.socket.destroy();
  return answer?.reply.handover;
}

/** Here and not in the daemon, so that the user is told about a download. */
export async function installServer(project: Project, { env = process.env, notify = console.error }: StartOptions) {
  const { findServerProgram } = await import('./server-version.ts');
  await findServerProgram(project, env, () =>
    notify('Installing the Temporal server into your cache. This happens once.'),
  );
}

/** On a full disk a start fails in many ways, and the log cannot say which. */
function hasRoom({ stateDir }: Project): boolean {
  const { bavail, bsize } = statfsSync(stateDir);
  return bavail * bsize >= MIN_FREE_BYTES;
}

interface DaemonStart {
  /** If it ended without a fault, another daemon already had the lock. */
  ended: boolean;
  fault?: Fault;
  release(): void;
}

async function startDaemon(project: Project, handover: Handover, options: StartOptions): Promise<DaemonStart> {
  await installServer(project, options);
  const output = openSync(logFile(project), 'a');
  // The arguments are for people who read `ps`.
  const child = spawn(process.execPath, [DAEMON_SCRIPT, 'qanat', 'worker', project.root], {
    cwd: project.root,
    env: options.env,
    detached: true,
    stdio: ['pipe', output, output],
  });
  closeSync(output);
  const start: DaemonStart = { ended: false, release: () => child.unref() };
  const fail = (why: string) => {
    start.fault = { kind: 'setup', message: `The embedded worker ${why}. Its log is ${logFile(project)}.` };
  };
  child.on('error', (error) => fail(`did not start: ${messageOf(error)}`));
  child.on('exit', (code) => {
    if (code) fail(`ended with exit code ${code}`);
    start.ended = true;
  });
  child.stdin?.on('error', () => {}).end(JSON.stringify(handover));
  return start;
}
