/** The state that passes from each step to the next, beside their values. Concurrent steps each have their own. */
import { isChange, type Outcome, type RetryState } from '../../protocol/effects.ts';
import type { Dropped } from '../../protocol/result.ts';

/** It is stored in the inputs and results of child workflows, so its fields keep their names. */
export interface BranchState {
  /** Where its effects are performed. A portable branch has none until it needs one. */
  workspace?: string;
  /** As in `EffectCall`: the oldest run whose outcomes it may reuse. */
  since?: number;
  /** In a retry. Format 1 has none: there, any effect that runs again removes `since`. It is replaced, never changed. */
  retry?: RetryState;
  /** A digest of the fan-out items around it. */
  lineage: string;
  /** As in `EffectCall`: the failures that it has handled since its last successful effect. */
  passes: string[];
  dropped: Dropped[];
  /** In a test: how many of the `calls` of each stub it has used. It is replaced, never changed. */
  calls?: Record<string, number>;
  /** In a test: the index of the `for_each` item around it, which is where it starts in those lists. */
  firstCall?: number;
}

export function isReusing(branch: BranchState): boolean {
  return branch.since !== undefined;
}

/**
 * Makes every later effect of the branch run again, unless the run of this generation or a later one has performed it.
 * With `isFrom`, they also get new idempotency keys.
 */
export function restart(branch: BranchState, generation: number | undefined, isFrom = false): void {
  const { retry, since } = branch;
  branch.since = retry && since !== undefined ? Math.max(since, generation ?? 0) : undefined;
  if (retry && isFrom) branch.retry = { ...retry, fromIn: Math.max(retry.fromIn, generation ?? 0) };
}

/** Whether the run of this generation has made a change in the branch or before it. */
export function hasChanged({ retry }: BranchState, generation: number | undefined): boolean {
  return retry?.changedIn === generation;
}

/** Notes when a change ran and whether the effect failed, which decides what a retry may reuse after it. */
export function noteOutcome(branch: BranchState, outcome: Outcome, generation = 0): void {
  const { retry } = branch;
  const { type, access = type === 'shell' ? 'write' : 'read', reused = generation, fault } = outcome;
  if (retry === undefined) branch.since = outcome.reused;
  else if (isChange(access) && fault?.kind !== 'stale')
    branch.retry = { ...retry, ...latestChanges(retry, { changedIn: reused, lastChangeIn: reused }) };
  if (outcome.fault === undefined) branch.passes.length = 0;
  else branch.passes.push(outcome.id);
}

/**
 * A copy for effects that must not change what a retry reuses: running them does not make later steps run again, and
 * their success does not count as handling an earlier failure.
 */
export function aside(branch: BranchState, { reusing = false } = {}): BranchState {
  return { ...branch, since: reusing ? branch.since : undefined, passes: [] };
}

/** Gives a function that undoes what a failed attempt did to the branch. The next attempt reuses nothing. */
export function beforeAttempts(branch: BranchState): () => void {
  const [passes, dropped] = [[...branch.passes], branch.dropped.length];
  return () => {
    // Otherwise the worker sees in the key of an effect that it is a further attempt.
    if (branch.retry === undefined) branch.since = undefined;
    branch.passes = [...passes];
    branch.dropped.length = dropped;
  };
}

/** The state for one of several concurrent steps. `item` identifies it in a retry, whatever its index is then. */
export function fork(parent: BranchState, item?: string): BranchState {
  return {
    workspace: parent.workspace,
    since: parent.since,
    retry:
      item === undefined
        ? parent.retry
        : parent.retry && { ...parent.retry, changedBeforeItem: parent.retry.changedIn },
    lineage: item === undefined ? parent.lineage : digest(parent.lineage + item),
    // It is enough that the first of the siblings reports them.
    passes: parent.passes.splice(0),
    dropped: [],
    calls: parent.calls,
    firstCall: parent.firstCall,
  };
}

/** A change in the child makes what follows in the parent out of date. So never join into a branch that will be forked again. */
export function join(parent: BranchState, child: BranchState): void {
  parent.since = isReusing(parent) && isReusing(child) ? Math.max(parent.since ?? 0, child.since ?? 0) : undefined;
  if (parent.retry && child.retry) {
    const fromIn = Math.max(parent.retry.fromIn, child.retry.fromIn);
    parent.retry = { ...parent.retry, ...latestChanges(parent.retry, child.retry), fromIn };
  }
  for (const id of child.passes) parent.passes.push(id);
  for (const entry of child.dropped) parent.dropped.push(entry);
  for (const [stub, count] of Object.entries(child.calls ?? {}))
    if (count > (parent.calls?.[stub] ?? 0)) parent.calls = { ...parent.calls, [stub]: count };
}

type Changes = Pick<RetryState, 'changedIn' | 'lastChangeIn'>;

function latestChanges(a: Changes, b: Changes): Changes {
  const last = Math.max(a.lastChangeIn ?? -1, b.lastChangeIn ?? -1);
  return { changedIn: Math.max(a.changedIn, b.changedIn), lastChangeIn: last < 0 ? undefined : last };
}

/** Two 32-bit hashes like FNV-1a. It only sorts equal effects into groups, so it need not resist an attacker. */
export function digest(text: string): string {
  let low = 0x811c9dc5;
  let high = text.length;
  const { imul } = Math;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    low = imul(low ^ code, 0x01000193);
    high = imul(high ^ code, 0x5bd1e995) ^ (high >>> 15);
  }
  return (low >>> 0).toString(36) + (high >>> 0).toString(36);
}
