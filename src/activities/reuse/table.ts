/** Reads the earlier runs of a chain into a table: an index of their effects, and a file that holds the outcomes. */
import { existsSync } from 'node:fs';
import type { Client } from '@temporalio/client';
import { type ChainRun, readChain } from '../../client/chain.ts';
import { readOutcomes } from '../../client/inspect/history.ts';
import { isFullPath } from '../../common/step-paths.ts';
import type { Plan } from '../../dsl/plan.ts';
import type { Restart } from '../../protocol/activities.ts';
import { isBookkeeping, isChange, type Outcome } from '../../protocol/effects.ts';
import { upgradeOutcome } from '../../protocol/format-1.ts';
import { type Reply, toolCallsOf } from '../../protocol/model.ts';
import { inputHash } from '../effects/performer.ts';
import { scratchFolder } from '../journal/journal.ts';
import { hadFiles, scratchIdOf } from '../scratch.ts';
import { accessOf, type EarlierEffect, type EarlierRun, earlierEffects, type StoredOutcome } from './earlier.ts';
import { checkFiles } from './files.ts';
import { mentionsScratch } from './rules.ts';
import { Alignment, type Site, sitesOf } from './sites.ts';

export interface Table {
  /** Later generations first, and each in the order in which it ran. */
  effects: EarlierEffect[];
  /** The journal of each earlier run, by generation. */
  journals: Record<number, string>;
}

/** What admission and `--dry-run` need besides the table. */
export interface ChainState extends Table {
  sites: Site[];
  /** The run that is retried. Absent if its history has expired. */
  latest?: ChainRun;
  /** The runs and child workflows whose history has expired. */
  gaps: string[];
  /** Each `--from` of the earlier runs, with its path as in the new plan. */
  restarts: Restart[];
  scratchLost: boolean;
}

export interface ChainSource {
  client: Client;
  root: string;
  stateDir: string;
  /** The id of the workspace in which the retry runs. */
  workspace?: string;
  /** The outcomes of a run that only its journal has. */
  unrecorded(run: { id: string; journal: string }, recordedKeys: Set<string>): Outcome[];
  /** Keeps an outcome, and says where. */
  store(outcome: Outcome): Pick<StoredOutcome, 'offset' | 'length'>;
}

/** @param set the steps whose results are given instead. */
export async function readTable(source: ChainSource, retried: string, plan: Plan, set: string[]): Promise<ChainState> {
  const { root, stateDir } = source;
  const { runs, expired } = await readChain(source.client, retried);
  const gaps = expired === undefined ? [] : [`the run ${expired}`];
  const sites = sitesOf(plan);
  const earlier: EarlierRun[] = [];
  const restarts: Restart[] = [];
  for (const run of runs) {
    const { generation, admission, result, from } = run;
    const alignment = new Alignment(admission ? sitesOf(admission.plan) : [], sites);
    const dropped = (result.data.dropped ?? []).map(({ step }) => step);
    earlier.push({ generation, alignment, dropped, outcomes: await outcomesOf(source, run, gaps) });
    if (from !== undefined)
      restarts.push({ generation, step: (isFullPath(from) && alignment.find(from)?.path) || from });
  }

  const effects = earlierEffects(earlier, set);
  const [latest] = runs;
  const scratchId = latest?.admission && scratchIdOf(latest.admission.run);
  const changes = earlier.flatMap(({ outcomes }) =>
    outcomes.filter((outcome) => outcome.reused === undefined && !outcome.isolated && isChange(accessOf(outcome))),
  );
  checkFiles(effects, changes, root, scratchFolder(stateDir, scratchId ?? retried));
  const journals = Object.fromEntries(runs.map(({ generation, journal }) => [generation, journal]));
  const ran = new Set(effects.filter(({ state }) => state === 'finished').map(({ site }) => site));
  const scratchLost = isScratchLost(
    source,
    latest,
    sites.filter(({ pattern }) => ran.has(pattern)),
  );
  return { effects, journals, sites, latest, gaps, restarts, scratchLost };
}

export function hasEndedWell({ result }: ChainRun): boolean {
  return result.status === 'ok' && result.data.dropped.length === 0 && !result.data.sample;
}

function isScratchLost({ stateDir, workspace }: ChainSource, latest: ChainRun | undefined, ran: Site[]): boolean {
  if (latest?.admission === undefined) return false;
  const { run, workspace: home } = latest.admission;
  const scratchId = scratchIdOf(run);
  if (hasEndedWell(latest) && hadFiles(stateDir, scratchId)) return true;
  // A folder that is missing was empty. But format 1 removed it with its files, and another workspace never had it.
  const isMissing = !existsSync(scratchFolder(stateDir, scratchId));
  return isMissing && (run.format === undefined || home !== workspace) && ran.some(mentionsScratch);
}

async function outcomesOf(source: ChainSource, run: ChainRun, gaps: string[]): Promise<StoredOutcome[]> {
  const outcomes: StoredOutcome[] = [];
  const keys = new Set<string>();
  const add = (stored: Outcome) => {
    const { log: _log, ...outcome } = run.admission?.run.format === undefined ? fromFormat1(stored, run) : stored;
    const isNew = !keys.has(outcome.key);
    keys.add(outcome.key);
    const isLookUp =
      outcome.type === 'decision'
        ? outcome.result === null
        : isBookkeeping(outcome) &&
          !outcome.fault?.start &&
          !['worktree', 'attachment', 'status_file'].includes(outcome.type);
    if (!isNew || isLookUp || outcome.fault?.kind === 'stale') return;
    const { result, input, fault, ...small } = outcome;
    const reply = outcome.type === 'model' && !fault ? (result as Reply) : undefined;
    const isAnswer = reply && !reply.problems && toolCallsOf(reply.message).length === 0;
    const facts = { isAnswer, topic: outcome.type === 'decision' ? input : undefined };
    outcomes.push({ ...small, fault: fault && { kind: fault.kind, message: '' }, ...facts, ...source.store(outcome) });
  };
  const options = { runId: run.journal, onGap: (gap: string) => gaps.push(gap) };
  for await (const outcome of readOutcomes(source.client, run.id, options)) add(outcome);
  for (const outcome of source.unrecorded(run, keys)) add(outcome);
  return outcomes;
}

/** Format 1 hashed a decision as an answer, and did not say whether a `finally` ran after a failure. */
function fromFormat1(stored: Outcome, { result }: ChainRun): Outcome {
  const outcome = upgradeOutcome(stored);
  if (outcome.type === 'decision') return { ...outcome, print: inputHash('decision', outcome.input) };
  const [, pipeline] = /^(|.*?\.)finally\[\d+\]/.exec(outcome.step) ?? [];
  if (pipeline === undefined) return outcome;
  const path = pipeline.slice(0, -1);
  const error = result.status === 'error' ? result.data.error : undefined;
  const failures = [error, ...(result.data.dropped ?? []).map((dropped) => dropped.error)];
  const hasFailed = failures.some((each) => each?.step?.startsWith(`${pipeline}steps[`));
  return hasFailed || (result.status === 'cancelled' && path === '') ? { ...outcome, afterFailure: path } : outcome;
}
