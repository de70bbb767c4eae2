import {
  type CallToolResult,
  Client,
  type Tool as McpTool,
  ProtocolError,
  SdkHttpError,
  type Transport,
} from '@modelcontextprotocol/client';
import { LONGEST_TIMER_MS } from '../../../common/duration.ts';
import { messageOf, QanatError } from '../../../common/errors.ts';
import { clip } from '../../../common/text.ts';
import { VERSION } from '../../../system/installation.ts';
import { mask } from '../../secrets.ts';
import { endOf } from '../../shell/exit.ts';
import type { ToolVersion } from '../define.ts';
import { CUT_OFF, type LocalAddress, overHttp, overSse, overStdio, type RemoteAddress } from './transports.ts';

/** How to reach a server, with its variables read. */
export type Address = (LocalAddress | RemoteAddress) & { startupMs: number };

const REASON_CHARS = 500;

/** The server is there, but does not speak this revision or this transport. */
function isRefusal(error: unknown): boolean {
  if (error instanceof SdkHttpError) return [400, 404, 405, 406, 415].includes(error.status);
  return error instanceof ProtocolError && error.code !== CUT_OFF;
}

const reasonOf = (error: unknown) => messageOf((error as Error).cause ?? error);

/** One connection to one MCP server. Once it has ended, `alive` stays false. */
export class Connection {
  alive = true;
  /** Nothing of it is left to close. */
  isClosed = false;
  #stderr = '';
  #tools?: Promise<McpTool[]>;
  #calls = 0;
  #transport?: Transport;
  readonly #startedAt = Date.now();
  readonly #connected: Promise<Client>;

  /** @param secrets a server may quote them when it refuses to start, and admission stores that error. */
  constructor(
    readonly name: string,
    private readonly address: Address,
    private readonly cwd: string,
    private readonly secrets: string[],
  ) {
    let timer: NodeJS.Timeout;
    const late = new Promise<never>((_, reject) => {
      const reason = `it did not answer within its startup_timeout of ${address.startupMs / 1000} s`;
      timer = setTimeout(() => reject(new Error(reason)), Math.min(address.startupMs, LONGEST_TIMER_MS)).unref();
    });
    this.#connected = Promise.race([this.#connect(), late]).finally(() => clearTimeout(timer));
  }

  /** The end of what the server wrote to stderr, ready to follow a message. */
  get lastWords(): string {
    return this.#stderr.trim() && `\n${mask(this.#stderr.trim(), this.secrets)}`;
  }

  /** Every page of its list of tools. */
  tools(): Promise<McpTool[]> {
    this.#tools ??= this.#use(async () => (await (await this.#connected).listTools()).tools).catch(async (cause) => {
      await this.close();
      const reason = clip(mask(reasonOf(cause), this.secrets), REASON_CHARS);
      const isDenied = cause instanceof SdkHttpError && [401, 403].includes(cause.status);
      const advice = `Check ${isDenied ? `the token (HTTP ${cause.status}) in bearer_env or headers of ` : ''}mcp_servers.${this.name} in qanat.yaml.`;
      throw new QanatError('setup', `The MCP server ${this.name} did not start: ${reason}. ${advice}${this.lastWords}`);
    });
    return this.#tools;
  }

  async version(): Promise<ToolVersion> {
    return { value: (await this.#connected).getServerVersion(), startedAt: this.#startedAt };
  }

  callTool(...request: Parameters<Client['callTool']>): Promise<CallToolResult> {
    return this.#use(async () => {
      await this.tools();
      return (await this.#connected).callTool(...request);
    });
  }

  /** Takes no more calls, and closes once those in flight have ended. */
  retire(): void {
    this.alive = false;
    if (this.#calls === 0) void this.close();
  }

  async close(): Promise<void> {
    this.alive = false;
    await this.#transport?.close();
    this.isClosed = true;
  }

  /** Runs a request, during which `retire` leaves the server running. */
  async #use<T>(request: () => Promise<T>): Promise<T> {
    this.#calls++;
    try {
      return await request();
    } finally {
      if (--this.#calls === 0 && !this.alive) void this.close();
    }
  }

  /**
   * Tries the `initialize` handshake, then the revisions that have none, then SSE. The SDK's own negotiation has the
   * other order. It starts every server on stdio twice, and waits a minute for one that ignores unknown requests.
   */
  async #connect(): Promise<Client> {
    const { address } = this;
    const onStderr = (text: string) => {
      this.#stderr = endOf(this.#stderr + text);
    };
    const usual = () => ('url' in address ? overHttp(address) : overStdio(address, this.cwd, onStderr));
    try {
      return await this.#open(usual(), 'legacy').catch((error) =>
        isRefusal(error) ? this.#open(usual(), 'auto') : Promise.reject(error),
      );
    } catch (error) {
      if (!('url' in address && isRefusal(error))) throw error;
      return this.#open(overSse(address), 'legacy').catch((last) => {
        throw new Error(`${reasonOf(last)}, and over streamable HTTP: ${reasonOf(error)}`);
      });
    }
  }

  async #open(transport: Transport, mode: 'legacy' | 'auto'): Promise<Client> {
    await this.#transport?.close();
    if (!this.alive) throw new Error('it was closed');
    this.#transport = transport;
    const onChanged = () => {
      this.#tools = undefined;
    };
    const client = new Client(
      { name: 'qanat', version: VERSION },
      {
        listMaxPages: 1000,
        logger: {},
        versionNegotiation: { mode },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged } },
      },
    );
    // Some servers send this without having said that they would.
    client.setNotificationHandler('notifications/tools/list_changed', onChanged);
    await client.connect(transport, { timeout: LONGEST_TIMER_MS });
    client.onclose = () => {
      this.alive = false;
      this.isClosed = true;
    };
    return client;
  }
}
