import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import { ApplicationFailure, isGrpcDeadlineError } from '@temporalio/client';
import { heartbeating, requireSigned } from '../activities/invocation.ts';
import type { Workspace } from '../activities/workspace.ts';
import { GRPC, grpcCodeOf } from '../client/connection/errors.ts';
import { type JsonMap, own, setOwn } from '../common/json.ts';
import { fromText } from '../dsl/inputs.ts';
import type { TriggerEntry } from '../project/config/triggers.ts';
import { registryOf } from '../project/pipelines/registry.ts';
import type { QanatEvent, TriggerActivities } from '../protocol/triggers.ts';
import { fire, joinQueue, latestSettings, type TriggerClient } from './fire.ts';
import { isBackfill, isCurrentSlot, isPastSlot, latestSlot, nextToCatchUp, slotName } from './slots.ts';

const CLOSE_EVENT_ONLY = 2;

/** They use qanat.yaml as it is now, so a trigger that was removed or disabled starts nothing more. */
export function triggerActivities(
  workspace: Workspace,
  temporal: TriggerClient,
  shutdown: AbortSignal,
): TriggerActivities {
  const enabled = async () => (await latestSettings(workspace)).config.triggers.filter((trigger) => trigger.enabled);
  const execution = () => Context.current().info.workflowExecution as { workflowId: string; runId: string };
  setMaxListeners(0, shutdown);

  function payloadOf({ input, input_text }: QanatEvent, { pipeline }: TriggerEntry): JsonMap {
    const payload = { ...input };
    for (const [name, text] of Object.entries(input_text ?? {})) {
      const field = own(registryOf(workspace.project).find(pipeline)[0]?.pipeline?.inputs ?? {}, name);
      setOwn(payload, name, field ? fromText(text, field) : text);
    }
    return payload;
  }

  async function startTime(): Promise<Date> {
    const { workflowId, runId } = execution();
    return (await temporal.client.workflow.getHandle(workflowId, runId).describe()).startTime;
  }

  async function slotToFire(first: string): Promise<string> {
    const { client } = temporal;
    if (!workspace.isShared && (await isBackfill(client, execution(), first))) return first;
    return latestSlot(client, execution().workflowId, first);
  }

  /** Any user of a shared server can change, trigger or backfill a schedule. So only what is due anyway fires there. */
  async function mayFire({ timing, catch_up }: TriggerEntry, due: string): Promise<boolean> {
    if (!workspace.isShared || timing === undefined) return !workspace.isShared;
    if (catch_up === 'all') return isPastSlot(temporal.client, execution().workflowId, timing, due);
    return isCurrentSlot(timing, due, await startTime());
  }

  async function fireEvent(event: QanatEvent) {
    const { workflowId } = execution();
    const triggers = (await enabled()).filter((trigger) => trigger.event === event.type);
    const isQueued = triggers.some((trigger) => trigger.max_parallel_runs);
    const at = isQueued ? (await startTime()).getTime() : 0;
    const facts = { event: event.type, ...(event.depth && { depth: event.depth }) };
    return fire(temporal, triggers, { id: workflowId, at, facts, payloadFor: (trigger) => payloadOf(event, trigger) });
  }

  async function untilClosed(workflowId: string): Promise<void> {
    const { cancellationSignal } = Context.current();
    const { workflowService, options } = temporal.client;
    const request = { namespace: options.namespace, execution: { workflowId }, waitNewEvent: true };
    while (!shutdown.aborted && !cancellationSignal.aborted) {
      try {
        const page = await workflowService.getWorkflowExecutionHistory({
          ...request,
          historyEventFilterType: CLOSE_EVENT_ONLY,
        });
        if (page.history?.events?.length) return;
      } catch (error) {
        if (grpcCodeOf(error) === GRPC.notFound) return;
        if (!isGrpcDeadlineError(error)) throw error;
      }
    }
    throw retryElsewhere();
  }

  return {
    fireEvent: async (...event) => heartbeating(fireEvent(...requireSigned(event))),

    latestSlot: async (...first) => heartbeating(slotToFire(...requireSigned(first))),

    async nextToCatchUp(...given) {
      const [slot, first, done] = requireSigned(given);
      const timing = (await enabled()).find(({ key }) => key === slot.trigger)?.timing;
      return timing ? heartbeating(nextToCatchUp(temporal.client, execution().workflowId, timing, first, done)) : first;
    },

    async fireSlot(...given) {
      const [slot, due] = requireSigned(given);
      const trigger = (await enabled()).find(({ key }) => key === slot.trigger);
      const id = trigger ? slotName(trigger, due) : due;
      const occurrence = { id, at: Date.parse(due), facts: { scheduled_at: due }, payloadFor: () => ({}) };
      const fired = await heartbeating(
        fire(temporal, trigger && (await mayFire(trigger, due)) ? [trigger] : [], occurrence),
      );
      return { ...fired, exclusive: trigger?.overlap !== 'allow' };
    },

    joinQueue: async (...ticket) => heartbeating(joinQueue(temporal, ...requireSigned(ticket))),

    async untilClosed(...run) {
      const [{ id }] = requireSigned(run);
      // A worker that drains must not wait for a run that may take days.
      let onShutdown = () => {};
      const stopped = new Promise<never>((_, reject) => {
        onShutdown = () => reject(retryElsewhere());
      });
      shutdown.addEventListener('abort', onShutdown);
      await heartbeating(Promise.race([untilClosed(id), stopped])).finally(() =>
        shutdown.removeEventListener('abort', onShutdown),
      );
    },
  };
}

const retryElsewhere = () =>
  ApplicationFailure.create({ message: 'This worker is stopping. Another will continue to wait.', category: 'BENIGN' });
