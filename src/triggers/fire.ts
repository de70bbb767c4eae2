/** Starts the runs of triggers. A run's id is made from the id of the occurrence, so a repeat starts no second run. */

import type { Workspace } from '../activities/workspace.ts';
import type { OpenConnection } from '../client/connection/reconnecting-client.ts';
import { signalLocks } from '../client/coordination.ts';
import { sendEvent } from '../client/emit.ts';
import { digest, launch, newRunId } from '../client/start.ts';
import { QanatError } from '../common/errors.ts';
import type { Json, JsonMap } from '../common/json.ts';
import { readKey } from '../common/keys.ts';
import { LIMITS } from '../common/limits.ts';
import { checkSize } from '../common/size.ts';
import { compile } from '../dsl/expression/compile.ts';
import { isTruthy } from '../dsl/expression/values.ts';
import type { Argument } from '../dsl/plan.ts';
import type { TriggerEntry } from '../project/config/triggers.ts';
import { CONFIG_FILE } from '../project/file-names.ts';
import type { Settings } from '../project/settings.ts';
import { lockName, RESERVE_SIGNAL, type Reservation } from '../protocol/coordination.ts';
import { INBOX_WORKFLOW_TYPE, inboxId } from '../protocol/messages.ts';
import { type RunRequest, type Trigger, WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/request.ts';
import type { ClosedRun } from '../protocol/result.ts';
import { DELIVER_FAILURE, type Fired, JOIN_SIGNAL, QUEUE_WORKFLOW_TYPE, type Ticket } from '../protocol/triggers.ts';

export type TriggerClient = Pick<OpenConnection, 'client' | 'endpoint'>;

/** What fires a trigger: a due time of a schedule, a webhook delivery, a file or an event. */
interface Occurrence {
  id: string;
  /** When it was accepted, in Unix milliseconds. */
  at: number;
  /** What `run.trigger` holds beside the kind and the name. */
  facts: Omit<Trigger, 'kind' | 'name'>;
  /** The workspace that has the file. */
  workspace?: string;
  payloadFor(trigger: TriggerEntry): JsonMap;
}

/** Throws only when Temporal or the storage fails. */
export async function fire(temporal: TriggerClient, triggers: TriggerEntry[], occurrence: Occurrence): Promise<Fired> {
  const { taskQueue } = temporal.endpoint;
  const fired: Fired = { run_ids: [], duplicate: false, failures: [] };
  let started = 0;
  for (const trigger of triggers) {
    const { key, name, pipeline, max_parallel_runs: limit } = trigger;
    const run = newRunId({ pipeline }, digest(taskQueue, key, occurrence.id));
    const queue = `queue/${digest(taskQueue, key)}`;
    const ticket = limit ? { run, queue, limit, at: occurrence.at, trigger: name } : undefined;
    try {
      const request = requestFor(trigger, occurrence);
      if (!request) continue;
      if (trigger.emit !== undefined) {
        fired.event_ids = [...(fired.event_ids ?? []), await emitFor(temporal, trigger, occurrence, request.input)];
        continue;
      }
      if (await launch(temporal, run, { ...request, ticket })) {
        started++;
        if (ticket) await reservePlace(temporal, ticket);
      }
      fired.run_ids.push(run);
    } catch (error) {
      if (!(error instanceof QanatError) || error.kind === 'setup') throw error;
      const message = `${CONFIG_FILE}:${trigger.at.line}: Trigger '${name}' ${trigger.emit ? 'emitted no event' : 'started no run'}. ${error.message}`;
      fired.failures.push({ run_id: run, error: { kind: error.kind, message } });
    }
  }
  return { ...fired, duplicate: fired.run_ids.length > 0 && started === 0 };
}

/** Gives the id of the event. A delivery that is sent again is the same event. */
async function emitFor(
  temporal: TriggerClient,
  entry: TriggerEntry,
  occurrence: Occurrence,
  input?: JsonMap,
): Promise<string> {
  const read = entry.eventKey && readKey(resolve(entry.eventKey, envOf(entry, occurrence)));
  if (read && 'problem' in read) throw new QanatError('expression', `\`key\` ${read.problem}`);
  const id = digest(entry.key, occurrence.id);
  return (await sendEvent(temporal, { type: entry.emit as string, input }, { id, key: read?.key }, read?.key ?? id)).id;
}

/** Runs that are launched close together may ask for their turns in any order. */
async function reservePlace(temporal: TriggerClient, { run, queue, limit, at }: Ticket): Promise<void> {
  await signalLocks(temporal, RESERVE_SIGNAL, {
    id: run,
    name: lockName('trigger', queue),
    limit,
    at,
  } satisfies Reservation);
}

/** For the runs of format 1. */
export async function joinQueue({ client, endpoint }: TriggerClient, ticket: Ticket): Promise<void> {
  await client.workflow.signalWithStart(QUEUE_WORKFLOW_TYPE, {
    workflowId: ticket.queue,
    taskQueue: endpoint.taskQueue,
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    signal: JOIN_SIGNAL,
    signalArgs: [ticket],
  });
}

/** Puts the error of each trigger that started no run into the inbox, for when nobody waits for a reply. */
export async function deliverFailures({ client, endpoint }: TriggerClient, { failures }: Fired): Promise<void> {
  for (const data of failures) {
    const args = [{ status: 'error', data } satisfies ClosedRun];
    const options = { workflowId: inboxId(data.run_id), taskQueue: endpoint.taskQueue, args };
    await client.workflow.start(INBOX_WORKFLOW_TYPE, { ...options, workflowIdConflictPolicy: 'USE_EXISTING' });
  }
}

/** Undefined if the trigger's `if` is false. */
function requestFor(entry: TriggerEntry, occurrence: Occurrence): RunRequest | undefined {
  const { pipeline, as: identity, on_settle = DELIVER_FAILURE } = entry;
  const { facts, workspace } = occurrence;
  const env = envOf(entry, occurrence);
  if (entry.if !== undefined && !isTruthy(resolve({ expr: entry.if }, env))) return undefined;
  if ((facts.depth ?? 0) > LIMITS.chainDepth)
    throw new QanatError(
      'limit',
      `A chain of runs is at its depth limit of ${LIMITS.chainDepth}. If it is a loop, end it with an \`if\` on ctx.pipeline.`,
    );

  const mapped = entry.input?.map(([key, given]) => [key, resolve(given, env)]);
  const input: JsonMap = mapped ? Object.fromEntries(mapped) : env.ctx;
  checkSize(input, LIMITS.valueBytes, 'The input');
  return { pipeline, input, identity, on_settle, trigger: env.run.trigger, workspace };
}

/** What the expressions of a trigger see. */
function envOf(entry: TriggerEntry, { facts, payloadFor }: Occurrence) {
  return { ctx: payloadFor(entry), pipe: null, run: { trigger: { kind: entry.kind, name: entry.name, ...facts } } };
}

function resolve(argument: Argument, env: ReturnType<typeof envOf>): Json {
  return 'value' in argument ? argument.value : compile(argument.expr)({ ...env, meter: { work: 0 } });
}

/** qanat.yaml as it is now, or its last valid version: a mistake in the file must not lose a delivery or an event. */
export function latestSettings(workspace: Pick<Workspace, 'settings'>): Promise<Settings> {
  return workspace.settings('strictly').catch(() => workspace.settings());
}
