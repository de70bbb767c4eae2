/** The `graph` step: runs each node as soon as its needs have ended, a few at a time. */
import { type Fault, isRecoverable } from '../../../common/errors.ts';
import type { Json } from '../../../common/json.ts';
import { storesRead } from '../../../dsl/analysis/plan-facts.ts';
import { isTruthy } from '../../../dsl/expression/values.ts';
import type { GraphNode, GraphStep } from '../../../dsl/graph/plan.ts';
import { checkWrite } from '../../../dsl/graph/state.ts';
import { fork, join } from '../../engine/branch.ts';
import type { Scope } from '../../engine/engine.ts';
import { asQanatError } from '../../engine/errors.ts';
import { MIN_CHUNK_NODES } from '../../engine/history.ts';
import type { Task } from '../../engine/pool.ts';
import { subPath } from '../../engine/scope.ts';
import { beginStep, endStep, locate } from '../record.ts';
import { runNodeStep } from '../run-step.ts';
import { GraphProgress, type Visit } from './progress.ts';
import { Races } from './races.ts';

/** The rest of a graph, after the visits in `log`. */
export interface GraphChunk {
  step: GraphStep;
  log: Visit[];
}

export async function runGraph(step: GraphStep, outer: Scope): Promise<Json> {
  const scope = { ...outer, branch: fork(outer.branch) };
  const progress = new GraphProgress(step, scope);
  try {
    return await scope.engine.runInChunks<GraphChunk, Visit[] | undefined, Json>(
      {
        type: 'graph',
        whole: { step, log: progress.log },
        advance: () => runNodes(progress, scope),
        next(visits = []) {
          for (const visit of visits) progress.add(visit);
          if (progress.left === 0) return undefined;
          const title = `the last ${progress.left} nodes`;
          return { job: { step, log: progress.log }, scope, steps: [step], title, into: outer.branch };
        },
        result: () => progress.result(),
      },
      scope,
    );
  } finally {
    join(outer.branch, scope.branch);
    // The nodes that an `end` killed have no visit, so they do not affect what a retry reuses after the graph.
    for (const { thread } of progress.visits.values()) join(outer.branch, thread);
  }
}

/** Gives the visits that it adds. */
export async function runGraphChunk({ step, log }: GraphChunk, scope: Scope): Promise<Visit[]> {
  const progress = new GraphProgress(step, scope);
  for (const visit of log) progress.add(visit);
  await runNodes(progress, scope);
  return progress.log.slice(log.length);
}

/** Goes on until the graph is finished, or this workflow's history is full and nothing is running. */
function runNodes(progress: GraphProgress, outer: Scope): Promise<undefined> {
  const { engine } = outer;
  return outer.stop.within(async (stop) => {
    const { ready, dag } = progress;
    const scope = { ...outer, stop };
    const scopeOf = (node: number): Scope => ({
      ...scope,
      path: subPath(scope, `nodes.${progress.nodeAt(node).name}`),
    });
    const races = await Races.open(progress, scope);
    let hasEnded = false;

    const runNode = async (node: number, first: number | undefined) => {
      const own = scopeOf(node);
      const after = dag.eager[node] && first !== undefined ? await races.winner(node, first, own) : dag.needs[node];
      if (after === undefined) return;
      const branch = progress.branchAfter(after);
      const end = await visitNode(progress, node, after, { ...own, branch }).catch((error) => {
        // A step further out may handle this failure, and a retry must then know that it did.
        if (!hasEnded) join(scope.branch, branch);
        throw error;
      });
      if (hasEnded) return;
      for (const skipped of progress.add({ ...end, node, after, thread: branch })) {
        recordSkip(progress.nodeAt(skipped), scopeOf(skipped));
      }
      races.wake();
      if (!end.ends) return;
      hasEnded = true;
      await races.end();
      stop.request(true);
    };
    /** Once the graph has ended, only the failures that nothing may ignore still count. */
    const onFailure = (error: unknown) => {
      const failure = asQanatError(error);
      if (!hasEnded || !(failure.kind === 'cancelled' || isRecoverable(failure.kind))) pool.fail(failure);
    };
    const nextNode = (): Task | undefined => {
      if (hasEnded || (engine.history.isFull() && progress.left >= MIN_CHUNK_NODES)) return undefined;
      const node = races.next(pool.running);
      if (node === undefined) return undefined;
      const first = ready.get(node);
      ready.delete(node);
      return { run: () => runNode(node, first).catch(onFailure) };
    };

    const pool = engine.pool(stop, progress.step.maxParallel, nextNode);
    pool.fill();
    await engine.until(() => pool.isIdle);
    pool.check(progress.left > 0);
    return undefined;
  });
}

/** Each node gets the stores that it reads, as its ancestors left them. */
async function visitNode(
  progress: GraphProgress,
  index: number,
  after: number[],
  outer: Scope,
): Promise<Pick<Visit, 'chose' | 'value' | 'ends'>> {
  const node = progress.nodeAt(index);
  const seen = progress.ancestorsThrough(after);
  const scope = { ...outer, pipe: progress.pipeOf(node, after) };
  try {
    if (node.if !== undefined && !isTruthy(progress.evaluate(node.if, seen, scope))) {
      recordSkip(node, scope);
      return { chose: 'none' };
    }
    scope.ctx = progress.state.view(storesRead(node.do), seen);
  } catch (error) {
    throw locate(error, { ...node.do, at: node.at }, scope);
  }
  try {
    const result = await runNodeStep(node.do, scope);
    checkWrite(node, result);
    return { chose: 'all', value: { result }, ends: node.end };
  } catch (error) {
    const { fault } = locate(error, node.do, scope);
    if (!node.continueOnFail || !isRecoverable(fault.kind)) throw error;
    return { chose: 'all', value: { result: null, error: fault as Fault & Json } };
  }
}

function recordSkip(node: GraphNode, scope: Scope): void {
  endStep(node.do, beginStep(node.do, scope, false), false);
}
