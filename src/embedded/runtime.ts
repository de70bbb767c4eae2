import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type Endpoint, embeddedEndpoint } from '../client/connection/endpoint.ts';
import { messageOf, QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';
import { readServerRecord, type ServerRecord } from '../project/state.ts';
import { log } from './log.ts';
import { DRAIN_MS, ensureServer, isServing, stopServer } from './project-server.ts';
import type { Service } from './service.ts';

/** How often the server may crash while a worker is starting. */
const MAX_CRASHES = 2;

type Running = { record: ServerRecord; service: Service };

/** The server, and the worker in this process that is connected to it. */
export class EmbeddedRuntime {
  /** Set if the worker stopped without being asked to. */
  failure?: QanatError;
  #record?: ServerRecord;
  #service?: Service;
  #crashes = 0;
  #ensured?: Promise<Running>;
  #state: 'open' | 'ensuring' | 'frozen' = 'open';

  constructor(
    private readonly project: Project,
    private readonly env: Settings['env'],
  ) {}

  /** Starts the server or the worker, if it is not running. After `freeze`, it only gives its last result. */
  ensure(): Promise<Running> {
    if (this.#ensured && this.#state !== 'open') return this.#ensured;
    this.#state = 'ensuring';
    this.#ensured = this.#bringUp().finally(() => {
      if (this.#state === 'ensuring') this.#state = 'open';
    });
    return this.#ensured;
  }

  /** After this it starts no server, so the lock may be given up. */
  async freeze(): Promise<void> {
    this.#state = 'frozen';
    await this.#ensured?.catch(() => {});
  }

  /** Leaves the server to another daemon, and finishes the steps in flight while that server is running. */
  async drain(): Promise<void> {
    let done = false;
    void this.#stopService().then(() => {
      done = true;
    });
    while (!done && readServerRecord(this.project)?.server) await sleep(100);
  }

  async stop(): Promise<void> {
    await this.freeze();
    await Promise.race([this.#stopService(), sleep(this.#hasServer ? DRAIN_MS : 0, undefined, { ref: false })]);
    await stopServer(this.project, this.#record);
  }

  async #bringUp(): Promise<Running> {
    if (this.#service && this.#record && this.#hasServer) return { record: this.#record, service: this.#service };

    // The worker's code loads while the server starts.
    const record = await ensureServer(this.project, this.env, () => void import('./service.ts').catch(() => {}));
    this.#record = record;
    const endpoint = embeddedEndpoint(this.project, record);
    log(`The server is at ${endpoint.address} (pid ${record.server?.pid})`);
    if (this.#service && isDeepStrictEqual(this.#service.endpoint, endpoint)) return { record, service: this.#service };

    void this.#stopService();
    const service = await this.#startService(endpoint);
    if (!service) return this.#bringUp();
    this.#service = service;
    void service.running
      .then(() => 'no error', messageOf)
      .then((why) => {
        if (this.#service === service) this.failure = new QanatError('setup', `The worker stopped: ${why}`);
      });
    return { record: this.#record, service };
  }

  /** Keeps the server up meanwhile. Undefined if a crash of the server made the start fail. */
  async #startService(endpoint: Endpoint): Promise<Service | undefined> {
    const first = this.#record;
    const starting = import('./service.ts').then(({ startService }) => startService(this.project, endpoint));
    const settled = Promise.allSettled([starting]);
    while (!(await Promise.race([settled, sleep(100)])))
      if (!this.#hasServer) this.#record = await ensureServer(this.project, this.env, () => {});
    return starting.catch((error) => {
      if (isServing(first) || ++this.#crashes > MAX_CRASHES) throw error;
      return undefined;
    });
  }

  get #hasServer(): boolean {
    return isServing(this.#record);
  }

  async #stopService(): Promise<void> {
    const service = this.#service;
    this.#service = undefined;
    await service?.stop().catch((error) => log(messageOf(error)));
  }
}
