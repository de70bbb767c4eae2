/** What earlier runs finished, laid out in a retry's journal: an index, and a file of outcomes to read from it. */

import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, openSync, readSync } from 'node:fs';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { readOutcomes } from '../../client/inspect/history.ts';
import { requestOf } from '../../client/retry.ts';
import { namesStep } from '../../dsl/analysis/step-names.ts';
import { isBookkeeping, keyParts, type Outcome, type RunContext } from '../../protocol/effects.ts';
import { upgradeOutcome } from '../../protocol/format-1.ts';
import { inputHash } from '../effects/performer.ts';
import { Journal } from '../journal/journal.ts';
import { unrecorded } from '../journal/unrecorded.ts';
import type { Workspace } from '../workspace.ts';

export interface Row extends Pick<Outcome, 'id' | 'key' | 'step' | 'label'> {
  /** The hash of its input, and its lineage. */
  group: string;
  /** The last run that had it: 0 is the first run, 1 its retry, and so on. */
  generation: number;
  inDoubt?: true;
  /** It failed, and its run went on from there. */
  passed?: true;
  offset: number;
  length: number;
}

export interface Table {
  file: string;
  /** Later generations first, and each in the order in which it ran. */
  rows: Row[];
  /** The generation of the run that is retried. */
  latest: number;
  /** The runs and child workflows whose history has expired. */
  gaps: string[];
}

const INDEX = 'reuse.index';

export const groupOf = ({ print, lineage = '' }: Pick<Outcome, 'print' | 'lineage'>): string => `${print} ${lineage}`;

/** Every worker of the workspace gets the same table, whichever built it. */
export async function openTable(workspace: Workspace, run: RunContext): Promise<Table> {
  const journal = Journal.of(workspace.project.stateDir, run.journal);
  if (!journal.has(INDEX)) journal.put(INDEX, JSON.stringify(await build(workspace, run, journal)));
  return (journal.read(INDEX) as unknown as Table | undefined) ?? build(workspace, run, journal);
}

export function readRow(journal: Journal, { file }: Table, { offset, length }: Row): Outcome {
  const descriptor = openSync(journal.path(file), 'r');
  const buffer = Buffer.alloc(length);
  readSync(descriptor, buffer, 0, length, offset);
  closeSync(descriptor);
  return JSON.parse(buffer.toString());
}

async function build(
  { client, project, liveness }: Workspace,
  { reuses }: RunContext,
  journal: Journal,
): Promise<Table> {
  const { ancestors, gaps } = await ancestry(client, reuses?.run);
  const table: Table = { file: `reuse.${randomUUID()}`, rows: [], latest: ancestors.length - 1, gaps };
  const seen = new Set<string>();
  const passed = new Set<string>();
  const descriptor = openSync(journal.path(table.file), 'w');
  let offset = 0;

  try {
    for (const [age, { id, runId }] of ancestors.entries()) {
      const rows: Row[] = [];
      const keys = new Set<string>();
      const add = (stored: Outcome) => {
        const outcome = withCurrentHash(stored);
        if (keys.has(outcome.key)) return;
        keys.add(outcome.key);
        if (outcome.fault === undefined) for (const failure of outcome.passes ?? []) passed.add(failure);
        if (outcome.type === 'decision' ? outcome.result === null : outcome.type !== 'model' && isBookkeeping(outcome))
          return;
        const bytes = Buffer.from(JSON.stringify({ ...outcome, log: undefined }));
        appendFileSync(descriptor, bytes);
        const { id, key, step, label, fault } = outcome;
        const inDoubt = fault?.kind === 'in_doubt' || undefined;
        rows.push({
          id,
          key,
          step,
          label,
          group: groupOf(outcome),
          generation: table.latest - age,
          inDoubt,
          offset,
          length: bytes.length,
        });
        offset += bytes.length;
      };
      for await (const outcome of readOutcomes(client, id, { runId, onGap: (gap) => gaps.push(gap) })) add(outcome);
      for (const outcome of unrecorded(project.stateDir, liveness, { id, journal: runId }, keys)) add(outcome);

      for (const row of lastAttempts(rows)) {
        if (!seen.has(row.id) && !reuses?.except.some((pattern) => isWithin(row, pattern))) table.rows.push(row);
        seen.add(row.id);
      }
    }
  } finally {
    closeSync(descriptor);
  }
  for (const row of table.rows) if (passed.has(row.id)) row.passed = true;
  return table;
}

/** Format 1 hashed a decision as an answer. */
function withCurrentHash(stored: Outcome): Outcome {
  const outcome = upgradeOutcome(stored);
  const isOld = outcome.type === 'decision' && outcome.at === undefined;
  return isOld ? { ...outcome, print: inputHash('decision', outcome.input) } : outcome;
}

function isWithin({ step, label }: Row, pattern: string): boolean {
  return step.startsWith(`${pattern}.`) || namesStep(pattern, { path: step, label });
}

/** The run, the one that it retried, and so on. A retry that stopped early lacks some of the outcomes of the runs before it. */
async function ancestry(client: Client, first: string | undefined) {
  const ancestors: { id: string; runId: string }[] = [];
  for (let id = first; id !== undefined && !ancestors.some((ancestor) => ancestor.id === id); ) {
    try {
      const { runId } = await client.workflow.getHandle(id).describe();
      ancestors.push({ id, runId });
      id = (await requestOf(client, id)).reuse?.run;
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
      return { ancestors, gaps: [`the run ${id}`] };
    }
  }
  return { ancestors, gaps: [] as string[] };
}

type Keyed = Pick<Outcome, 'key' | 'step'>;

/** Leaves out the effects of every attempt that a later attempt of the same step replaced. */
function lastAttempts<T extends Keyed>(effects: T[]): T[] {
  const last = new Map<string, number>();
  for (const effect of effects) {
    for (const [id, attempt] of attemptsOf(effect)) last.set(id, Math.max(attempt, last.get(id) ?? 0));
  }
  return effects.filter((effect) => attemptsOf(effect).every(([id, attempt]) => last.get(id) === attempt));
}

/** For each step with `retry:` around an effect: an id for that step (with the attempts around it), and the attempt's number. */
function attemptsOf({ key, step }: Keyed): [id: string, attempt: number][] {
  const { retries } = keyParts({ key, step });
  return [...retries.matchAll(/\.(\d+):(\d+)/g)].map(({ 1: length, 2: attempt, index }) => [
    `${step.slice(0, Number(length))}#${retries.slice(0, index)}`,
    Number(attempt),
  ]);
}
