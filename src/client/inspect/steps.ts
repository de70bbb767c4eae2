/** Reads the steps of a run: from its histories, and from a worker for what is not saved yet. */
import type { Client } from '@temporalio/client';
import { isInLoop, isWithin, withinAny } from '../../common/step-paths.ts';
import { GRPC, grpcCodeOf } from '../connection/errors.ts';
import { readAdmitted } from './admission.ts';
import { definitionFinder } from './definitions.ts';
import { type Execution, readWorkflow } from './history.ts';
import { queryRecords } from './progress.ts';
import { describeRun } from './runs.ts';
import { type RunStep, StepReducer } from './step-reducer.ts';

export interface StepSelection {
  /** Only the steps outside loops, as their records have them. */
  outline?: boolean;
  /** Only what their records have, without what commands wrote and agents said. */
  brief?: boolean;
  /** Only the steps with these paths. */
  paths?: string[];
  /** Also the steps inside those of `paths`. */
  nested?: boolean;
}

/** The items of a loop that a child workflow was given. */
interface ItemRange {
  loop: string;
  first: number;
  last: number;
}

type What = ('effects' | 'records')[];

interface Child {
  execution: Execution;
  range?: ItemRange;
}

/** For a closed run a worker has to replay the history, and reading must not wait long for that. */
const CLOSED_QUERY_MS = 2_000;
/** With more paths than this, to find the children that hold them costs more than it saves. */
export const MAX_PATHS_LOCATED = 100;

export async function readSteps(client: Client, id: string, selection: StepSelection = {}): Promise<RunStep[]> {
  const { closeTime, runId, status } = await describeRun(client, id);
  const reducer = new StepReducer(!closeTime);
  const wants = filterOf(selection);
  const query = async (timeoutMs?: number) => {
    const records = await queryRecords(client, id, { timeoutMs, unsaved: selection.outline ? undefined : true });
    for (const record of records ?? []) if (wants(record.step)) reducer.addRecord(record);
    return records !== undefined;
  };
  let hasRecords = false;
  const read = async (execution: Execution, what: What) => {
    const children: Child[] = [];
    for await (const entry of readWorkflow(client, execution, { read: what })) {
      if (entry.type === 'child') children.push({ execution: entry.child, range: rangeIn(await entry.summary()) });
      if (entry.type === 'outcome' && wants(entry.outcome.step)) reducer.addOutcome(entry.outcome);
      if (entry.type !== 'records') continue;
      hasRecords = true;
      for (const record of entry.records) if (wants(record.step)) reducer.addRecord(record);
    }
    return children;
  };
  const readAll = async (execution: Execution, what: What = ['records', 'effects']): Promise<void> => {
    for (const child of neededChildren(await read(execution, what), selection)) {
      await readAll(child.execution, what).catch((error) => {
        // The history of a child can expire before that of its run.
        if (grpcCodeOf(error) !== GRPC.notFound) throw error;
      });
    }
  };

  // The query comes first, so that a record which is saved in the meantime is in the history.
  const isAnswered = !closeTime && (await query());
  const root = { workflowId: id, runId };
  await (selection.outline ? read(root, ['records']) : readAll(root, selection.brief ? ['records'] : undefined));
  const savedAll = closeTime && hasRecords && status.name !== 'TERMINATED' && status.name !== 'TIMED_OUT';
  const hasOutline = savedAll || (closeTime ? await query(CLOSED_QUERY_MS) : isAnswered);
  if (selection.outline ? !hasOutline : selection.brief && !isAnswered && !savedAll) await readAll(root);

  const find = reducer.needsPlan ? definitionFinder((await readAdmitted(client, id)).plan) : undefined;
  return reducer.result(closeTime?.getTime() ?? Date.now(), find);
}

function filterOf({ outline, paths, nested }: StepSelection): (path: string) => boolean {
  if (outline) return (path) => !isInLoop(path);
  if (paths === undefined) return () => true;
  const exact = new Set(paths);
  return nested ? withinAny(paths) : (path) => exact.has(path);
}

/** A child's summary names its items. One that does not is always read, so a new wording only costs time. */
function rangeIn(summary: string): ItemRange | undefined {
  const [, loop, first, last, from] =
    /: ((?:steps|finally)\[\S+) (?:items (\d+) to (\d+)|from (?:item|round) (\d+))$/.exec(summary) ?? [];
  return loop === undefined ? undefined : { loop, first: Number(first ?? from), last: Number(last ?? Infinity) };
}

/** Whether the child with this summary may run the step at `path`, or a step inside it. */
export function mayHold(summary: string, path: string): boolean {
  const range = rangeIn(summary);
  return range === undefined || holds(range, path, true);
}

function holds({ loop, first, last }: ItemRange, path: string, nested: boolean): boolean {
  if (isWithin(loop, path)) return nested;
  if (!isWithin(path, loop)) return false;
  const inside = path.slice(loop.length + 1);
  const item = Number(/^do\[(\d+)\]/.exec(inside)?.[1]);
  return inside.startsWith('branches.') || (item >= first && item <= last);
}

/** Leaves out the children that cannot hold a step of the selection. */
function neededChildren(children: Child[], { outline, paths, nested }: StepSelection): Child[] {
  if (outline) return children.filter(({ range }) => range === undefined);
  if (paths === undefined || paths.length > MAX_PATHS_LOCATED) return children;
  return children.filter(({ range }, at) => {
    if (range === undefined) return true;
    // A child that goes on from some item ends where the next such child begins.
    const next = children[at + 1]?.range;
    const isFollowed = range.last === Infinity && next?.loop === range.loop && next.first > range.first;
    const last = isFollowed ? next.first - 1 : range.last;
    return paths.some((path) => holds({ ...range, last }, path, nested === true));
  });
}
