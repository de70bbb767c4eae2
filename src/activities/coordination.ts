import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { OpenConnection } from '../client/connection/reconnecting-client.ts';
import { signalLocks, signalMailbox } from '../client/coordination.ts';
import { listWorkflows } from '../client/inspect/runs.ts';
import { isWithin } from '../common/step-paths.ts';
import { ACQUIRE_SIGNAL, type CoordinationActivities, SUBSCRIBE_SIGNAL } from '../protocol/coordination.ts';
import { WORKFLOW_TYPE } from '../protocol/request.ts';
import type { TriggerActivities } from '../protocol/triggers.ts';
import { heartbeating, requireSigned } from './invocation.ts';
import { Journal } from './journal/journal.ts';
import { hasRunningEffects } from './journal/sweep.ts';
import type { Workspace } from './workspace.ts';

/** A worker hears that a workflow was terminated only when it ends that workflow's task, and may begin effects until then. */
const QUIET_MS = 1500;
const POLL_MS = 100;

export function coordinationActivities(
  { project, liveness }: Workspace,
  temporal: Pick<OpenConnection, 'client' | 'endpoint'>,
  { untilClosed }: Pick<TriggerActivities, 'untilClosed'>,
): CoordinationActivities {
  async function awaitEffects(journal: Journal, step: string): Promise<void> {
    const { cancellationSignal: signal } = Context.current();
    let [count, busyAt] = [0, Date.now()];
    while (Date.now() - busyAt < QUIET_MS && journal.has('.')) {
      const effects = [...journal.effects()].filter(
        ([name, round]) => step === '' || isWithin(journal.entry(name, round)?.step ?? '', step),
      );
      if (effects.length !== count || hasRunningEffects(journal, liveness, effects)) busyAt = Date.now();
      count = effects.length;
      await sleep(POLL_MS, undefined, { signal });
    }
  }

  async function hasOlderRun(time: number): Promise<boolean> {
    const started = `StartTime <= '${new Date(time).toISOString()}'`;
    for await (const _ of listWorkflows(temporal, WORKFLOW_TYPE, ['Running'], 1, started)) return true;
    return false;
  }

  return {
    async requestLock(...args) {
      const [request, after] = requireSigned(args);
      if (after !== undefined) await untilClosed({ id: after });
      await heartbeating(signalLocks(temporal, ACQUIRE_SIGNAL, request));
    },

    async awaitEffects(...args) {
      const [{ journal, step }] = requireSigned(args);
      await heartbeating(awaitEffects(Journal.of(project.stateDir, journal), step));
    },

    async subscribe(...args) {
      const [name, subscription] = requireSigned(args);
      return heartbeating(signalMailbox(temporal, name, SUBSCRIBE_SIGNAL, subscription));
    },

    hasOlderRun: async (...time) => heartbeating(hasOlderRun(...requireSigned(time))),
  };
}
