/** Finds, for an effect of a retry, the outcome of an earlier run that it can reuse. */
import { type Fault, isRecoverable, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { Outcome, RunContext } from '../../protocol/effects.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { Journal, nameOf } from '../journal/journal.ts';
import { inDoubt } from '../journal/once.ts';
import type { Workspace } from '../workspace.ts';
import { groupOf, openTable, type Row, readRow, type Table } from './table.ts';

const MAX_TABLES = 8;

/** By journal folder. A group is reversed, so that its next row comes off its end. */
const tables = new Map<string, Promise<{ table: Table; groups: Map<string, Row[]> }>>();

/** Refuses a retry that would have to guess, unless its request says what to do. */
export async function checkRetry(
  workspace: Workspace,
  run: RunContext,
  { reuse, stubs = [] }: RunRequest,
): Promise<void> {
  const { rows, latest, gaps } = await openTable(workspace, run);
  if (reuse === undefined || reuse.from !== undefined || stubs.length > 0) return;
  const doubt = rows.find((row) => row.inDoubt && row.generation === latest);
  if (doubt !== undefined) {
    const { message } = inDoubt(`${doubt.step} was interrupted in the run ${reuse.run}`, { id: reuse.run }, doubt.step);
    throw new QanatError('in_doubt', message, { step: doubt.step });
  }
  if (gaps.length === 0) return;
  const advice = "Use --from STEP to say where to start again, or --set STEP=JSON to give a step's result.";
  throw new QanatError('in_doubt', `The history of ${gaps[0]} has expired, so it is not known what it did. ${advice}`);
}

/** Equal effects are taken in the order in which they ran, each once. `checkResult` uses the step as it is now. */
export async function takeEarlier(
  workspace: Workspace,
  run: RunContext,
  base: Outcome,
  since: number,
  checkResult: (result: Json) => Fault | undefined,
): Promise<Outcome | undefined> {
  const journal = Journal.of(workspace.project.stateDir, run.journal);
  const { table, groups } = await load(workspace, run, journal.dir);
  const group = groups.get(groupOf(base)) ?? [];
  for (let row = group.at(-1); row !== undefined && row.generation >= since; row = group.at(-1)) {
    group.pop();
    if (!journal.claim(row.id, nameOf(base.key))) continue;
    const { id, result, files, ms, ...old } = readRow(journal, table, row);
    const fault = row.inDoubt
      ? inDoubt('it was interrupted in an earlier run', run, base.step).fault
      : result === undefined
        ? old.fault
        : checkResult(result);
    const isReusable = fault === undefined || row.inDoubt || (row.passed && isRecoverable(fault.kind));
    const reused = Math.min(old.reused ?? row.generation, row.generation);
    return isReusable ? { ...base, id, result, files, ms, at: Date.now(), fault, reused } : undefined;
  }
  return undefined;
}

function load(workspace: Workspace, run: RunContext, dir: string) {
  let loading = tables.get(dir);
  if (loading === undefined) {
    loading = openTable(workspace, run).then((table) => {
      const groups = new Map<string, Row[]>();
      for (const row of table.rows.toReversed()) if (!groups.get(row.group)?.push(row)) groups.set(row.group, [row]);
      return { table, groups };
    });
    loading.catch(() => tables.delete(dir));
    tables.set(dir, loading);
    if (tables.size > MAX_TABLES) tables.delete(tables.keys().next().value as string);
  }
  return loading;
}
