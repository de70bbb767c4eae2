import { QanatError } from '../../common/errors.ts';
import { type JsonMap, own } from '../../common/json.ts';
import { isLaunchTool } from '../../dsl/checks/launch-tools.ts';
import type { Settings } from '../../project/settings.ts';
import { BUILT_IN } from './builtin/index.ts';
import type { Tool } from './define.ts';
import type { McpServers } from './mcp/servers.ts';
import { mayReach, type Named, namesOf, selects } from './names.ts';

/** A tool as models and people are shown it. */
export interface ToolInfo {
  name: string;
  aliases: string[];
  description: string;
  inputSchema: JsonMap;
  readOnly: boolean;
}

/** Every tool that a worker has: built in, defined by its program, or served by the MCP servers in qanat.yaml. */
export class Toolbox {
  readonly #root: string;
  readonly #local = new Map<string, Tool>();
  #servers?: Promise<McpServers>;

  constructor({ root, tools = [] }: { root: string; tools?: readonly Tool[] }) {
    this.#root = root;
    for (const tool of [...BUILT_IN, ...tools])
      for (const name of [tool.name, ...tool.aliases]) {
        if (this.#local.has(name)) throw new QanatError('setup', `Two tools are named ${name}. Rename yours.`);
        this.#local.set(name, tool);
      }
  }

  /** The tools that need no server. */
  listLocal(settings: Settings): ToolInfo[] {
    return [...new Set(this.#local.values())].map((tool) => describe(tool, settings));
  }

  /** All the tools of each server that the patterns could reach. */
  async listServed(settings: Settings, patterns: readonly string[]): Promise<ToolInfo[]> {
    return (await this.#served(settings, [patterns])).map((tool) => describe(tool, settings));
  }

  /** The tools that pass each list of patterns. Only the servers that could have one are started. */
  async list(settings: Settings, ...filters: (readonly string[] | undefined)[]): Promise<ToolInfo[]> {
    const lists = filters.filter((patterns) => patterns !== undefined);
    const served = (await this.#served(settings, lists)).map((tool) => describe(tool, settings));
    return [...this.listLocal(settings), ...served].filter(({ name, aliases }) =>
      lists.every((patterns) => selects(patterns, [name, ...aliases])),
    );
  }

  /** What a name stands for, as far as can be told without a server. */
  identify({ config }: Settings, name: string): Named {
    const target = own(config.tool_aliases, name) ?? name;
    return this.#local.get(name) ?? this.#local.get(target) ?? { name: target, aliases: [] };
  }

  async find(settings: Settings, given: string): Promise<Tool | undefined> {
    const { name } = this.identify(settings, given);
    return this.#local.get(name) ?? (await this.#served(settings, [[name]])).find((tool) => tool.name === name);
  }

  /** Ends the servers that were started. */
  async close(): Promise<void> {
    await (await this.#servers)?.close();
  }

  async #served(settings: Settings, filters: (readonly string[])[]): Promise<Tool[]> {
    const { config } = settings;
    // A server may be called `file` or `web`, and is not needed for the built-in tools that start that way.
    const foreign = filters.map((patterns) => patterns.filter((pattern) => !this.#local.has(pattern)));
    const needed = Object.keys(config.mcp_servers).filter((server) =>
      foreign.every((patterns) => mayReach(patterns, server, config)),
    );
    if (needed.length === 0) return [];
    this.#servers ??= import('./mcp/servers.ts').then(({ McpServers }) => new McpServers(this.#root));
    const servers = await this.#servers;
    const tools = await Promise.all(needed.map((server) => servers.toolsOf(server, settings)));
    // No tool inside a run launches a pipeline, whatever alias or pattern leads to it.
    return tools.flat().filter(({ name }) => !this.#local.has(name) && !isLaunchTool(name));
  }
}

function describe(tool: Tool, { config }: Settings): ToolInfo {
  const { name, description, readOnly, needsOneOf } = tool;
  return {
    name,
    aliases: namesOf(tool, config).slice(1),
    description,
    inputSchema: tool.inputSchema(),
    readOnly,
    ...(needsOneOf && { needsOneOf }),
  };
}
