/** What a DOT walk needs in order to go on from a history of format 1. */
import type { Fault } from '../../../common/errors.ts';
import { isMap, type Json } from '../../../common/json.ts';
import type { DotStep, NodeEnd, NodeOutcome, NodeStep } from '../../../dsl/dot/plan.ts';
import type { BranchState } from '../../engine/branch.ts';
import type { Scope } from '../../engine/engine.ts';
import { merged, passed } from './result.ts';

/** In format 1, a node that passed gave only its text, or the results of its branches. */
export function endFromResult(step: NodeStep, input: string, result: Json): NodeEnd {
  const end = (isMap(result) ? result : {}) as Partial<NodeEnd>;
  if (end.status !== undefined) return end as NodeEnd;
  return end.parts ? { ...end, ...merged(end.parts, end.appendix) } : passed(step, input, result);
}

/** In format 1, a node that did not pass threw an error that held its status and text. */
export function endFromFault({ outcome, ...fault }: Fault & { outcome?: NodeOutcome }): NodeEnd | undefined {
  return outcome && { ...outcome, fault };
}

/** In format 1, each visit had a branch of its own. */
export function branchesOf(visits: object[]): BranchState[] {
  return visits.flatMap((visit) => ('value' in visit && 'thread' in visit ? (visit.thread as BranchState) : []));
}

/** The turns of the microtask queue that format 1 took between two nodes, beyond those that any walk takes. */
const TURNS_PER_VISIT = 3;
/** It also looked at each other node that no edge leads to, in the order of the file. */
const TURNS_PER_ROOT = 4;

/**
 * Concurrent steps issue their commands in the order in which their promises resolve, and a replay must keep that
 * order. So this runs the same visits as `Walk.run`, with the pauses that they had in format 1.
 */
export function runAtFormat1Pace(
  walk: { log: unknown[]; hasNext: boolean; visitNext(): Promise<void> },
  { nodes, start }: DotStep,
  { engine, stop }: Scope,
): Promise<undefined> {
  const roots = walk.log.length > 0 ? [start] : nodes.filter(({ needs }) => needs.length === 0).map(({ name }) => name);
  let rootsAfterStart = roots.length - 1 - roots.indexOf(start);
  const visitAll = async () => {
    for (let turn = 0; turn < TURNS_PER_ROOT * roots.indexOf(start); turn++) await undefined;
    for (; walk.hasNext; rootsAfterStart = 0) {
      await walk.visitNext();
      for (let turn = 0; turn < TURNS_PER_VISIT + TURNS_PER_ROOT * rootsAfterStart; turn++) await undefined;
    }
  };
  return stop.within(async () => {
    await undefined;
    const state: { isOver?: true; error?: unknown } = {};
    visitAll().then(
      () => Object.assign(state, { isOver: true }),
      (error) => Object.assign(state, { isOver: true, error }),
    );
    await engine.until(() => state.isOver === true);
    if (state.error !== undefined) throw state.error;
    return undefined;
  });
}
