/** Reads what a run did from the histories of its workflows. It needs no worker. */
import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import type { LocalReport } from '../../protocol/activities.ts';
import type { Outcome } from '../../protocol/effects.ts';
import { upgradeOutcome } from '../../protocol/format-1.ts';
import type { LogPage } from '../../protocol/logs.ts';
import { isChildOf } from '../../protocol/messages.ts';
import type { StepRecord } from '../../protocol/records.ts';
import { GRPC, grpcCodeOf } from '../connection/errors.ts';
import { readPayload } from '../payloads/read.ts';
import { localActivityOf } from '../temporal-internals.ts';

type Event = temporal.api.history.v1.IHistoryEvent;
type Page = temporal.api.workflowservice.v1.IGetWorkflowExecutionHistoryResponse;

export interface Execution {
  workflowId: string;
  /** Absent for the latest. */
  runId?: string;
}

export type HistoryEntry =
  | { type: 'outcome'; outcome: Outcome }
  | { type: 'log'; page: LogPage }
  | { type: 'records'; records: StepRecord[] }
  /** A child workflow that runs some of the steps has started. */
  | { type: 'child'; child: Execution; summary(): Promise<string> }
  /** Such a child has closed. */
  | { type: 'closing'; child: Execution };

export interface ReadOptions {
  /** What to decode. `effects` are outcomes and pages of logs. */
  read: ('effects' | 'records' | 'closings')[];
  /** Hears of a child whose history has expired, by its summary. */
  onGap?(summary: string): void;
}

/** A position in one workflow's history. It reads each event once, also while the history grows. */
export class HistoryReader {
  /** The id of the last event that was read. */
  position = 0;
  /** The server has no more to give. */
  finished = false;
  private token?: Uint8Array | null;
  /** By event id: the `step` activities that have not completed, and the summaries of children that have not started. */
  private readonly steps = new Set<number>();
  private readonly summaries = new Map<number, Payload | null | undefined>();

  constructor(
    private readonly execution: Execution,
    private readonly read: ReadOptions['read'],
  ) {}

  /**
   * Fetches the next page and does not move, so it is safe to repeat. With `wait`, the end of an open workflow's history
   * is not the end: the call after it waits for new events.
   */
  fetch(client: Client, wait = false): Promise<Page> {
    return client.workflowService.getWorkflowExecutionHistory({
      namespace: client.options.namespace,
      execution: this.execution,
      nextPageToken: this.token,
      waitNewEvent: wait,
    });
  }

  /** Moves past a page, and gives its entries. */
  async *advance(client: Client, { history, nextPageToken }: Page): AsyncGenerator<HistoryEntry> {
    this.token = nextPageToken;
    this.finished = !nextPageToken?.length;
    for (const event of history?.events ?? []) {
      this.position = Number(event.eventId);
      yield* this.childEntries(client, event);
      yield* await this.activityEntries(client, event);
    }
  }

  private async activityEntries(client: Client, event: Event): Promise<HistoryEntry[]> {
    const local = localActivityOf(event);
    if (local?.type === 'record' && this.read.includes('records')) {
      return [{ type: 'records', records: (await readPayload<StepRecord[]>(client, local.result)) ?? [] }];
    }
    if (!this.read.includes('effects')) return [];
    if (local?.type === 'steps') {
      return ((await readPayload<LocalReport>(client, local.result))?.outcomes ?? []).map(effectEntry);
    }
    if (event.activityTaskScheduledEventAttributes?.activityType?.name === 'step') this.steps.add(this.position);
    const completed = event.activityTaskCompletedEventAttributes;
    if (!completed || !this.steps.delete(Number(completed.scheduledEventId))) return [];
    const result = await readPayload<Outcome | LogPage>(client, completed.result?.payloads?.[0]);
    return result ? [effectEntry(result)] : [];
  }

  private childEntries(client: Client, event: Event): HistoryEntry[] {
    if (event.startChildWorkflowExecutionInitiatedEventAttributes) {
      this.summaries.set(this.position, event.userMetadata?.summary);
    }
    const closed =
      event.childWorkflowExecutionCompletedEventAttributes ??
      event.childWorkflowExecutionFailedEventAttributes ??
      event.childWorkflowExecutionCanceledEventAttributes;
    const started = event.childWorkflowExecutionStartedEventAttributes;
    const child = (started ?? closed)?.workflowExecution as Required<Execution> | undefined;
    if (!child || !isChildOf(this.execution.workflowId, child.workflowId)) return [];
    if (!started) return this.read.includes('closings') ? [{ type: 'closing', child }] : [];
    const payload = this.summaries.get(Number(started.initiatedEventId));
    const summary = async () => (await readPayload<string>(client, payload)) ?? child.workflowId;
    return [{ type: 'child', child, summary }];
  }
}

function effectEntry(result: Outcome | LogPage): HistoryEntry {
  return 'next' in result ? { type: 'log', page: result } : { type: 'outcome', outcome: upgradeOutcome(result) };
}

/** The entries of one workflow's history, in order. */
export async function* readWorkflow(
  client: Client,
  execution: Execution,
  { read }: ReadOptions,
): AsyncGenerator<HistoryEntry> {
  const reader = new HistoryReader(execution, read);
  while (!reader.finished) yield* reader.advance(client, await reader.fetch(client));
}

/** The entries of a workflow and of all below it. Those of a child stand where the child started. */
export async function* readTree(
  client: Client,
  execution: Execution,
  options: ReadOptions,
): AsyncGenerator<HistoryEntry> {
  for await (const entry of readWorkflow(client, execution, options)) {
    yield entry;
    if (entry.type !== 'child') continue;
    try {
      yield* readTree(client, entry.child, options);
    } catch (error) {
      if (grpcCodeOf(error) !== GRPC.notFound) throw error;
      options.onGap?.(await entry.summary());
    }
  }
}

/** Every recorded effect of a run. Effects that follow one another come in their order. */
export async function* readOutcomes(
  client: Client,
  workflowId: string,
  { runId, onGap }: Pick<Execution, 'runId'> & Pick<ReadOptions, 'onGap'> = {},
): AsyncIterable<Outcome> {
  for await (const entry of readTree(client, { workflowId, runId }, { read: ['effects'], onGap })) {
    if (entry.type === 'outcome') yield entry.outcome;
  }
}
