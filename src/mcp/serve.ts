import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type CallToolRequest, McpServer, type ServerContext } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { messageOf, QanatError } from '../common/errors.ts';
import type { JsonMap } from '../common/json.ts';
import type { Project } from '../project/project.ts';
import { VERSION } from '../system/installation.ts';
import { Caller } from './caller.ts';
import { type ToolReply, toResult } from './reply.ts';
import type { Call } from './tool.ts';
import { findTool, toolsFor } from './tools/index.ts';
import { StdioTransport } from './transport.ts';

const LIST_CHECK_MS = 500;
/** What a launch or a cancellation gets to reach Temporal once the client is gone. */
const SHUTDOWN_MS = 10_000;

const instructions =
  'Qanat runs multi-step pipelines of commands, tools and agents durably: a run outlives this connection, and no ' +
  "finished step is repeated. Each pipeline__NAME tool runs one of this project's pipelines. For other fixed " +
  'sequences and fan-outs, write one for run_pipeline_inline. Start long work async, and read pipeline_inbox later.';

/** Serves MCP on stdio, as one identity, until the client is gone. Its runs go on. */
export async function serve(project: Project, identity?: string, allowWrites?: boolean): Promise<void> {
  const caller = new Caller(project, identity, allowWrites);
  await caller.check();
  const transport = new StdioTransport();
  const unfinished = new Set<Promise<unknown>>();

  const handle = async ({ params }: CallToolRequest, { mcpReq }: ServerContext) => {
    const replying = answer(params, callOf(caller, mcpReq, transport));
    const finishing = Promise.all([replying, transport.delivery(mcpReq.id, mcpReq.signal)])
      .then(([{ after }, received]) => after?.(received))
      // At worst, the inbox delivers a result once more.
      .catch(() => {})
      .finally(() => unfinished.delete(finishing));
    unfinished.add(finishing);
    return toResult(await replying);
  };

  // The SDK agrees on the protocol's revision with the client, and may ask for a second server while it does.
  const open = () => {
    const { server } = new McpServer({ name: 'qanat', version: VERSION }, { instructions });
    server.registerCapabilities({ tools: { listChanged: true } });
    server.setRequestHandler('tools/list', async () => ({ tools: await listFor(caller) }));
    server.setRequestHandler('tools/call', handle);
    server.onclose = watchList(caller, () => server.sendToolListChanged());
    return server;
  };
  serveStdio(open, { transport: transport, onerror: (error) => console.error(`qanat mcp: ${error.message}`) });
  await once(transport.gone, 'abort');
  await Promise.race([Promise.all(unfinished), sleep(SHUTDOWN_MS)]);
}

async function answer({ name, arguments: args = {} }: CallToolRequest['params'], call: Call): Promise<ToolReply> {
  try {
    return await (await findTool(call.caller, name)).call(args as JsonMap, call);
  } catch (error) {
    const { fault } = error instanceof QanatError ? error : new QanatError('setup', messageOf(error));
    return { status: 'error', data: { error: fault } };
  }
}

function callOf(caller: Caller, { signal, notify, _meta }: ServerContext['mcpReq'], transport: StdioTransport): Call {
  let cancelled = signal.aborted && !transport.gone.aborted;
  signal.addEventListener('abort', () => {
    cancelled = !transport.gone.aborted;
  });
  const call: Call = { caller, signal, isCancelled: () => cancelled };
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return call;
  let progress = 0;
  const report = (message: string) => {
    const params = { progressToken, progress: ++progress, message };
    notify({ method: 'notifications/progress', params }).catch(() => {});
  };
  return { ...call, report };
}

const listFor = async (caller: Caller) => (await toolsFor(caller)).map(({ listed }) => listed);

/**
 * Reports each change to the list, until the function that it returns is called. Each check costs a `stat` for each file
 * and, unlike a watcher, sees through links, into new folders and on any file system.
 */
function watchList(caller: Caller, changed: () => Promise<void>): () => void {
  const read = () => listFor(caller).then(JSON.stringify, () => undefined);
  const stop = new AbortController();
  const watch = async () => {
    for (let known = await read(); await sleep(LIST_CHECK_MS, true, { signal: stop.signal }); ) {
      const now = await read();
      if (now !== known) await changed();
      known = now;
    }
  };
  watch().catch(() => {});
  return () => stop.abort();
}
