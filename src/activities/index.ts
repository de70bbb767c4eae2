import type { Activities } from '../protocol/activities.ts';
import { unpack } from '../protocol/pack.ts';
import { ignoreErrno } from '../system/files.ts';
import { admitAnywhere, admitQuickly, openJournal } from './admission/home-workspace.ts';
import type { InFlightEffects } from './effects/in-flight.ts';
import { finishOrphanedCommands } from './effects/outcome.ts';
import { execution, heartbeating, owners } from './invocation.ts';
import { Journal, nameOf } from './journal/journal.ts';
import type { Workspace } from './workspace.ts';

export function createActivities(workspace: Workspace, effects: InFlightEffects): Activities {
  return {
    admitQuickly: async (order, { first }) => admitQuickly(workspace, order, execution(), first),

    admit: async (order) => heartbeating(admitAnywhere(workspace, order, execution())),

    steps: async (...batch) => effects.batch(unpack(owners(batch))),

    step: async (...call) => effects.step(unpack(owners(call))),

    record: async (records) => records,

    async kill(...request) {
      const [{ run, keys }] = owners(request);
      const journal = Journal.of(workspace.project.stateDir, run.journal);
      for (const key of keys) ignoreErrno(['ENOENT'], () => journal.put(`${nameOf(key)}.kill`, ''));
    },

    async strays(...request) {
      const [{ run, now }] = owners(request);
      await heartbeating(finishOrphanedCommands(workspace, run, now));
    },

    async checkpoint(...request) {
      const [{ join }] = owners(request);
      if (join !== undefined) await openJournal(workspace, join);
      return workspace.id;
    },
  };
}
