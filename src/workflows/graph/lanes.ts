/** Runs the nodes that the scheduler names, a few at a time. */

import { condition } from '@temporalio/workflow';
import { isRecoverable, type QanatError } from '../../common/errors.ts';
import { expected, worse } from '../failure.ts';
import { load } from '../history.ts';
import { type Scope, subPath } from '../scope.ts';
import { join } from '../thread.ts';
import type { Board, Turn } from './board.ts';
import { Races } from './races.ts';

/** With fewer nodes left, the history has room for them all, and nothing has to wait for a hand-over. */
const WORTH_A_CHILD = 200;

/** Goes on until the graph is finished, or this workflow's history is full and nothing is running. */
export function runLanes(board: Board, outer: Scope): Promise<void> {
  return outer.stop.within(async (stop) => {
    const { walker, ready, dag } = board;
    const scope = { ...outer, stop };
    const scopeOf = (node: number): Scope => ({ ...scope, path: subPath(scope, `nodes.${walker.nodes[node]?.name}`) });
    const races = await Races.open(board, scope);
    let running = 0;
    let hasEnded = false;
    let failure: QanatError | undefined;

    const runNode = async (node: number, first: number | undefined) => {
      const own = scopeOf(node);
      const after = dag.eager[node] && first !== undefined ? await races.winner(node, first, own) : dag.needs[node];
      if (after === undefined) return;
      const thread = board.threadAfter(after);
      const verdict = await walker.visit(node, after, { ...own, thread }).catch((error) => {
        // Something further out may go on from this failure, and a retry must then know that it did.
        if (!hasEnded) join(scope.thread, thread);
        throw error;
      });
      const turn: Turn = { ...verdict, node, after, thread };
      if (hasEnded) return;
      for (const skipped of board.settle(turn)) walker.skipped?.(skipped, scopeOf(skipped));
      races.wake();
      if (!turn.ends) return;
      hasEnded = true;
      await races.end();
      stop.request(true);
    };

    const fill = () => {
      while (
        running < walker.maxParallel &&
        !stop.requested &&
        !hasEnded &&
        (load() < 1 || board.left < WORTH_A_CHILD)
      ) {
        const node = races.next(running);
        if (node === undefined) return;
        const first = ready.get(node);
        ready.delete(node);
        running++;
        void runNode(node, first)
          .catch((error) => {
            const cause = expected(error);
            // What `end` cuts short no longer matters, unless nothing may swallow it.
            if (hasEnded && (cause.kind === 'cancelled' || isRecoverable(cause.kind))) return;
            failure = worse(failure, cause);
            stop.request();
          })
          .then(() => {
            running--;
            fill();
          });
      }
    };

    fill();
    await condition(() => running === 0);
    if (failure !== undefined) throw failure;
    if (board.left > 0) stop.check();
  });
}
