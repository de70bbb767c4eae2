/** Reads what a run did from the histories of its workflows. It needs no worker. */
import type { Client } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import type { LocalReport } from '../protocol/activities.ts';
import type { Outcome } from '../protocol/effects.ts';
import { isPartOf } from '../protocol/messages.ts';
import { GRPC, grpcCodeOf } from './grpc.ts';
import { readPayload } from './payloads.ts';

type Event = temporal.api.history.v1.IHistoryEvent;

interface ReadOptions {
  /** One execution of the workflow, if not the latest. */
  runId?: string;
  /** Hears of a child whose history has expired, by its summary. */
  onGap?(summary: string): void;
}

/** Every recorded effect of a run and its children. Effects that follow one another come in their order. */
export async function* readOutcomes(
  client: Client,
  id: string,
  { runId, onGap }: ReadOptions = {},
): AsyncIterable<Outcome> {
  const { events } = await client.workflow.getHandle(id, runId).fetchHistory();
  const eventAt = (eventId: unknown): Event | undefined => events?.[Number(eventId) - 1];
  const decode = <T>(payload?: Payload | null) => readPayload<T>(client, payload);

  for (const event of events ?? []) {
    const marker = event.markerRecordedEventAttributes?.details?.result;
    if (marker) yield* (await decode<LocalReport>(marker.payloads?.[0]))?.outcomes ?? [];

    const completed = event.activityTaskCompletedEventAttributes;
    if (
      completed &&
      eventAt(completed.scheduledEventId)?.activityTaskScheduledEventAttributes?.activityType?.name === 'step'
    ) {
      const outcome = await decode<Outcome>(completed.result?.payloads?.[0]);
      if (outcome !== undefined) yield outcome;
    }

    const child = event.childWorkflowExecutionStartedEventAttributes;
    if (!child || !isPartOf(id, child.workflowExecution?.workflowId ?? '')) continue;
    const { workflowId, runId: childRunId } = child.workflowExecution ?? {};
    try {
      yield* readOutcomes(client, workflowId as string, { runId: childRunId as string, onGap });
    } catch (error) {
      if (grpcCodeOf(error) !== GRPC.notFound) throw error;
      const { summary } = eventAt(child.initiatedEventId)?.userMetadata ?? {};
      onGap?.((await decode<string>(summary)) ?? (workflowId as string));
    }
  }
}
