import { own } from '../../../common/json.ts';
import type { Settings } from '../../../project/settings.ts';
import { basicEnvironment, variablesNamed } from '../../sandbox/environment.ts';
import { readSecret } from '../../secrets.ts';
import type { Tool } from '../define.ts';
import { type Address, Connection } from './connection.ts';
import { servedTool } from './tool.ts';

function addressOf(name: string, settings: Settings): Address {
  const { command = '', args = [], env = [], url, bearer_env } = own(settings.config.mcp_servers, name) ?? {};
  if (url) return { url, bearer: bearer_env && readSecret(settings, bearer_env) };
  return { command, args, env: { ...basicEnvironment(settings, false), ...variablesNamed(settings, env) } };
}

/** A worker's MCP servers. Each is started when first needed, and again when it has died or its settings changed. */
export class McpServers {
  readonly #current = new Map<string, { address: string; connection: Connection }>();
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
    const current = this.#current.get(name);
    if (current?.connection.alive && current.address === JSON.stringify(address)) return current.connection;
    current?.connection.retire();
    for (const each of this.#open) if (!each.alive && !each.client.transport) this.#open.delete(each);
    const connection = new Connection(name, address, this.root);
    this.#current.set(name, { address: JSON.stringify(address), connection });
    this.#open.add(connection);
    return connection;
  }
}
