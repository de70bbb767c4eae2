import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import { ApplicationFailure, isGrpcDeadlineError } from '@temporalio/client';
import { heartbeating, owners } from '../activities/invocation.ts';
import type { Workspace } from '../activities/workspace.ts';
import { GRPC, grpcCodeOf } from '../client/connection/errors.ts';
import { type JsonMap, own, setOwn } from '../common/json.ts';
import { fromText } from '../dsl/inputs.ts';
import type { TriggerEntry } from '../project/config/triggers.ts';
import { registryOf } from '../project/pipelines/registry.ts';
import type { QanatEvent, TriggerActivities } from '../protocol/triggers.ts';
import { type Door, fire, joinQueue, latestSettings } from './fire.ts';
import { latestSlot, slotName } from './schedules.ts';

const CLOSE_EVENT_ONLY = 2;

/** They go by qanat.yaml as it is now, so a trigger that was removed or disabled starts nothing more. */
export function triggerActivities(workspace: Workspace, door: Door, leaving: AbortSignal): TriggerActivities {
  const enabled = async () => (await latestSettings(workspace)).config.triggers.filter((trigger) => trigger.enabled);
  const execution = () => Context.current().info.workflowExecution as { workflowId: string; runId: string };
  setMaxListeners(0, leaving);

  function payloadOf({ input, input_text }: QanatEvent, { pipeline }: TriggerEntry): JsonMap {
    const payload = { ...input };
    for (const [name, text] of Object.entries(input_text ?? {})) {
      const field = own(registryOf(workspace.project).find(pipeline)[0]?.pipeline?.inputs ?? {}, name);
      setOwn(payload, name, field ? fromText(text, field) : text);
    }
    return payload;
  }

  async function fireEvent(event: QanatEvent) {
    const { workflowId, runId } = execution();
    const triggers = (await enabled()).filter((trigger) => trigger.event === event.type);
    const isQueued = triggers.some((trigger) => trigger.max_parallel_runs);
    const at = isQueued ? (await door.client.workflow.getHandle(workflowId, runId).describe()).startTime.getTime() : 0;
    const facts = { event: event.type, ...(event.depth && { depth: event.depth }) };
    return fire(door, triggers, { id: workflowId, at, facts, payloadFor: (trigger) => payloadOf(event, trigger) });
  }

  async function untilClosed(workflowId: string): Promise<void> {
    const { cancellationSignal } = Context.current();
    const { workflowService, options } = door.client;
    const request = { namespace: options.namespace, execution: { workflowId }, waitNewEvent: true };
    while (!leaving.aborted && !cancellationSignal.aborted) {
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
    throw handedOver();
  }

  return {
    fireEvent: async (...event) => heartbeating(fireEvent(...owners(event))),

    latestSlot: async (...due) => heartbeating(latestSlot(door.client, execution().workflowId, ...owners(due))),

    async fireSlot(...given) {
      const [slot, due] = owners(given);
      const trigger = (await enabled()).find(({ key }) => key === slot.trigger);
      const id = trigger ? slotName(trigger, due) : due;
      const occasion = { id, at: Date.parse(due), facts: { scheduled_at: due }, payloadFor: () => ({}) };
      const fired = await heartbeating(fire(door, trigger ? [trigger] : [], occasion));
      return { ...fired, exclusive: trigger?.overlap !== 'allow' };
    },

    joinQueue: async (...ticket) => heartbeating(joinQueue(door, ...owners(ticket))),

    async untilClosed(...run) {
      const [{ id }] = owners(run);
      // A worker that drains must not wait for a run that may take days.
      let leave = () => {};
      const left = new Promise<never>((_, reject) => {
        leave = () => reject(handedOver());
      });
      leaving.addEventListener('abort', leave);
      await heartbeating(Promise.race([untilClosed(id), left])).finally(() =>
        leaving.removeEventListener('abort', leave),
      );
    },
  };
}

const handedOver = () => ApplicationFailure.create({ message: 'Another worker goes on waiting.', category: 'BENIGN' });
