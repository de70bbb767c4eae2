/**
 * The rules of `qanat retry`, as docs/retry.md states them. They are pure: `decide` says what to do with one effect,
 * and `planRetry` applies it to a whole plan, with the facts that are known before anything runs.
 */
import { patternOf } from '../../common/step-paths.ts';
import { isCleanUp, namesStep, undoneBy } from '../../dsl/analysis/step-names.ts';
import type { Step } from '../../dsl/plan.ts';
import { type Access, isChange } from '../../protocol/effects.ts';
import type { EarlierEffect } from './earlier.ts';
import { precedes, type Site, sitesAround } from './sites.ts';

/** Why a finished effect is out of date. */
export type Reason = 'input' | 'change' | 'finally' | 'rejected' | 'undo' | 'lock' | 'file' | 'scratch';

export interface Facts {
  access: Access;
  /** The same effect in the latest run of the chain that had it. */
  earlier?: Pick<EarlierEffect, 'state' | 'undone' | 'file' | 'wrote'>;
  /** Its text or its resolved input is not what it was. */
  inputChanged: boolean;
  /** A change before it has run since. */
  afterChange: boolean;
  /** It is asked to run again: by `--from`, `reuse: false` or a further attempt, or because it is in `finally`. */
  again: boolean;
  /** `step`: it is named by `--keep`, or is before the step of `--from`. `stale`: `--keep all`. */
  keep?: 'step' | 'stale';
}

export type Decision = { action: 'reuse' | 'run' } | { action: 'stale'; reason: Reason };

export function decide(facts: Facts): Decision {
  const { access, earlier, again, keep } = facts;
  if (earlier === undefined || again || earlier.state === 'failed') return { action: 'run' };
  // Reusing it fails the step as `in_doubt` again.
  if (earlier.state === 'in_doubt' || keep === 'step') return { action: 'reuse' };
  // Half undone, it may be neither reused nor repeated, even if it is no write.
  if (earlier.undone === 'undo' && access !== 'decision')
    return keep ? { action: 'reuse' } : { action: 'stale', reason: 'undo' };
  const reason = whyOutOfDate(facts);
  if (reason === undefined) return { action: 'reuse' };
  // The steps that are kept followed from this decision.
  if (access === 'decision' && keep) return { action: 'reuse' };
  if (earlier.state === 'handled' || !isWrite(facts)) return { action: 'run' };
  return keep ? { action: 'reuse' } : { action: 'stale', reason: earlier.file === 'conflict' ? 'file' : reason };
}

function whyOutOfDate({ access, earlier, inputChanged, afterChange }: Facts): Reason | undefined {
  if (inputChanged) return 'input';
  if (access === 'model' || access === 'listing') return undefined;
  if (access === 'file') return earlier?.file && 'file';
  return earlier?.undone ?? (afterChange ? 'change' : undefined);
}

/** Whether running it again could do harm. */
function isWrite({ access, earlier, inputChanged }: Facts): boolean {
  if (access === 'write' || (access === 'request' && inputChanged)) return true;
  // A new conversation would make the agent's writes again.
  if (access === 'model') return earlier?.wrote === true;
  // Both the run and someone else have changed the file, so neither version is right.
  return earlier?.file === 'conflict' && !(access === 'file' && inputChanged);
}

export interface RetryOptions {
  from?: string;
  keep?: string[];
  /** The steps whose results are given. */
  set: string[];
  /** The latest earlier generation that had a `--from`. Only the run can tell which older effects that replaced. */
  lastFrom?: number;
  /** The files that the kept steps left in `run.dir` or `$TMPDIR` are gone. */
  scratchLost: boolean;
  /** Of a step that has not run yet. */
  isChange(step: Step): boolean;
}

export interface StepDecision {
  site: Site;
  /** `unknown`: it depends on what the run finds. */
  action: Decision['action'] | 'unknown';
  reason?: Reason;
  /** For `stale`: the one effect's path, or the site's pattern if there are several. */
  path: string;
  /** It changes something outside, and not through an agent. */
  isChange: boolean;
  /** It had finished in an earlier run. */
  isFinished: boolean;
  /** For `stale`: more of its items are stale than `path` names. */
  hasMore?: boolean;
}

