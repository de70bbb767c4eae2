// An MCP server that pages its tools and can die in the middle of a call: on stdio, or over HTTP on the port given.
import { appendFileSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const tool = (name, annotations) => ({ name, annotations, inputSchema: { type: 'object' } });
const outputSchema = { type: 'object', properties: { id: { type: 'integer' } } };
const pages = [
  [{ ...tool('die'), outputSchema }],
  [tool('die_once', { idempotentHint: true })],
  [tool('who.am.i'), tool('fail')],
];

/** Undefined when it is to die instead. */
function answer({ id, method, params = {} }) {
  const reply = (result) => JSON.stringify({ jsonrpc: '2.0', id, result });
  if (method === 'initialize') {
    const serverInfo = { name: 'unsteady', version: '1' };
    return reply({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
  }
  if (method === 'tools/list') {
    const page = Number(params.cursor ?? 0);
    return reply({ tools: pages[page], nextCursor: pages[page + 1] && String(page + 1) });
  }
  if (params.arguments?.json)
    return reply({ content: [], structuredContent: 0 }).replace(':0}', `:${params.arguments.json}}`);
  appendFileSync('calls', `${params.name}\n`);
  if (
    params.name === 'die' ||
    (params.name === 'die_once' && readFileSync('calls', 'utf8').split('die_once').length === 2)
  )
    return;
  const content = [{ type: 'text', text: JSON.stringify({ pid: process.pid, word: process.env.WORD }) }];
  return reply({ content, isError: params.name === 'fail' });
}

const port = process.argv[2];
if (port === undefined) {
  for await (const line of createInterface(process.stdin)) {
    const message = JSON.parse(line);
    if ('id' in message) console.log(answer(message) ?? process.exit(1));
  }
} else {
  const session = String(process.pid);
  const server = createServer(async (request, response) => {
    if (request.headers.authorization !== 'Bearer open-sesame') return response.writeHead(401).end();
    if (request.method !== 'POST') return response.writeHead(405).end();
    if ((request.headers['mcp-session-id'] ?? session) !== session) return response.writeHead(404).end();
    const message = JSON.parse(await text(request));
    if (!('id' in message)) return response.writeHead(202).end();
    const reply = answer(message);
    response.writeHead(200, { 'content-type': 'text/event-stream', 'mcp-session-id': session });
    if (reply) response.end(`data: ${reply}\n\n`);
    else response.write(': working\n\n', () => process.exit(1));
  });
  server.listen(Number(port), '127.0.0.1', () => console.log(server.address().port));
}
