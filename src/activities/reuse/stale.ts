/** The error with which a retry stops before a finished write that is out of date. */

import { QanatError } from '../../common/errors.ts';
import { patternOf } from '../../common/step-paths.ts';
import { shellWord } from '../../common/text.ts';
import type { Reason, StepDecision } from './rules.ts';
import { sitesAround } from './sites.ts';

const REASONS: Record<Reason, string> = {
  input: 'its text or its input has changed since',
  change: 'a step before it changes something in this retry',
  finally: "its pipeline's `finally` has made a change since, which may have undone it",
  rejected: 'a person has answered no to a later approval',
  undo: 'its `undo` has failed, so some of its work may be gone',
  lock: 'another run has held its lock since',
  file: 'a file that it used has been changed both by the run and by someone else',
  scratch: 'the files in `run.dir` and `$TMPDIR` that it may have left are gone',
};

const HINTS: Partial<Record<Reason, string>> = {
  input: 'If it is safe to run twice, mark it `idempotent: true`, and a retry will not ask.',
  change: 'If it is safe to run twice, mark it `idempotent: true`, and a retry will not ask.',
  finally: 'If a step of `finally` undoes nothing, mark it `undoes: false`, and a retry will not ask.',
};

export interface Stale {
  reason: Reason;
  step: string;
  /** Where to start again, so that all that is out of date runs. */
  from: string;
  /** Other steps are, or may turn out to be, out of date too. */
  hasMore: boolean;
}

export function staleError(runId: string, { reason, step, from, hasMore }: Stale): QanatError {
  const retry = `qanat retry ${shellWord(runId)}`;
  const keep = hasMore ? 'all' : step;
  const lines = [
    `${step} finished in an earlier run, but is out of date: ${REASONS[reason]}. Choose one:`,
    `  to run it and what follows again: ${retry} --from ${shellWord(from)}`,
    `  to keep the old result${hasMore ? 's' : ''}: ${retry} --keep ${shellWord(keep)}`,
    hasMore && `To keep this step alone, use --keep ${shellWord(step)}.`,
    from !== patternOf(from) && `For every item of its loop, use ${shellWord(patternOf(from))}.`,
    HINTS[reason],
  ];
  return new QanatError('stale', lines.filter(Boolean).join('\n'), { stale: { from, keep } });
}

/** The error for what is known before anything runs, if there is any. */
export function firstStale(runId: string, decisions: StepDecision[]): QanatError | undefined {
  const stale = decisions.filter(({ action }) => action === 'stale');
  // Someone has edited a file on purpose, so it is better to start again after the step that used it.
  const first = stale.find(({ reason }) => reason !== 'file') ?? stale[0];
  if (first?.reason === undefined) return undefined;
  const { reason, path, site } = first;
  // `--from` keeps all that is before its step, so it has to start at the first change that would run.
  const start = decisions.find(
    (each) => each === first || (each.action === 'run' && each.isChange && each.isFinished && reason !== 'scratch'),
  ) as StepDecision;
  const holdsOthers = ({ pattern, step }: StepDecision['site']) =>
    ['parallel', 'graph'].includes(step.kind) &&
    stale.some((each) => each !== start && each.site.pattern.startsWith(`${pattern}.`));
  const from = [...sitesAround(start.site)].findLast(holdsOthers)?.pattern ?? start.path;
  const hasMore = stale.length > 1 || first.hasMore === true || reason === 'scratch';
  const error = staleError(runId, { reason, step: path, from, hasMore });
  Object.assign(error.details, { step: path, file: site.file, line: site.step.at.line });
  return error;
}
