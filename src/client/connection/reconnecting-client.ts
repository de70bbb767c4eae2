import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { QanatError } from '../../common/errors.ts';
import type { Endpoint } from './endpoint.ts';
import { explain, isOutage } from './errors.ts';

const REQUEST_TIMEOUT_MS = 15_000;
const WATCH_INTERVAL_MS = 1_000;

/** An open connection, and where it leads. */
export interface OpenConnection {
  client: Client;
  endpoint: Endpoint;
  close(): Promise<void>;
}

export interface Server {
  /** Connects. On the embedded server, it first starts whatever is not running. */
  dial(): Promise<OpenConnection>;
  /**
   * `stopped`: on purpose, so a new request starts it again and one that is waiting does not. `lost`: it crashed or has
   * moved, and only a new `dial` helps.
   */
  check?(line: OpenConnection): 'up' | 'stopped' | 'lost';
}

type Request<T> = (line: OpenConnection) => Promise<T>;

/** A connection that outlives a restart of the server. Every request made through it must be safe to repeat. */
export class ReconnectingClient {
  private current?: Promise<OpenConnection>;
  private readonly closing = new AbortController();

  constructor(private readonly server: Server) {}

  /** Aborts when the link is closed. */
  get closed(): AbortSignal {
    return this.closing.signal;
  }

  connected(): Promise<OpenConnection> {
    this.closed.throwIfAborted();
    this.current ??= this.server.dial().catch((error) => {
      this.current = undefined;
      throw error;
    });
    return this.current;
  }

  /** Makes a request that the server answers at once. If it does not, that is a `setup` error. */
  async call<T>(request: Request<T>): Promise<T> {
    const { address } = (await this.liveLine()).endpoint;
    const timely: Request<T> = (line) => line.client.withDeadline(Date.now() + REQUEST_TIMEOUT_MS, () => request(line));
    for (;;) {
      try {
        return await this.watch(timely);
      } catch (error) {
        if (!(error instanceof Redial)) throw explain(error, address);
      }
    }
  }

  /** Makes a request that may take any time, and makes it again after every outage. */
  async wait<T>(request: Request<T>): Promise<T> {
    const { address } = (await this.liveLine()).endpoint;
    for (;;) {
      try {
        return await this.watch(request);
      } catch (error) {
        if (error instanceof Redial) continue;
        if (!isOutage(error)) throw explain(error, address);
        await sleep(WATCH_INTERVAL_MS);
      }
    }
  }

  async close(): Promise<void> {
    this.closing.abort(
      new QanatError('setup', 'This connection is closed. Runs go on; connect() again to reach them.'),
    );
    await this.hangUp(this.current);
  }

  private async liveLine(): Promise<OpenConnection> {
    const dialled = this.connected();
    if ((this.server.check?.(await dialled) ?? 'up') !== 'up') await this.hangUp(dialled);
    return this.connected();
  }

  private async hangUp(dialled: Promise<OpenConnection> | undefined): Promise<void> {
    if (this.current !== dialled) return;
    this.current = undefined;
    await (await dialled?.catch(() => undefined))?.close();
  }

  /** The SDK retries a dead address for half a minute, and nothing tells it of a dead worker: so look for both. */
  private async watch<T>(request: Request<T>): Promise<T> {
    const dialled = this.connected();
    const line = await dialled;
    const done = new AbortController();
    // The SDK adds a listener for each poll of a long wait and removes none, so Node would warn after some minutes.
    setMaxListeners(Infinity, done.signal);
    const lost = async (): Promise<never> => {
      do {
        await sleep(WATCH_INTERVAL_MS, undefined, { signal: done.signal });
        this.closed.throwIfAborted();
      } while (this.current === dialled && this.server.check?.(line) !== 'lost');
      await this.hangUp(dialled);
      throw new Redial();
    };
    try {
      return await Promise.race([line.client.withAbortSignal(done.signal, () => request(line)), lost()]);
    } catch (error) {
      this.closed.throwIfAborted();
      throw this.current === dialled ? error : new Redial();
    } finally {
      done.abort();
    }
  }
}

class Redial extends Error {}
