import { existsSync } from 'node:fs';
import type { Endpoint } from '../client/connection/endpoint.ts';
import type { ServerState } from '../client/connection/reconnecting-client.ts';
import { QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';
import { readServerRecord } from '../project/state.ts';
import { isRunning } from '../system/processes.ts';
import { answers } from './server.ts';

/** Longer than the server is away while a project that has moved starts it again. */
const MAX_SILENCE_MS = 10_000;

/** Tells a connected client how the embedded server is. */
export class ServerMonitor {
  #silentSince?: number;

  constructor(private readonly project: Project) {}

  /** The daemon restarts the server by itself, so only the daemon needs to be running. */
  check({ address }: Endpoint): ServerState {
    const port = Number(address.split(':').at(-1));
    const record = readServerRecord(this.project);
    if (!record) return this.#checkWithoutState(port);
    if (!record.daemon) return 'stopped';
    return isRunning(record.daemon) && record.port === port ? 'up' : 'lost';
  }

  /** A project that was moved goes on at the same address, and one that was deleted does not. */
  #checkWithoutState(port: number): ServerState {
    const { root, stateDir } = this.project;
    if (existsSync(root))
      return new QanatError('setup', `${stateDir} was deleted or replaced, so the runs that it held cannot go on.`);
    if (Date.now() - (this.#silentSince ?? Infinity) > MAX_SILENCE_MS)
      return new QanatError(
        'setup',
        `${root} was moved or deleted. If it was moved, run \`qanat runs\` in its new folder.`,
      );
    void answers(port).then((isUp) => {
      this.#silentSince = isUp ? undefined : (this.#silentSince ?? Date.now());
    });
    return 'up';
  }
}