/** One decision for each site of the new plan that has effects. */
export function planRetry(sites: Site[], earlier: EarlierEffect[], options: RetryOptions): StepDecision[] {
  const { from, keep = [], set, lastFrom = 0 } = options;
  const bySite = new Map<string | undefined, EarlierEffect[]>();
  for (const each of earlier) if (!bySite.get(each.site)?.push(each)) bySite.set(each.site, [each]);
  const names = (name: string, site: Site) => [...sitesAround(site)].some((around) => isCalled(name, around));
  // Only the run knows which items a name with an index, or a label that is filled in, means.
  const isExact = (name: string) => name === 'all' || sites.some((site) => isCalled(name, site));
  const isKnown = [...(from === undefined ? [] : [from]), ...keep, ...set].every(isExact);
  const restarts: Site[] = [];
  const changes: Site[] = [];

  const decideSite = (
    site: Site,
    effects: EarlierEffect[],
  ): Pick<StepDecision, 'action' | 'reason' | 'path' | 'hasMore'> => {
    const path = site.pattern;
    const again =
      isCleanUp(site.pattern) || restarts.some((first) => names(first.pattern, site) || precedes(first, site));
    if (again || effects.length === 0) return { action: 'run', path };
    if (!isKnown || restarts.length > 0) return { action: 'unknown', path };
    const isKept = from !== undefined || keep.some((name) => names(name, site));
    const shared = {
      again,
      afterChange: changes.some((change) => precedes(change, site)),
      keep: isKept ? 'step' : keep.includes('all') ? 'stale' : undefined,
    } as const;
    const decided = effects.map((effect) => ({
      path: effect.path ?? path,
      ...decide({ ...shared, access: currentAccess(effect, site), earlier: effect, inputChanged: effect.isEdited }),
    }));
    const stale = decided.filter(({ action }) => action === 'stale');
    const [first] = stale;
    if (first === undefined) return { action: decided.some(({ action }) => action === 'run') ? 'run' : 'reuse', path };
    if (effects.some(({ isGuardEdited, generation }) => isGuardEdited || generation < lastFrom))
      return { action: 'unknown', path };
    const paths = new Set(stale.map((each) => each.path));
    const isEveryItem = paths.size > 1 && decided.every((each) => paths.has(each.path) || each.action === 'run');
    return { ...first, path: isEveryItem ? path : first.path, hasMore: paths.size > 1 && !isEveryItem };
  };

  const decisions = sites.flatMap((site): StepDecision[] => {
    const isRestart =
      (from !== undefined && isCalled(from, site)) || ('reuse' in site.step && site.step.reuse === false);
    if (isRestart) restarts.push(site);
    if (!site.hasEffect || undoneBy(site.pattern) !== undefined || set.some((name) => names(name, site))) return [];
    const effects = bySite.get(site.pattern) ?? [];
    const own = effects.filter(({ byAgent }) => !byAgent);
    const isChangeHere =
      own.length > 0 ? own.some((each) => isChange(currentAccess(each, site))) : options.isChange(site.step);
    const decision = {
      site,
      isChange: isChangeHere,
      isFinished: effects.some(({ state }) => state === 'finished'),
      ...decideSite(site, effects),
    };
    if (
      decision.action === 'run' &&
      isChangeHere &&
      site.isCertain &&
      !isCleanUp(site.pattern) &&
      changes.length < MAX_CHANGES
    )
      changes.push(site);
    return [decision];
  });
  return options.scratchLost && keep.length === 0 ? withoutScratch(decisions, bySite) : decisions;
}

/** The first changes are enough: what follows a later one nearly always follows these too, and else the run finds it. */
const MAX_CHANGES = 20;

/** If any step is to run, it may need the files that a reused change left. */
function withoutScratch(decisions: StepDecision[], bySite: Map<unknown, EarlierEffect[]>): StepDecision[] {
  if (!decisions.some(({ action, site }) => action !== 'reuse' && !isCleanUp(site.pattern))) return decisions;
  const kept = decisions.filter(
    ({ action, site }) =>
      action !== 'run' && bySite.get(site.pattern)?.some((each) => isChange(currentAccess(each, site))),
  );
  const first = kept.find(({ site }) => mentionsScratch(site)) ?? kept[0];
  return decisions.map((each) => (each === first ? { ...each, action: 'stale', reason: 'scratch' } : each));
}

export function mentionsScratch({ text }: Site): boolean {
  return /run\.dir|TMPDIR|mktemp|\/tmp\b/.test(text);
}

/** `idempotent` counts as the step has it now. */
function currentAccess({ access }: EarlierEffect, { step }: Site): Access {
  return access === 'write' && 'idempotent' in step && step.idempotent ? 'change' : access;
}

function isCalled(name: string, { pattern, step }: Site): boolean {
  return name === pattern || (patternOf(name) === name && namesStep(name, { ...step, path: pattern }));
}
