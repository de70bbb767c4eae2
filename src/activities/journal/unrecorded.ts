/**
 * A run that is terminated, or that fails or is cancelled just after a crash, may have done things that are not in
 * its history. The journal keeps them, so that a retry does not do them again.
 */

import { join } from 'node:path';
import { inDoubt } from '../../common/in-doubt.ts';
import type { Outcome, RunContext } from '../../protocol/effects.ts';
import type { Liveness } from '../process/liveness.ts';
import { withdrawCommand } from './attempt.ts';
import { Journal, nameOf, subjectOf, unrecordedFolder } from './journal.ts';

/** The effects whose keys are not `recorded`. One that was begun and has no outcome is in doubt. */
export function unrecorded(
  stateDir: string,
  liveness: Liveness,
  run: Pick<RunContext, 'id' | 'journal'>,
  recorded: Set<string>,
): Outcome[] {
  const known = new Set([...recorded].map(nameOf));
  const found = new Map<string, Outcome & { at: number }>();
  // In this order, because the sweeper may move the journal from the first place to the second meanwhile.
  for (const journal of [
    Journal.of(stateDir, run.journal),
    new Journal(join(unrecordedFolder(stateDir), run.journal)),
  ]) {
    for (const [name, round] of journal.effects()) {
      if (known.has(name)) continue;
      const [entry, outcome] = [journal.entry(name, round), journal.outcome(name)];
      if (outcome !== undefined) found.set(name, { ...outcome, at: entry?.at ?? 0 });
      if (outcome !== undefined || entry?.repeat !== 'never') continue;
      if (journal.isWithdrawn(name, round) || withdrawCommand({ journal, liveness, name, round, entry })) continue;
      const { fault } = inDoubt('its run closed before it ended', run, entry.step);
      found.set(name, { id: name, input: '', ms: 0, ...subjectOf(entry), at: entry.at, fault });
    }
  }
  return [...found.values()].sort((a, b) => a.at - b.at);
}
