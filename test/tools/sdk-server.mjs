// An MCP server made with the official SDKs. `stdio` and `http` speak only the newest revision, and `sse` only the oldest.
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { McpServer as OldServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const mode = process.argv[2];
const blocks = (texts) => ({ content: texts.map((text) => ({ type: 'text', text })) });
let lastHeaders = {};

function withTools(Server) {
  const server = new Server({ name: 'sdk', version: '1' });
  const inputSchema = { texts: z.array(z.string()) };
  server.registerTool('blocks', { inputSchema }, ({ texts }) => blocks(texts));
  server.registerTool('headers', {}, () => blocks([JSON.stringify(lastHeaders)]));
  server.registerTool('hang_up', {}, () => new Promise(() => http.closeAllConnections()));
  server.registerTool('add_tool', {}, () => {
    server.registerTool('added', {}, () => blocks(['new']));
    return blocks(['done']);
  });
  return server;
}

const sessions = new Map();
async function serveSse(request, response) {
  const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
  if (pathname === '/messages') return sessions.get(searchParams.get('sessionId')).handlePostMessage(request, response);
  if (request.method !== 'GET') return response.writeHead(405).end();
  const transport = new SSEServerTransport('/messages', response);
  sessions.set(transport.sessionId, transport);
  await withTools(OldServer).connect(transport);
}

const modern = createMcpHandler(() => withTools(McpServer), { legacy: 'reject' });
const serve = mode === 'sse' ? serveSse : getRequestListener((request) => modern.fetch(request));
const http = createServer((request, response) => {
  lastHeaders = request.headers;
  const key = request.headers['x-api-key'];
  return key === 'open-sesame' ? serve(request, response) : response.writeHead(401).end(`Unknown key ${key}`);
});

if (mode === 'stdio') serveStdio(() => withTools(McpServer), { legacy: 'reject' });
else http.listen(0, '127.0.0.1', () => console.log(http.address().port));
