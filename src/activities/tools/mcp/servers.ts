import { own } from '../../../common/json.ts';
import { resolveHeaders } from '../../../project/config/headers.ts';
import type { Settings } from '../../../project/settings.ts';
import { basicEnvironment, variablesNamed } from '../../sandbox/environment.ts';
import { readSecret, secretValues } from '../../secrets.ts';
import type { Tool } from '../define.ts';
import { type Address, Connection } from './connection.ts';
import { servedTool } from './tool.ts';

/** The first `npx -y` or `uvx` of a server downloads it. */
const STARTUP_SECONDS = { command: 300, url: 60 };

function addressOf(name: string, settings: Settings): Address {
  const server = own(settings.config.mcp_servers, name);
  const { command = '', args = [], env = [], url, bearer_env, startup_timeout } = server ?? {};
  const startupMs = (startup_timeout ?? STARTUP_SECONDS[url ? 'url' : 'command']) * 1000;
  if (!url)
    return {
      command,
      args,
      env: { ...basicEnvironment(settings, false), ...variablesNamed(settings, env) },
      startupMs,
    };
  const headers = resolveHeaders(server?.headers, (variable) => readSecret(settings, variable));
  if (bearer_env) headers.authorization = `Bearer ${readSecret(settings, bearer_env)}`;
  return { url, headers, startupMs };
}

/** How many processes of one server may be kept, for runs with different settings. */
const MAX_VARIANTS = 8;
/** A process that a newer one has replaced ends when no run has used it for this long. */
const IDLE_MS = 30 * 60_000;

/**
 * A worker's MCP servers. Each is started when first needed, and again when it has died. Runs share a process only if
 * they would start it with the same command and variables.
 */
export class McpServers {
  /** By name, then by address. The one that was used last comes last. */
  readonly #pools = new Map<string, Map<string, { connection: Connection; usedAt: number }>>();
  readonly #open = new Set<Connection>();

  constructor(private readonly root: string) {}

  async toolsOf(name: string, settings: Settings): Promise<Tool[]> {
    const connect = () => this.#connect(name, settings);
    return (await connect().tools()).map((tool) => servedTool(name, tool, connect));
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open].map((connection) => connection.close()));
  }

  #connect(name: string, settings: Settings): Connection {
    const address = addressOf(name, settings);
    const key = JSON.stringify(address);
    const pool = this.#pools.get(name) ?? new Map();
    this.#pools.set(name, pool);
    const known: Connection | undefined = pool.get(key)?.connection;
    pool.delete(key);
    for (const [other, { connection, usedAt }] of pool) {
      if (pool.size < MAX_VARIANTS && Date.now() - usedAt < IDLE_MS) break;
      connection.retire();
      pool.delete(other);
    }
    if (known && !known.alive) known.retire();
    const connection = known?.alive ? known : this.#start(name, address, settings);
    pool.set(key, { connection, usedAt: Date.now() });
    return connection;
  }

  #start(name: string, address: Address, settings: Settings): Connection {
    for (const each of this.#open) if (each.isClosed) this.#open.delete(each);
    const connection = new Connection(name, address, this.root, secretValues(settings, []));
    this.#open.add(connection);
    return connection;
  }
}
