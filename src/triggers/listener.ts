import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { messageOf, QanatError } from '../common/errors.ts';
import type { Settings } from '../project/settings.ts';
import { codeOf } from '../system/files.ts';
import type { TriggerClient } from './fire.ts';

/** How long the open deliveries have to finish when the listener closes. */
const CLOSE_GRACE_MS = 3_000;

export interface TriggerLog {
  info(message: string): void;
  warn(message: string): void;
}

/** Listens for webhooks. Only one worker on a machine can hold the port; the others wait until it is free. */
export class Listener {
  private open?: { address: string; server: Server };
  private handler?: RequestListener;
  private waitingFor?: string;

  constructor(
    private readonly temporal: TriggerClient,
    private readonly settings: () => Promise<Settings>,
    private readonly log: TriggerLog,
  ) {}

  /** Listens on this address, or on none. Throws `setup` if it never can. */
  async moveTo(address: string | undefined): Promise<void> {
    if (address === this.open?.address) return;
    await this.close();
    if (address === undefined) return;
    this.handler ??= await this.load();
    const server = await bind(address, this.handler);
    if (!server) {
      if (this.waitingFor !== address)
        this.log.warn(
          `Another process holds ${address}, so this worker takes no webhooks until it is free. ` +
            'If that process is not a worker of this project, change webhooks.listen.',
        );
      this.waitingFor = address;
      return;
    }
    server.on('error', (error) => this.log.warn(`The webhook listener failed: ${messageOf(error)}`));
    this.open = { address, server };
    this.waitingFor = undefined;
    this.log.info(`Listening for webhooks on http://${address}/webhooks/`);
  }

  private async close(): Promise<void> {
    const server = this.open?.server;
    this.open = undefined;
    if (!server) return;
    const timer = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS);
    server.close();
    await once(server, 'close');
    clearTimeout(timer);
  }

  private async load(): Promise<RequestListener> {
    const [{ getRequestListener }, { webhookApp }] = await Promise.all([
      import('@hono/node-server'),
      import('./webhooks.ts'),
    ]);
    const { fetch } = webhookApp(this.temporal, this.settings, (message) => this.log.warn(message));
    // The process may be the user's own, and its `Request` and `Response` are used for model calls too.
    return getRequestListener(fetch, { overrideGlobalObjects: false, autoCleanupIncoming: false });
  }
}

/** Undefined unless a webhook is enabled. */
export function addressFor({ triggers, webhooks }: Settings['config']): string | undefined {
  return triggers.some(({ enabled, webhook }) => enabled && webhook) ? webhooks.listen : undefined;
}

/** For when no worker of the project is up: throws `setup` unless the webhooks could be served now. */
export async function checkAddress(config: Settings['config']): Promise<void> {
  const address = addressFor(config);
  if (address === undefined) return;
  const server = await bind(address);
  if (!server) throw new QanatError('setup', `Another process holds ${address}. Stop it, or change webhooks.listen.`);
  server.close();
  await once(server, 'close');
}

/** Undefined if the port is taken. */
async function bind(address: string, handler?: RequestListener): Promise<Server | undefined> {
  const { host, port } = splitAddress(address);
  const server = createServer(handler);
  try {
    await once(server.listen(port, host), 'listening');
    return server;
  } catch (error) {
    if (codeOf(error) === 'EADDRINUSE') return undefined;
    throw new QanatError('setup', `Cannot listen for webhooks (${messageOf(error)}). Change webhooks.listen.`);
  }
}

/** The parts of `HOST:PORT`, where an IPv6 host is in brackets. Any other text has no host. */
export function splitAddress(address: string): { host: string | undefined; port: number } {
  const [, host, port] = /^\[?(.*?)]?:(\d+)$/.exec(address) ?? [];
  return { host, port: Number(port) };
}
