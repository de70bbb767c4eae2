import type { Activities } from '../protocol/activities.ts';
import { unpack } from '../protocol/pack.ts';
import { ignoreErrno } from '../system/files.ts';
import { admitAnywhere, admitQuickly, openJournal } from './admission/admit.ts';
import { Batches } from './effects/batch.ts';
import type { InFlightEffects } from './effects/in-flight.ts';
import { finishOrphanedCommands } from './effects/outcome.ts';
import { execution, heartbeating, requireSigned } from './invocation.ts';
import { Journal, nameOf, scratchFolder } from './journal/journal.ts';
import { noteChanges } from './reuse/files.ts';
import { scratchIdOf } from './scratch.ts';
import type { Workspace } from './workspace.ts';

export function createActivities(workspace: Workspace, effects: InFlightEffects): Activities {
  const batches = new Batches(workspace, effects);
  return {
    admitQuickly: async (request, { first, startedAt }) =>
      admitQuickly(workspace, request, { ...execution(), startedAt }, first),

    admit: async (request) => heartbeating(admitAnywhere(workspace, request, execution())),

    steps: async (...batch) => batches.run(unpack(requireSigned(batch))),

    step: async (...call) => effects.step(unpack(requireSigned(call))),

    async record(records, closing) {
      const { root, stateDir } = workspace.project;
      if (closing?.journal) noteChanges(root, scratchFolder(stateDir, scratchIdOf(closing)));
      return records;
    },

    async kill(...args) {
      const [{ run, keys }] = requireSigned(args);
      const journal = Journal.of(workspace.project.stateDir, run.journal);
      for (const key of keys) ignoreErrno(['ENOENT'], () => journal.kill(nameOf(key)));
    },

    async strays(...args) {
      const [request] = requireSigned(args);
      await heartbeating(finishOrphanedCommands(workspace, request));
    },

    async checkpoint(...args) {
      const [{ join }] = requireSigned(args);
      if (join !== undefined) await openJournal(workspace, join);
      return workspace.id;
    },
  };
}
