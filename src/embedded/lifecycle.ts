/** `qanat up` and `qanat down`, and what `qanat doctor` shows. */

import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Endpoint, embeddedEndpoint } from '../client/connection/endpoint.ts';
import { QanatError } from '../common/errors.ts';
import { lockFolder } from '../project/daemon-socket.ts';
import type { Project } from '../project/project.ts';
import { readServerRecord } from '../project/state.ts';
import { tryLock } from '../system/lock.ts';
import { endProcess, isRunning, type ProcessMark } from '../system/processes.ts';
import { checkAddress } from '../triggers/listener.ts';
import type { Handover } from './control.ts';
import { ensureEmbedded, installServer, prepareState, retire, type StartOptions } from './endpoint.ts';
import { logFile } from './log.ts';
import { STOP_TIMEOUT_MS, stopServer } from './project-server.ts';

interface UpOptions extends StartOptions {
  /** Run the daemon in this process, and return only when a signal or `down` has stopped it. */
  foreground?: boolean;
  onReady?: (endpoint: Endpoint) => void;
}

interface EmbeddedStatus {
  /** Each is absent unless that process is running. */
  server?: { pid: number; address: string; uiUrl?: string; shared?: boolean };
  worker?: { pid: number };
  log: string;
}

/** Starts the server and the worker, which then run until `down`, even when idle. */
export async function up(project: Project, options: UpOptions = {}): Promise<Endpoint> {
  const isFirst = !embeddedStatus(project).worker;
  // A running daemon may hold a secret that this terminal lacks, so it checks the triggers itself.
  if (options.foreground || isFirst) await (await import('../project/config/check-triggers.ts')).checkTriggers(project);
  if (isFirst) await checkAddress((await project.settings()).config);
  if (!options.foreground) {
    const endpoint = await ensureEmbedded(project, true, options);
    options.onReady?.(endpoint);
    return endpoint;
  }
  prepareState(project, options);
  await installServer(project, options);
  const { Daemon } = await import('./daemon.ts');
  let handover: Handover = { variables: {}, pinned: true };
  for (;;) {
    const worker = { ...(handover.worker ?? handover.variables), ...(options.env ?? process.env) };
    const daemon = new Daemon(project.root, { ...handover, worker, pinned: true }, options.env);
    if (await daemon.lock()) {
      const endpoint = await daemon.start();
      options.onReady?.(endpoint);
      await daemon.watch();
      return endpoint;
    }
    handover = (await retire(project)) ?? handover;
  }
}

/** Stops the server and the worker, in whatever state they are. True if either was running. */
export async function down(project: Project): Promise<boolean> {
  if (!existsSync(lockFolder(project))) return false;
  const { server, worker } = embeddedStatus(project);
  const deadline = Date.now() + 3 * STOP_TIMEOUT_MS;
  while (Date.now() < deadline) {
    const daemon = readServerRecord(project)?.daemon;
    if (daemon) await endProcess(daemon, STOP_TIMEOUT_MS);
    // With the lock, no other daemon takes over a server that is being stopped.
    const lock = await tryLock(lockFolder(project), (socket) => socket.destroy());
    if (lock) {
      await stopServer(project).finally(() => lock.close());
      return Boolean(server ?? worker);
    }
    await sleep(50);
  }
  throw new QanatError('setup', `A process that Qanat cannot see holds ${lockFolder(project)}. Is it in a container?`);
}

/** Starts nothing and writes nothing. */
export function embeddedStatus(project: Project): EmbeddedStatus {
  const record = readServerRecord(project);
  const status: EmbeddedStatus = { log: logFile(project) };
  const isUp = (mark?: ProcessMark): mark is ProcessMark => !!mark && isRunning(mark);
  if (isUp(record?.daemon)) status.worker = { pid: record.daemon.pid };
  if (isUp(record?.server)) {
    const { address, uiUrl, shared } = embeddedEndpoint(project, record);
    status.server = { pid: record.server.pid, address, uiUrl, shared };
  }
  return status;
}
