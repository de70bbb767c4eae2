/** What the earlier runs of a chain did, placed in the new plan. No I/O. */

import { isRecoverable } from '../../common/errors.ts';
import { isWithin, pathsAround, withinAny } from '../../common/step-paths.ts';
import { isCleanUp, namesStep, undoneBy } from '../../dsl/analysis/step-names.ts';
import { type Access, isChange, keyParts, type Outcome, TOPICS } from '../../protocol/effects.ts';
import { type Alignment, isNotify, type Site, sitesAround } from './sites.ts';

/** An outcome without its large parts, which stay in a file at `offset`. */
export interface StoredOutcome extends Omit<Outcome, 'result' | 'log' | 'input'> {
  offset: number;
  length: number;
  /** It is a model's last reply in a conversation. */
  isAnswer?: boolean;
  /** Of a decision. */
  topic?: string;
}

export interface EarlierRun {
  /** 0 is the first run of the chain, 1 its retry, and so on. */
  generation: number;
  alignment: Alignment;
  /** Effects that follow one another are in their order. */
  outcomes: StoredOutcome[];
  /** The paths of the items that it dropped. */
  dropped: string[];
}

export interface EarlierEffect extends Pick<StoredOutcome, 'id' | 'step' | 'lineage' | 'rounds' | 'offset' | 'length'> {
  /** The last run that had it, whether that performed or reused it. */
  generation: number;
  /** Its path and its site's pattern in the new plan. Absent if its step is not there. */
  path?: string;
  site?: string;
  part: string;
  /** Of its input. */
  hash: string;
  access: Access;
  /** `handled`: it failed, and its run went on as the pipeline says, as by an edge of DOT or `continue_on_fail`. */
  state: 'finished' | 'failed' | 'handled' | 'in_doubt';
  /** Its step's text has changed. */
  isEdited: boolean;
  /** What decides whether its step runs has changed. */
  isGuardEdited: boolean;
  /** What has happened after it that may have undone it. */
  undone?: 'finally' | 'rejected' | 'undo' | 'lock';
  /** An agent made this tool call. */
  byAgent?: true;
  /** Of a model call: its agent finished, and made a write on the way. */
  wrote?: true;
  /** The file that it read or wrote is not as it was. With `conflict`, the chain had changed that file too. */
  file?: 'changed' | 'conflict';
  read?: Outcome['read'];
  files?: string[];
}

/**
 * @param runs the latest first. A retry that stopped early lacks some effects, which the runs before it still have.
 * @param set the steps whose results are given instead.
 */
export function earlierEffects(runs: EarlierRun[], set: string[]): EarlierEffect[] {
  const effects: EarlierEffect[] = [];
  const replaced = new Set<string>();
  const handled = new Set(
    runs.flatMap(({ outcomes }) => outcomes.flatMap((each) => (!each.fault && each.passes) || [])),
  );
  const undone = new Set<string>();
  const notRun = new Set<string>();
  for (const run of runs) {
    for (const path of pipelinesUndone(run)) undone.add(path);
    const isUndone = withinAny(undone);
    // The end of work on another task queue replaces its start, in the same run.
    for (const { replaces } of run.outcomes) if (replaces !== undefined) replaced.add(replaces);
    const last = lastAttempts(run.outcomes);
    const fateOf = fatesIn(last);
    const outcomes = last.filter(({ step }) => !isCleanUp(step) && !isNotify(step) && fateOf(step) !== 'not run');
    const isSettled = withinAny(notRun);
    for (const { step, topic } of last)
      if (topic === TOPICS.startAgain) notRun.add(run.alignment.find(step)?.path ?? step);
    for (const effect of effectsOf({ ...run, outcomes }, handled)) {
      if (undone.has('') || isUndone(effect.path ?? effect.step)) effect.undone = 'finally';
      if (fateOf(effect.step) === 'half undone' && effect.state === 'finished') effect.undone = 'undo';
      // A later run was given its result, and has undone it.
      if (effect.state === 'in_doubt' && isSettled(effect.path ?? effect.step)) continue;
      const isSet = set.some((name) => isWithin(effect.step, name) || namesStep(name, { path: effect.step }));
      if (!replaced.has(effect.id) && !isSet) effects.push(effect);
    }
    for (const { id } of run.outcomes) replaced.add(id);
  }
  return effects;
}

/** What has become of the step at a path, by the nearest `undo` or poll around it that says anything. */
function fatesIn(outcomes: StoredOutcome[]): (path: string) => 'not run' | 'half undone' | undefined {
  const fates = new Map<string, 'not run' | 'half undone'>();
  for (const { step, topic } of outcomes) {
    // An `undo` that has begun counts as failed until its end is known.
    const begun = undoneBy(step) ?? (topic === TOPICS.undoFailed ? step : undefined);
    if (begun !== undefined) fates.set(begun, 'half undone');
  }
  for (const { step, topic } of outcomes) if (topic === TOPICS.startAgain) fates.set(step, 'not run');
  if (fates.size === 0) return () => undefined;
  return (path) => [path, ...pathsAround(path)].map((around) => fates.get(around)).find(Boolean);
}

