/** A DOT pipeline: a loop that runs a node and chooses an edge. */
import { QanatError } from '../../../common/errors.ts';
import { type Json, own } from '../../../common/json.ts';
import { chooseNext } from '../../../dsl/dot/condition.ts';
import {
  type DotNode,
  type DotStep,
  type NodeEnd,
  type NodeResult,
  type NodeStep,
  STATUSES,
} from '../../../dsl/dot/plan.ts';
import { toText } from '../../../dsl/expression/values.ts';
import { dagOf } from '../../../dsl/graph/dag.ts';
import { fork, join } from '../../engine/branch.ts';
import type { ChunkedLoop, Scope } from '../../engine/engine.ts';
import { asQanatError } from '../../engine/errors.ts';
import { MIN_CHUNK_NODES } from '../../engine/history.ts';
import { subPath } from '../../engine/scope.ts';
import { runNodeStep } from '../run-step.ts';
import { branchesOf, endFromFault, endFromResult, runAtFormat1Pace } from './format-1.ts';
import { LAUNCHED } from './report.ts';
import { merged, resultOfNode, SEPARATOR } from './result.ts';
import { firstFailedValidator } from './validators.ts';

/** Nodes are known by their index. Histories hold these, so the fields keep their names. */
interface Visit {
  node: number;
  /** The results of its branches, and then its own. It is empty for a node that has already run as a branch. */
  value?: NodeResult[];
  /** The next node. */
  chose: number | 'none';
}

/** The rest of a walk, after the visits in `log`. */
export interface WalkChunk {
  step: DotStep;
  log: Visit[];
}

/** Its result is the text of the last node. If that did not pass, the step fails, with the text as the error's `output`. */
export async function runDot(step: DotStep, outer: Scope): Promise<Json> {
  const scope = { ...outer, branch: fork(outer.branch) };
  const walk = new Walk(step, scope);
  // Only the pipeline that was launched has a report. One that is called gives its text, like any callee.
  if (scope.path === LAUNCHED) scope.engine.records.dotNodes = walk.results;
  const loop: ChunkedLoop<WalkChunk, Visit[] | undefined, void> = {
    type: 'graph',
    whole: { step, log: walk.log },
    advance: () => runWalk(walk, step, scope),
    next(visits = []) {
      for (const visit of visits) walk.add(visit);
      for (const branch of branchesOf(visits)) join(scope.branch, branch);
      return walk.current && { job: { step, log: walk.log }, scope, steps: [step], title: `from ${walk.current.name}` };
    },
    result() {},
  };
  try {
    await scope.engine.runInChunks(loop, scope);
  } finally {
    join(outer.branch, scope.branch);
  }

  const { name, status, text, fault } = walk.last as NodeResult;
  if (status !== 'pass') {
    const output = status === 'error' ? `Pipeline failed at node '${name}': ${text}` : text;
    throw QanatError.from({ kind: 'rejected', message: '', ...fault, output });
  }
  const refusal = await firstFailedValidator(step.validators, text, outer);
  if (refusal === undefined) return text;
  const message = `Pipeline validator rejected completion: ${refusal.message}`;
  throw QanatError.from({ ...refusal, message, output: `${message}\n\n${text}` });
}

/** Gives the visits that it adds. */
export async function walkChunk({ step, log }: WalkChunk, scope: Scope): Promise<Visit[]> {
  const walk = new Walk(step, scope);
  for (const visit of log) walk.add(visit);
  for (const branch of branchesOf(log).slice(-1)) join(scope.branch, fork(branch));
  await runWalk(walk, step, scope);
  return walk.log.slice(log.length);
}

function runWalk(walk: Walk, step: DotStep, scope: Scope): Promise<undefined> {
  return scope.config.context.format === undefined ? runAtFormat1Pace(walk, step, scope) : walk.run();
}

class Walk {
  readonly log: Visit[] = [];
  /** Of every node and worker that has run, with branches before their fan-out. */
  readonly results: NodeResult[] = [];
  /** The node to run next. Undefined once the walk is over. */
  current?: DotNode;
  last?: NodeResult;
  private readonly byName = new Map<string, NodeResult>();
  private readonly indexes: Map<string, number>;
  private followers?: number[][];
  private branchesRun = 0;

