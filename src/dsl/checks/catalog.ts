import type { JsonMap } from '../../common/json.ts';

export interface ToolSignature {
  name: string;
  aliases: readonly string[];
  /** The JSON Schema of its arguments. */
  inputSchema: JsonMap;
}

/** What exists outside a definition, for the static checks to hold its names against. */
export interface Catalog {
  tools: readonly ToolSignature[];
  /** True of a name that is not among `tools` and may yet exist, such as a tool of an MCP server that was not asked. */
  isUnchecked(tool: string): boolean;
  models: readonly string[];
  identities: readonly string[];
}