function effectsOf({ generation, alignment, outcomes, dropped }: EarlierRun, handled: Set<string>): EarlierEffect[] {
  const isDropped = withinAny(dropped);
  const finishedAgents = new Set(outcomes.filter(({ isAnswer }) => isAnswer).map(({ step }) => step));
  const agents = new Set(outcomes.filter(({ type }) => type === 'model').map(({ step }) => step));
  const writers = new Set(
    outcomes
      .filter((each) => !each.fault && each.type !== 'worktree' && accessOf(each) === 'write')
      .map(({ step }) => step),
  );

  const effects = outcomes.map((outcome): EarlierEffect => {
    const { id, step, type, lineage, rounds, offset, length, fault, read } = outcome;
    const files = outcome.isolated ? undefined : outcome.files;
    const place = alignment.find(step);
    // A dropped item is tried again, although its run went on without it.
    const wasHandled = fault && isRecoverable(fault.kind) && handled.has(id) && !isDropped(step);
    const failure = fault?.kind === 'in_doubt' ? 'in_doubt' : wasHandled ? 'handled' : 'failed';
    return {
      ...{ id, step, lineage, rounds, offset, length, generation, read, files },
      path: place?.path,
      site: place?.now.pattern,
      part: partOf(outcome),
      hash: outcome.reuseHash ?? outcome.print,
      access: accessOf(outcome),
      state: fault ? failure : 'finished',
      isEdited: type !== 'worktree' && place?.before.text !== place?.now.text,
      isGuardEdited: place?.before.conditions !== place?.now.conditions,
      byAgent: (type === 'tool' && agents.has(step)) || undefined,
      wrote: (type === 'model' && finishedAgents.has(step) && writers.has(step)) || undefined,
    };
  });
  markRejected(effects);
  return effects;
}

/** A person who says no has judged what came before the question. Sibling items and branches did not come before it. */
function markRejected(effects: EarlierEffect[]): void {
  const rejections: EarlierEffect[] = [];
  for (const effect of effects.toReversed()) {
    if (effect.access === 'answer' && effect.state === 'failed') rejections.push(effect);
    else if (rejections.some((rejection) => !areSiblings(effect, rejection))) effect.undone = 'rejected';
  }
}

function areSiblings(first: EarlierEffect, second: EarlierEffect): boolean {
  const [a, b] = [first.step.split('.'), second.step.split('.')];
  const at = a.findIndex((segment, index) => segment !== b[index]);
  const areItems = [a[at], b[at]].every((segment) => segment?.startsWith('do[')) && first.lineage !== second.lineage;
  return areItems || a[at - 1] === 'branches';
}

/** The paths of the pipelines whose `finally` made a change after a failure or a cancel. The run's own has the path ''. */
function pipelinesUndone({ alignment, outcomes }: EarlierRun): string[] {
  const isHarmless = (site: Site | undefined) => [...sitesAround(site)].some(({ step }) => step.undoes === false);
  return outcomes.flatMap((outcome) => {
    const { afterFailure, step } = outcome;
    if (afterFailure === undefined || !isChange(accessOf(outcome))) return [];
    if (isHarmless(alignment.find(step)?.now ?? alignment.siteBefore(step))) return [];
    return alignment.find(afterFailure)?.path ?? afterFailure;
  });
}

/** Format 1 did not say what a tool does. Until the retry has asked the tool, one that named no file counts as a read. */
export function accessOf({ type, access, files }: Pick<Outcome, 'type' | 'access' | 'files'>): Access {
  if (type === 'tool') return access ?? (files ? 'change' : 'read');
  if (type === 'worktree') return access ?? 'read';
  if (type === 'model') return access ?? type;
  if (type === 'attachment') return 'file';
  if (type === 'status_file') return 'listing';
  if (type === 'conversation' || type === 'link') return 'decision';
  return type === 'shell' || type === 'external' ? (access ?? 'write') : type === 'validation' ? 'decision' : type;
}

/** The keys of answers and decisions also hold their values, and those of external work its stage. */
export function partOf(outcome: Pick<Outcome, 'type' | 'key' | 'step'>): string {
  if (outcome.type === 'answer' || outcome.type === 'decision' || outcome.type === 'external') return '';
  return keyParts(outcome).part.replace(/\.whole$/, '');
}

/** Leaves out the effects of every attempt that a later attempt of the same step replaced. */
function lastAttempts(outcomes: StoredOutcome[]): StoredOutcome[] {
  const last = new Map<string, number>();
  for (const outcome of outcomes) {
    for (const [id, attempt] of attemptsOf(outcome)) last.set(id, Math.max(attempt, last.get(id) ?? 0));
  }
  return outcomes.filter((outcome) => attemptsOf(outcome).every(([id, attempt]) => last.get(id) === attempt));
}

/** For each step with `retry:` around an effect: an id for that step within its own attempts, and the attempt's number. */
export function attemptsOf({ key, step }: Pick<Outcome, 'key' | 'step'>): [id: string, attempt: number][] {
  const { retries } = keyParts({ key, step });
  return [...retries.matchAll(/\.(\d+):(\d+)/g)].map(({ 1: length, 2: attempt, index }) => [
    `${step.slice(0, Number(length))}#${retries.slice(0, index)}`,
    Number(attempt),
  ]);
}