  constructor(
    private readonly step: DotStep,
    private readonly scope: Scope,
  ) {
    this.indexes = new Map(step.nodes.map(({ name }, index) => [name, index]));
    this.current = this.nodeNamed(step.start);
  }

  get hasNext(): boolean {
    return this.current !== undefined && !this.shouldRollOver(this.current);
  }

  /** Goes on until the walk is over or the history is full. */
  async run(): Promise<undefined> {
    while (this.hasNext) await this.visitNext();
  }

  async visitNext(): Promise<void> {
    const node = this.current as DotNode;
    // A branch that the walk comes to later is not run again. Only its edge is chosen.
    const earlier = this.byName.get(node.name);
    const value = earlier ? [] : await this.runNode(node);
    const next = this.nextAfter(node, earlier ?? (value.at(-1) as NodeResult));
    this.add({ node: this.indexOf(node.name), value, chose: next === undefined ? 'none' : this.indexOf(next) });
  }

  add(visit: Visit): void {
    const { node, value, chose } = visit;
    this.log.push(visit);
    // Format 1 also listed the nodes that no edge leads to.
    if (value === undefined) return;
    this.branchesRun += Math.max(0, value.length - 1);
    for (const result of value) {
      this.results.push(result);
      if (!result.isWorker) this.byName.set(result.name, result);
    }
    this.last = this.byName.get(this.step.nodes[node]?.name ?? '');
    this.current = chose === 'none' ? undefined : this.step.nodes[chose];
  }

  private async runNode(node: DotNode): Promise<NodeResult[]> {
    const { scope, byName } = this;
    const sources = node.sources.flatMap((name) => byName.get(name) ?? []);
    const isStart = node.name === this.step.start;
    const input = isStart
      ? toText(own(scope.ctx, 'input') ?? scope.pipe ?? '')
      : sources.map(({ text }) => text).join(SEPARATOR);
    const { handler } = node.do.work;
    const targets = handler === 'parallel' ? [...new Set(node.edges.map(({ to }) => to))] : [];
    const arrival = {
      status: STATUSES.findLast((worst) => sources.some(({ status }) => status === worst)) ?? 'pass',
      dispatched: this.branchesRun,
      branches: targets.filter((name) => !byName.has(name)).map((name) => this.nodeNamed(name).do),
    };
    const step: NodeStep = 'converge' in node.do.work || handler === 'gate' ? { ...node.do, arrival } : node.do;

    let end: NodeEnd | undefined;
    try {
      const path = subPath(scope, `nodes.${node.name}`);
      end = endFromResult(step, input, await runNodeStep(step, { ...scope, path, pipe: input }));
    } catch (error) {
      end = endFromFault(asQanatError(error).fault);
      if (end === undefined) throw error;
    }
    const { parts, appendix } = end;
    if (parts === undefined || handler !== 'parallel') return [...(parts ?? []), resultOfNode(step, end)];
    // The text of a `parallel` node also has the branches that had run before it.
    const all = targets.flatMap((name) => parts.find((part) => part.name === name) ?? byName.get(name) ?? []);
    return [...parts, resultOfNode(step, merged(all, appendix))];
  }

  private nextAfter(node: DotNode, result: NodeResult): string | undefined {
    const { work } = node.do;
    if (result.status === 'error' || (result.status === 'pass' && node.goalGate)) return undefined;
    if ('converge' in work) return work.converge;
    // A question that nobody answered has chosen nothing.
    if (work.handler === 'human' && work.ask.choices)
      return node.edges.find(({ label }) => label === result.answer)?.to;
    return chooseNext({ ...node, unmatched: this.step.unmatched }, result, this.scope.ctx);
  }

  private shouldRollOver({ name }: DotNode): boolean {
    if (!this.scope.engine.history.isFull()) return false;
    if (this.log.length === 0) return this.step.nodes.length >= MIN_CHUNK_NODES;
    this.followers ??= dagOf(this.step.nodes).followers;
    const reachable = new Set([this.indexOf(name)]);
    for (const node of reachable) {
      if (reachable.size >= MIN_CHUNK_NODES) return true;
      for (const follower of this.followers[node] ?? []) reachable.add(follower);
    }
    return false;
  }

  private indexOf(name: string): number {
    return this.indexes.get(name) as number;
  }

  private nodeNamed(name: string): DotNode {
    return this.step.nodes[this.indexOf(name)] as DotNode;
  }
}
