/** Takes a graph of either spelling from its start to its end, in as many histories as that needs. */

import type { Json } from '../../common/json.ts';
import { isPure } from '../../dsl/analysis/plan-facts.ts';
import type { DotStep } from '../../dsl/dot/plan.ts';
import type { GraphStep } from '../../dsl/graph/plan.ts';
import type { Step } from '../../dsl/plan.ts';
import { DotWalker } from '../dot/walker.ts';
import { load } from '../history.ts';
import { definePart, runPart } from '../part.ts';
import { resultOfStep } from '../run-step.ts';
import type { Scope } from '../scope.ts';
import { fork, join } from '../thread.ts';
import { Board, type Turn, type Walker } from './board.ts';
import { runLanes } from './lanes.ts';
import { GraphWalker } from './walker.ts';

interface Rest {
  step: GraphStep | DotStep;
  log: Turn[];
}

export async function traverse(step: Rest['step'], walker: Walker, outer: Scope): Promise<void> {
  const scope = { ...outer, thread: fork(outer.thread) };
  const board = new Board(walker, scope.thread);
  try {
    await runLanes(board, scope);
    while (board.left > 0) {
      const options = { steps: [step], title: `the last ${board.left} nodes`, into: outer.thread };
      for (const turn of await runPart<Rest, Turn[]>('graph', { step, log: board.log }, scope, options))
        board.settle(turn);
    }
  } finally {
    join(outer.thread, scope.thread);
    // Nodes that an `end` cut short are not here: what follows the graph does not go on from them.
    for (const { thread } of board.turns.values()) join(outer.thread, thread);
  }
}

export const restOfGraph = definePart(async ({ step, log }: Rest, scope): Promise<Turn[]> => {
  const walker = step.kind === 'graph' ? new GraphWalker(step, scope) : new DotWalker(step, scope);
  const board = new Board(walker, scope.thread);
  for (const turn of log) board.settle(turn);
  await runLanes(board, scope);
  return board.log.slice(log.length);
});

/** Runs a node's step. Once the history is full, one that may add much to it gets a history of its own. */
export function runBodyOfNode(step: Step, scope: Scope): Promise<Json> {
  const kind = step.kind === 'node' ? step.work.handler : step.kind;
  if (load() < 1 || ['shell', 'tool', 'ask', 'human'].includes(kind) || isPure(step, scope.charter.pipelines)) {
    return resultOfStep(step, scope);
  }
  return runPart<Step, Json>('node', step, scope, { steps: [step], title: '' });
}

export const bodyOfNode = definePart((step: Step, scope) => resultOfStep(step, scope));
