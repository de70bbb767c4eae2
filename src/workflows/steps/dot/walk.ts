/** A DOT pipeline, in either dialect: a loop that runs a node and chooses an edge. */
import { QanatError } from '../../../common/errors.ts';
import type { Json } from '../../../common/json.ts';
import type { DotNode, DotStep, NodeEnd, NodeResult } from '../../../dsl/dot/plan.ts';
import { fork, join } from '../../engine/branch.ts';
import type { ChunkedLoop, Scope } from '../../engine/engine.ts';
import { asQanatError } from '../../engine/errors.ts';
import { droppedOf } from '../fan-out/entries.ts';
import { runNodeStep } from '../run-step.ts';
import { runBranch } from './attractor/fan-out.ts';
import { AttractorRouter } from './attractor/router.ts';
import { branchesOf, endFromFault, endFromResult, runAtFormat1Pace } from './format-1.ts';
import { OwnRouter } from './own-router.ts';
import { LAUNCHED } from './report.ts';
import type { Arrival, Router, Visit } from './router.ts';
import { firstFailedValidator } from './validators.ts';

/** The rest of a walk, after the visits in `log`. */
export interface WalkChunk {
  step: DotStep;
  log: Visit[];
}

export function runDot(step: DotStep, scope: Scope): Promise<Json> {
  return step.branch ? runBranch(step, scope, (inner) => walkBranch(step, inner)) : runPipelineGraph(step, scope);
}

/** Its result is the text of the last node. If that did not pass, the step fails, with the text as the error's `output`. */
async function runPipelineGraph(step: DotStep, outer: Scope): Promise<Json> {
  const scope = { ...outer, branch: fork(outer.branch) };
  const walk = new Walk(step, scope);
  // Only the pipeline that was launched has a report. One that is called gives its text, like any callee.
  if (scope.path === LAUNCHED) scope.engine.records.dotNodes = walk.results;
  try {
    await scope.engine.runInChunks(walk.asLoop(), scope);
  } finally {
    join(outer.branch, scope.branch);
  }

  const { name, status, text, fault } = walk.router.last as NodeResult;
  if (status !== 'pass') {
    const output = status === 'error' ? `Pipeline failed at node '${name}': ${text}` : text;
    throw QanatError.from({ kind: 'rejected', message: '', ...fault, output });
  }
  for (const error of walk.router.errors?.() ?? [])
    outer.branch.dropped.push(droppedOf(QanatError.from(error), error.label ?? null, error.step ?? scope.path));
  const refusal = await firstFailedValidator(step.validators, text, outer);
  if (refusal === undefined) return text;
  const message = `Pipeline validator rejected completion: ${refusal.message}`;
  throw QanatError.from({ ...refusal, message, output: `${message}\n\n${text}` });
}

async function walkBranch(step: DotStep, scope: Scope) {
  const walk = new Walk(step, scope);
  await scope.engine.runInChunks(walk.asLoop(), scope);
  return { results: walk.results, router: walk.router };
}

/** Gives the visits that it adds. */
export async function walkChunk({ step, log }: WalkChunk, scope: Scope): Promise<Visit[]> {
  const walk = new Walk(step, scope);
  for (const visit of log) walk.restore(visit);
  for (const branch of branchesOf(log).slice(-1)) join(scope.branch, fork(branch));
  await walk.advance();
  return walk.withState(walk.log.slice(log.length));
}

class Walk {
  readonly log: Visit[] = [];
  /** Of every node and worker that has run, with branches before their fan-out. */
  readonly results: NodeResult[] = [];
  readonly router: Router;
  /** The node to run next. Undefined once the walk is over. */
  private current?: DotNode;
  private readonly indexes: Map<string, number>;

  constructor(
    private readonly step: DotStep,
    private readonly scope: Scope,
  ) {
    this.indexes = new Map(step.nodes.map(({ name }, index) => [name, index]));
    this.current = step.nodes[this.indexOf(step.start)];
    this.router = step.attractor ? new AttractorRouter(step, scope) : new OwnRouter(step, scope, this.indexes);
  }

  get hasNext(): boolean {
    const { current, scope, router, log } = this;
    return current !== undefined && !(scope.engine.history.isFull() && router.isWorthChild(current, log.length === 0));
  }

  asLoop(): ChunkedLoop<WalkChunk, Visit[] | undefined, void> {
    const { step, scope, log } = this;
    return {
      type: 'graph',
      whole: { step, log },
      advance: () => this.advance(),
      next: (visits = []) => {
        for (const visit of visits) this.restore(visit);
        for (const branch of branchesOf(visits)) join(scope.branch, branch);
        return this.current && { ...this.rest(), title: `from ${this.current.name}` };
      },
      result() {},
    };
  }

  /** Goes on until the walk is over or the history is full. */
  advance(): Promise<undefined> {
    const { step, scope } = this;
    return scope.config.context.format === undefined ? runAtFormat1Pace(this, step, scope) : this.visitAll();
  }

  async visitNext(): Promise<void> {
    const node = this.current as DotNode;
    const arrival = this.router.arrive(node);
    const { results, next } = this.router.leave(node, arrival, arrival && (await this.runNode(arrival)));
    this.add({
      node: this.indexOf(node.name),
      value: results,
      chose: next === undefined ? 'none' : this.indexOf(next),
    });
  }

  restore(visit: Visit): void {
    // Format 1 also listed the nodes that no edge leads to.
    if (visit.value === undefined) return void this.log.push(visit);
    this.router.restore(this.step.nodes[visit.node] as DotNode, visit);
    this.add(visit);
  }

  /** Makes visits ready for another workflow. */
  withState(visits: Visit[]): Visit[] {
    const { state } = this.router;
    return visits.map((visit, index) => (state && index === visits.length - 1 ? { ...visit, state } : visit));
  }

  private async visitAll(): Promise<undefined> {
    while (this.hasNext) {
      const withdraw = this.scope.engine.offerLoop('graph', () => this.rest());
      await this.visitNext().finally(withdraw);
    }
  }

  private rest() {
    const { step, scope, log, router } = this;
    const job: WalkChunk = { step, log: router.state ? this.withState(log.slice(-1)) : [...log] };
    return { job, scope, steps: [step] };
  }

  private add(visit: Visit): void {
    const { value = [], chose } = visit;
    this.log.push(visit);
    for (const result of value) this.results.push(result);
    this.current = chose === 'none' ? undefined : this.step.nodes[chose];
  }

  private async runNode({ step, path, input }: Arrival): Promise<NodeEnd> {
    try {
      return endFromResult(step, input, await runNodeStep(step, { ...this.scope, path, pipe: input }));
    } catch (error) {
      const end = endFromFault(asQanatError(error).fault);
      if (end === undefined) throw error;
      return end;
    }
  }

  private indexOf(name: string): number {
    return this.indexes.get(name) as number;
  }
}
