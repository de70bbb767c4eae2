/** Reads a run's logs: from its histories, and for running commands from their heartbeats. It needs no worker. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { temporal } from '@temporalio/proto';
import type { LogWindow } from '../../protocol/logs.ts';
import { explain, GRPC, grpcCodeOf, isOutage } from '../connection/errors.ts';
import type { ReconnectingClient } from '../connection/reconnecting-client.ts';
import { readPayload } from '../payloads/read.ts';
import { type Execution, HistoryReader } from './history.ts';
import { LogAssembler, type LogEntry, type LogLine } from './log-lines.ts';
import { describeRun } from './runs.ts';
import { mayHold } from './steps.ts';

export type { LogLine };

const POLL_MS = 250;
const MAX_POLL_MS = 2000;
const REQUEST_TIMEOUT_MS = 15_000;
/** Temporal's `HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT`. */
const CLOSE_EVENT = 2;

export interface LogOptions {
  /** Which steps to read, by path. All unless given. */
  includes?(step: string): boolean;
  /** The path of a step that holds all of those. Children that cannot run it are not read. */
  within?: string;
  /** Only the attempts that failed. */
  failed?: boolean;
  /** Go on until the run has closed. */
  follow?: boolean;
  /** Ends the lines early, without an error. */
  signal?: AbortSignal;
}

/** Makes a request that is safe to repeat. */
type Send = <T>(request: (client: Client) => Promise<T>) => Promise<T>;

/** Each line once. The lines of one effect come in their order. */
export async function* readLogs(
  link: ReconnectingClient,
  runId: string,
  { includes, within, failed, follow, signal }: LogOptions = {},
): AsyncGenerator<LogLine> {
  const execution = {
    workflowId: runId,
    runId: (await link.call(({ client }) => describeRun(client, runId))).runId,
  };
  const done = new AbortController();
  const stopped = signal ? AbortSignal.any([signal, done.signal]) : done.signal;
  const send: Send = follow
    ? sendThroughOutages(link, stopped)
    : (request) => link.call(({ client }) => request(client));
  const root = new WorkflowLogs(execution, send, follow === true, within);
  const assembler = new LogAssembler({ includes, failed });
  const closing = new AbortController();
  // This ends the last pause early. It is also the request that makes `link` reconnect when the server is lost.
  if (follow) link.wait(({ client }) => closeOf(client, execution, stopped)).then(() => closing.abort(), ignore);

  try {
    for (;;) {
      const began = Date.now();
      for await (const entry of root.poll()) {
        for (const line of assembler.linesOf(entry)) yield line;
        stopped.throwIfAborted();
      }
      if (!follow || root.closed) return;
      // The pause grows with the work, so that following a busy run takes little from it.
      const pause = Math.min(POLL_MS + 2 * (Date.now() - began), MAX_POLL_MS);
      await sleep(pause, undefined, { signal: closing.signal }).catch(ignore);
      stopped.throwIfAborted();
    }
  } catch (error) {
    if (!stopped.aborted) throw error;
  } finally {
    done.abort();
  }
}

/** The last line of each running command of these workflows, by step path. A workflow that is gone has none. */
export async function lastLines(client: Client, workflowIds: string[]): Promise<Map<string, string>> {
  const states = await Promise.all(workflowIds.map((workflowId) => stateOf(client, { workflowId })));
  const windows = states.flatMap((state) => state?.windows ?? []);
  return new Map(windows.filter(({ last }) => last !== '').map(({ step, last }) => [step, last]));
}

/** Reads one workflow and the children below it. Each poll goes on where the one before it ended. */
class WorkflowLogs {
  closed = false;
  private readonly history: HistoryReader;
  private readonly children = new Map<string, WorkflowLogs>();

  constructor(
    private readonly execution: Execution,
    private readonly send: Send,
    private readonly follow: boolean,
    private readonly within?: string,
  ) {
    this.history = new HistoryReader(execution, ['effects', 'closings']);
  }

  async *poll(): AsyncGenerator<LogEntry> {
    const { history, send, follow, within } = this;
    // The windows are fetched before the history and used after it, so the pages before each have been read.
    const state = await send((client) => stateOf(client, this.execution));
    this.closed = state?.closed ?? true;
    if (state === undefined) {
      yield { type: 'expired', workflowId: this.execution.workflowId };
      return;
    }
    const windows = new Map(state.windows.map((window) => [window.key, window]));
    for (const id of [...this.children.keys()]) yield* this.pollChild(id);

    while (!history.finished && (state.closed || history.position < state.historyLength)) {
      const [client, page] = await send(async (client) => [client, await history.fetch(client, follow)] as const);
      for await (const entry of history.advance(client, page)) {
        if (entry.type === 'outcome') windows.delete(entry.outcome.key);
        if (entry.type === 'outcome' || entry.type === 'log') yield entry;
        if (entry.type === 'child' && (within === undefined || mayHold(await entry.summary(), within)))
          this.children.set(entry.child.workflowId, new WorkflowLogs(entry.child, send, follow, within));
        if (entry.type === 'child' || entry.type === 'closing') yield* this.pollChild(entry.child.workflowId);
      }
    }
    for (const window of windows.values()) yield { type: 'window', window, isLast: state.closed || !follow };
  }

  private async *pollChild(id: string): AsyncGenerator<LogEntry> {
    const child = this.children.get(id);
    if (child === undefined) return;
    yield* child.poll();
    if (child.closed || !this.follow) this.children.delete(id);
  }
}

/** Undefined if the workflow's history has expired. */
async function stateOf(client: Client, execution: Execution) {
  let description: temporal.api.workflowservice.v1.IDescribeWorkflowExecutionResponse;
  try {
    description = await client.workflowService.describeWorkflowExecution({
      namespace: client.options.namespace,
      execution,
    });
  } catch (error) {
    if (grpcCodeOf(error) === GRPC.notFound) return undefined;
    throw error;
  }
  const { workflowExecutionInfo: info, pendingActivities } = description;
  const steps = (pendingActivities ?? []).filter(({ activityType }) => activityType?.name === 'step');
  const details = await Promise.all(
    steps.map(({ heartbeatDetails }) => readPayload<LogWindow | null>(client, heartbeatDetails?.payloads?.[0])),
  );
  return {
    closed: Boolean(info?.closeTime),
    historyLength: Number(info?.historyLength),
    windows: details.flatMap((window) => window ?? []),
  };
}

async function closeOf(client: Client, execution: Execution, signal: AbortSignal): Promise<void> {
  const { namespace } = client.options;
  const request = { namespace, execution, waitNewEvent: true, historyEventFilterType: CLOSE_EVENT };
  for (;;) {
    signal.throwIfAborted();
    const { history } = await client.withAbortSignal(signal, () =>
      client.workflowService.getWorkflowExecutionHistory(request),
    );
    if (history?.events?.length) return;
  }
}

/** Unlike a new call of `link.wait`, it does not start an embedded server that `qanat down` has stopped. */
function sendThroughOutages(link: ReconnectingClient, signal: AbortSignal): Send {
  return async (request) => {
    for (;;) {
      const connection = await link.connected();
      const { client, endpoint } = connection;
      try {
        return await client.withDeadline(Date.now() + REQUEST_TIMEOUT_MS, () => request(client));
      } catch (error) {
        if (!isOutage(error) && connection === (await link.connected())) throw explain(error, endpoint.address);
        await sleep(POLL_MS, undefined, { signal });
      }
    }
  };
}

function ignore(): void {}
