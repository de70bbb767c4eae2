/**
 * A crash can keep out of the history that a command has begun. A run that goes on asks for it again, and so adopts it.
 * A run that is stopped first never does, and has to look for such strays.
 */
import type { Outcome, RunContext } from '../../protocol/effects.ts';
import { seeCommandThrough } from '../journal/command.ts';
import { Journal } from '../journal/journal.ts';
import { mask, secretValues } from '../secrets.ts';
import type { Workspace } from '../workspace.ts';
import { conclude, record } from './conclude.ts';

/** Waits for the run's commands that have no outcome, or with `now` ends them, and journals what came of each. */
export async function finishOrphanedCommands(workspace: Workspace, run: RunContext, now: boolean): Promise<void> {
  const { project, liveness, pool } = workspace;
  const journal = Journal.of(project.stateDir, run.journal);
  const secrets = secretValues(await workspace.settings(), run.secrets);

  const settle = async ([name, round]: [string, number]) => {
    const entry = journal.entry(name, round);
    if (entry === undefined || !journal.has(`${name}.${round}.go`)) return;
    if (now) journal.put(`${name}.kill`, '');
    const ending = await seeCommandThrough({ run, journal, liveness, pool, name, round, entry }, { secrets });
    if ('unknown' in ending) return;
    const { key, step, type, print, lineage } = entry;
    const blank: Outcome = { key, step, type, print, lineage, id: name, input: '', ms: Date.now() - entry.at };
    record(journal, name, { ...blank, ...mask(conclude(ending, undefined, run, blank), secrets) }, ending);
  };
  await Promise.all([...journal.effects()].filter(([name]) => !journal.has(`${name}.done`)).map(settle));
}
