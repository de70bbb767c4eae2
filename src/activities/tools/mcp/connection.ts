import {
  Client,
  type Tool as McpTool,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { messageOf, QanatError } from '../../../common/errors.ts';
import { VERSION } from '../../../system/installation.ts';
import { endOf } from '../../shell/exit.ts';
import { fetchKeepingNumbers, keepNumbersOverStdio, MESSAGE_BYTES } from './numbers.ts';

/** How to reach a server, with its variables read. */
export type Address =
  { command: string; args: string[]; env: Record<string, string> } | { url: string; bearer?: string };

/** The code of the error for a request that was never answered. No server sends it. */
export const CUT_OFF = -(2 ** 31);

/** One connection to one MCP server. Once it has ended, `alive` stays false. */
export class Connection {
  readonly client = new Client({ name: 'qanat', version: VERSION }, { listMaxPages: 1000, logger: {} });
  alive = true;
  #stderr = '';
  #tools?: Promise<McpTool[]>;
  #calls = 0;
  readonly #transport: Transport;
  readonly #connected: Promise<void>;

  constructor(
    readonly name: string,
    address: Address,
    cwd: string,
  ) {
    this.#transport = 'url' in address ? this.#overHttp(address) : this.#overStdio(address, cwd);
    this.client.onclose = () => {
      this.alive = false;
    };
    this.client.setNotificationHandler('notifications/tools/list_changed', () => {
      this.#tools = undefined;
    });
    this.#connected = this.client.connect(this.#transport);
  }

  /** The end of what the server wrote to stderr, ready to follow a message. */
  get lastWords(): string {
    return this.#stderr.trim() && `\n${this.#stderr.trim()}`;
  }

  /** Every page of its list of tools. */
  tools(): Promise<McpTool[]> {
    this.#tools ??= this.use(async () => {
      await this.#connected;
      return (await this.client.listTools()).tools;
    }).catch(async (cause: unknown) => {
      await this.close();
      const reason = messageOf((cause as Error).cause ?? cause);
      const message = `The MCP server ${this.name} did not start: ${reason}. Check mcp_servers.${this.name} in qanat.yaml.`;
      throw new QanatError('setup', message + this.lastWords, {}, { cause });
    });
    return this.#tools;
  }

  /** Runs a request, during which `retire` leaves the server running. */
  async use<T>(request: () => Promise<T>): Promise<T> {
    this.#calls++;
    try {
      return await request();
    } finally {
      if (--this.#calls === 0 && !this.alive) void this.close();
    }
  }

  /** Takes no more calls, and closes once those in flight have ended. */
  retire(): void {
    this.alive = false;
    if (this.#calls === 0) void this.close();
  }

  async close(): Promise<void> {
    this.alive = false;
    await this.client.close();
  }

  #overStdio(address: Extract<Address, { command: string }>, cwd: string): Transport {
    const transport = new StdioClientTransport({
      ...address,
      cwd,
      stderr: 'pipe',
      maxBufferSize: MESSAGE_BYTES,
    });
    keepNumbersOverStdio(transport);
    transport.stderr?.on('data', (chunk: Buffer) => {
      this.#stderr = endOf(this.#stderr + chunk.toString());
    });
    return transport;
  }

  #overHttp({ url, bearer }: Extract<Address, { url: string }>): Transport {
    const headers: Record<string, string> = bearer ? { authorization: `Bearer ${bearer}` } : {};
    const transport = new StreamableHTTPClientTransport(new URL(url), {
      requestInit: { headers },
      fetch: fetchKeepingNumbers,
    });
    // Left alone, a request whose stream ends without an answer would wait until its timeout.
    const send = transport.send.bind(transport);
    const waiting = new Set<unknown>();
    transport.onmessage = (message) => {
      if (!('method' in message)) waiting.delete(message.id);
    };
    transport.send = (message, options) => {
      if (!('method' in message && 'id' in message)) return send(message, options);
      const { id } = message;
      waiting.add(id);
      const onRequestStreamEnd = () => {
        if (waiting.delete(id))
          transport.onmessage?.({ jsonrpc: '2.0', id, error: { code: CUT_OFF, message: 'Connection closed' } });
      };
      return send(message, { ...options, onRequestStreamEnd });
    };
    return transport;
  }
}
