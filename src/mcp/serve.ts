import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type CallToolRequest,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  McpServer,
  type Server,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { LONGEST_TIMER_MS } from '../common/duration.ts';
import { messageOf, QanatError } from '../common/errors.ts';
import type { JsonMap } from '../common/json.ts';
import type { Project } from '../project/project.ts';
import { VERSION } from '../system/installation.ts';
import { Caller } from './caller.ts';
import { type Answered, offersForms, RequestedForms, ReturnedForms } from './elicitation.ts';
import { toResult } from './reply.ts';
import { type Call, within } from './tool.ts';
import { findTool, toolsFor } from './tools/index.ts';
import { StdioTransport } from './transport.ts';

/** The official SDK's clients cancel a call after 60 s, even one that reports progress. */
const MAX_WAIT_MS = 50_000;
const LIST_CHECK_MS = 500;
/** What a launch or a cancellation gets to reach Temporal once the client is gone. */
const SHUTDOWN_MS = 10_000;

const instructions =
  'Qanat runs multi-step pipelines of commands, tools and agents durably: a run outlives this connection, and no ' +
  "finished step is repeated. Each pipeline__NAME tool runs one of this project's pipelines. For other fixed " +
  'sequences and fan-outs, write one for run_pipeline_inline. A call whose run takes long returns "started": ' +
  'wait for that run with pipeline_status, and never launch it again. After a failure, use pipeline_retry.';

export interface ServeOptions {
  identity?: string;
  allowWrites?: boolean;
  /** How long a call may wait for a run. */
  maxWaitMs?: number;
}

/** Serves MCP on stdio, as one identity, until the client is gone. Its runs go on. */
export async function serve(project: Project, options: ServeOptions): Promise<void> {
  const { identity, allowWrites, maxWaitMs = MAX_WAIT_MS } = options;
  const caller = new Caller(project, identity, allowWrites);
  await caller.check();
  const transport = new StdioTransport();
  const unfinished = new Set<Promise<unknown>>();
  const forms = { requested: new RequestedForms(), returned: new ReturnedForms() };

  const handle = async (server: Server, { params }: CallToolRequest, { mcpReq }: ServerContext) => {
    const call = within(callOf(caller, mcpReq, transport), maxWaitMs);
    const replying = answer(params, call, { server, mcpReq, ...forms }).catch(errorReply);
    const finishing = Promise.all([replying, transport.delivery(mcpReq.id, mcpReq.signal)])
      .then(([{ reply }, received]) => reply.after?.(received))
      // At worst, the inbox delivers a result once more.
      .catch(() => {})
      .finally(() => unfinished.delete(finishing));
    unfinished.add(finishing);
    const { reply, form } = await replying;
    return form ?? toResult(reply);
  };

  // The SDK agrees on the protocol's revision with the client, and may ask for a second server while it does.
  const open = () => {
    const { server } = new McpServer({ name: 'qanat', version: VERSION }, { instructions });
    server.registerCapabilities({ tools: { listChanged: true } });
    server.setRequestHandler('tools/list', async () => ({ tools: await listFor(caller) }));
    server.setRequestHandler('tools/call', (request, context) => handle(server, request, context));
    server.onclose = watchList(caller, () => server.sendToolListChanged());
    return server;
  };
  serveStdio(open, { transport: transport, onerror: (error) => console.error(`qanat mcp: ${error.message}`) });
  await once(transport.gone, 'abort');
  await Promise.race([Promise.all(unfinished), sleep(SHUTDOWN_MS)]);
}

interface Exchange {
  server: Server;
  mcpReq: ServerContext['mcpReq'];
  requested: RequestedForms;
  returned: ReturnedForms;
}

/** Calls the tool. If its run asks a question, the client shows it to the person in the way that its revision has. */
async function answer(params: CallToolRequest['params'], call: Call, exchange: Exchange): Promise<Answered> {
  const { server, mcpReq, requested, returned } = exchange;
  const state = mcpReq.requestState<string>();
  if (state !== undefined) return returned.resume(state, mcpReq.inputResponses, call);
  const reply = await (await findTool(call.caller, params.name)).call((params.arguments ?? {}) as JsonMap, call);
  const ofRequest = (mcpReq.envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY];
  if (!offersForms(ofRequest ?? server.getClientCapabilities())) return { reply };
  if (ofRequest) return returned.ask(reply);
  return requested.ask(reply, call, (params, signal) =>
    server.request({ method: 'elicitation/create', params }, { signal, timeout: LONGEST_TIMER_MS }),
  );
}

function errorReply(error: unknown): Answered {
  const { fault } = error instanceof QanatError ? error : new QanatError('setup', messageOf(error));
  return { reply: { status: 'error', data: { error: fault } } };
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
