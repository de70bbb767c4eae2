import { unless } from '../project/system-error.ts';
import type { Activities } from '../protocol/activities.ts';
import { unpack } from '../protocol/pack.ts';
import type { Flights } from './flights.ts';
import { execution, heartbeating, owners } from './invocation.ts';
import { Journal, nameOf } from './journal/journal.ts';
import { admitAnywhere, admitQuickly, openJournal } from './pin.ts';
import { settleStrays } from './strays.ts';
import type { Workspace } from './workspace.ts';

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
