// An MCP server whose read-only tool answers only when two calls of it are in flight.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';

const server = new McpServer({ name: 'meeting', version: '1' });
const reply = (text) => ({ content: [{ type: 'text', text }] });
const waiting = [];
let calls = 0;

server.registerTool('meet', { annotations: { readOnlyHint: true } }, () => {
  calls++;
  return new Promise((resolve) => {
    if (waiting.push(resolve) === 2) for (const answer of waiting.splice(0)) answer(reply('met'));
  });
});
server.registerTool('count', {}, () => reply(String(calls)));
await server.connect(new StdioServerTransport());
