import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { Activities } from '../protocol/activities.ts';
import { isForeign } from '../protocol/foreign.ts';
import { unpack } from '../protocol/pack.ts';
import type { Flights } from './flights.ts';
import { unless } from './journal/files.ts';
import { Journal, nameOf } from './journal/journal.ts';
import { admitAnywhere, admitQuickly, type Execution, openJournal } from './pin.ts';
import { settleStrays } from './strays.ts';
import type { Workspace } from './workspace.ts';

const HEARTBEAT_MS = 500;

export function createActivities(workspace: Workspace, flights: Flights): Activities {
  return {
    admitQuickly: async (order, { first }) => admitQuickly(workspace, order, execution(), first),

    admit: async (order) => heartbeating(admitAnywhere(workspace, order, execution())),

    steps: async (...batch) => flights.batch(unpack(owners(batch))),

    step: async (...call) => heartbeating(flights.one(unpack(owners(call)))),

    async kill(...request) {
      const [{ run, keys }] = owners(request);
      const journal = Journal.of(workspace.project.stateDir, run.journal);
      for (const key of keys) unless(['ENOENT'], () => journal.put(`${nameOf(key)}.kill`, ''));
    },

    async strays(...request) {
      const [{ run, now }] = owners(request);
      await heartbeating(settleStrays(workspace, run, now));
    },

    async checkpoint(...request) {
      const [{ join }] = owners(request);
      if (join !== undefined) await openJournal(workspace, join);
      return workspace.id;
    },
  };
}

/** Gives up waiting, and nothing else, once Temporal has given up on this attempt or the worker is leaving. */
export async function heartbeating<T>(work: Promise<T>): Promise<T> {
  const context = Context.current();
  const timer = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
  return Promise.race([work, context.cancelled]).finally(() => clearInterval(timer));
}

/** On the embedded server any local process can schedule an activity. */
export function owners<T extends unknown[]>(args: T): T {
  if (args.some(isForeign)) {
    throw ApplicationFailure.nonRetryable("The activity's input was not written by the project's owner.", 'denied');
  }
  return args;
}

function execution(): Execution {
  const { workflowId, runId } = Context.current().info.workflowExecution as { workflowId: string; runId: string };
  return { id: workflowId, journal: runId };
}
