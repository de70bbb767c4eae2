/** Reads what a run did from the histories of its workflows. It needs no worker. */
import type { Client } from '@temporalio/client';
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
  | { type: 'child'; child: Execution; summary(): Promise<string> };

export interface ReadOptions {
  /** What to decode. `effects` are outcomes and pages of logs. */
  read: ('effects' | 'records')[];
  /** Hears of a child whose history has expired, by its summary. */
  onGap?(summary: string): void;
}

/** The entries of one workflow's history, in order. */
export async function* readWorkflow(
  client: Client,
  { workflowId, runId }: Execution,
  { read }: ReadOptions,
): AsyncGenerator<HistoryEntry> {
  const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  const eventAt = (eventId: unknown): Event | undefined => events?.[Number(eventId) - 1];

  for (const event of events ?? []) {
    const local = localActivityOf(event);
    if (local?.type === 'record' && read.includes('records')) {
      yield { type: 'records', records: (await readPayload<StepRecord[]>(client, local.result)) ?? [] };
    }
    if (local?.type === 'steps' && read.includes('effects')) {
      const report = await readPayload<LocalReport>(client, local.result);
      for (const outcome of report?.outcomes ?? []) yield { type: 'outcome', outcome: upgradeOutcome(outcome) };
    }

    const completed = event.activityTaskCompletedEventAttributes;
    const scheduled = completed && eventAt(completed.scheduledEventId)?.activityTaskScheduledEventAttributes;
    if (scheduled?.activityType?.name === 'step' && read.includes('effects')) {
      const result = await readPayload<Outcome | LogPage>(client, completed?.result?.payloads?.[0]);
      if (result)
        yield 'next' in result ? { type: 'log', page: result } : { type: 'outcome', outcome: upgradeOutcome(result) };
    }

    const started = event.childWorkflowExecutionStartedEventAttributes;
    const child = started?.workflowExecution as Required<Execution> | undefined;
    if (child && isChildOf(workflowId, child.workflowId)) {
      const payload = eventAt(started?.initiatedEventId)?.userMetadata?.summary;
      yield {
        type: 'child',
        child,
        summary: async () => (await readPayload<string>(client, payload)) ?? child.workflowId,
      };
    }
  }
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
