import type { Dropped } from '../protocol/result.ts';

/** What steps that follow one another hand on, beside their values. Concurrent steps each have their own. */
export interface Thread {
  /** Where its effects are performed. A portable thread has none until it needs one. */
  workspace?: string;
  /** In a retry: the oldest generation that it may still reuse. Gone once an effect has run anew. */
  since?: number;
  /** A digest of the fan-out items around it. */
  lineage: string;
  /** Failed effects that it has gone on from, and that no finished effect has recorded yet. */
  passes: string[];
  dropped: Dropped[];
  /** In a test: how far it has come in the `calls` of each stub. It is replaced, never changed. */
  calls?: Record<string, number>;
  /** In a test: the index of the `for_each` item around it, which is where it starts in those lists. */
  firstCall?: number;
}

/** A thread for one of several concurrent steps. `item` tells it from its siblings in a retry, whatever its index. */
export function fork(parent: Thread, item?: string): Thread {
  return {
    workspace: parent.workspace,
    since: parent.since,
    lineage: item === undefined ? parent.lineage : digest(parent.lineage + item),
    // One sibling is enough to record them.
    passes: parent.passes.splice(0),
    dropped: [],
    calls: parent.calls,
    firstCall: parent.firstCall,
  };
}

/** Takes a forked thread back. Join into a thread that has no more forks to come, since one that ran anew spreads. */
export function join(parent: Thread, child: Thread): void {
  const anew = parent.since === undefined || child.since === undefined;
  parent.since = anew ? undefined : Math.max(parent.since as number, child.since as number);
  for (const id of child.passes) parent.passes.push(id);
  for (const entry of child.dropped) parent.dropped.push(entry);
  for (const [stub, count] of Object.entries(child.calls ?? {}))
    if (count > (parent.calls?.[stub] ?? 0)) parent.calls = { ...parent.calls, [stub]: count };
}

/** Two lanes of FNV-1a. It only sorts equal effects into groups, so it need not resist an attacker. */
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
