import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { QanatError } from '../../common/errors.ts';
import type { Endpoint } from './endpoint.ts';
import { explain, isOutage } from './errors.ts';
import { RequestQueue } from './request-queue.ts';

const REQUEST_TIMEOUT_MS = 15_000;
const WATCH_INTERVAL_MS = 1_000;

/** An open connection, and where it leads. */
export interface OpenConnection {
  client: Client;
  endpoint: Endpoint;
  close(): Promise<void>;
}

export interface Connector {
  /** Connects. On the embedded server, it first starts whatever is not running. */
  open(): Promise<OpenConnection>;
  check?(connection: OpenConnection): ServerState;
}

/**
 * `stopped`: the server was stopped on purpose. A new request starts it again, but a waiting one does not.
 * `lost`: it crashed or has moved, so the connection must be opened again.
 * An error: its runs are gone. A new request starts a new server, and a waiting one fails.
 */
export type ServerState = 'up' | 'stopped' | 'lost' | QanatError;

type Request<T> = (connection: OpenConnection) => Promise<T>;

/** A Temporal client that survives a restart of the server. Every request made through it must be safe to repeat. */
export class ReconnectingClient {
  private current?: Promise<OpenConnection>;
  private readonly queue = new RequestQueue();
  private readonly closing = new AbortController();

  constructor(private readonly connector: Connector) {}

  /** Aborts when this client is closed. */
  get closed(): AbortSignal {
    return this.closing.signal;
  }

  connected(): Promise<OpenConnection> {
    this.closed.throwIfAborted();
    this.current ??= this.connector.open().catch((error) => {
      this.current = undefined;
      throw error;
    });
    return this.current;
  }

  /**
   * Makes a request that the server answers at once. If it does not, that is a `setup` error. The deadline starts when
   * the request has its turn, so `request` must not use `call` itself.
   */
  async call<T>(request: Request<T>): Promise<T> {
    const { address } = (await this.liveConnection()).endpoint;
    const withDeadline: Request<T> = (connection) =>
      connection.client.withDeadline(Date.now() + REQUEST_TIMEOUT_MS, () => request(connection));
    for (;;) {
      try {
        return await this.queue.run(() => this.watch(withDeadline));
      } catch (error) {
        if (!(error instanceof Reconnect)) throw explain(error, address);
      }
    }
  }

  /** Makes a request that may take any time, and makes it again after every outage. */
  async wait<T>(request: Request<T>): Promise<T> {
    const { address } = (await this.liveConnection()).endpoint;
    for (;;) {
      try {
        return await this.watch(request);
      } catch (error) {
        if (error instanceof Reconnect) continue;
        if (!isOutage(error)) throw explain(error, address);
        await sleep(WATCH_INTERVAL_MS);
      }
    }
  }

  async close(): Promise<void> {
    this.closing.abort(
      new QanatError('setup', 'This connection is closed. Its runs continue. Call connect() again to reach them.'),
    );
    await this.disconnect(this.current);
  }

  private async liveConnection(): Promise<OpenConnection> {
    const opening = this.connected();
    if ((this.connector.check?.(await opening) ?? 'up') !== 'up') await this.disconnect(opening);
    return this.connected();
  }

  private async disconnect(opening: Promise<OpenConnection> | undefined): Promise<void> {
    if (this.current !== opening) return;
    this.current = undefined;
    await (await opening?.catch(() => undefined))?.close();
  }

  /** Checks the server while the request waits: the SDK retries a dead address for 30 s, and cannot see a dead worker. */
  private async watch<T>(request: Request<T>): Promise<T> {
    const opening = this.connected();
    const connection = await opening;
    const done = new AbortController();
    // The SDK adds a listener for each poll of a long wait and removes none, so Node would warn after some minutes.
    setMaxListeners(Infinity, done.signal);
    const lost = async (): Promise<never> => {
      let state: ServerState | undefined;
      do {
        await sleep(WATCH_INTERVAL_MS, undefined, { signal: done.signal });
        this.closed.throwIfAborted();
        state = this.connector.check?.(connection);
        if (state instanceof QanatError) throw state;
      } while (this.current === opening && state !== 'lost');
      await this.disconnect(opening);
      throw new Reconnect();
    };
    try {
      return await Promise.race([connection.client.withAbortSignal(done.signal, () => request(connection)), lost()]);
    } catch (error) {
      this.closed.throwIfAborted();
      throw this.current === opening ? error : new Reconnect();
    } finally {
      done.abort();
    }
  }
}

class Reconnect extends Error {}
