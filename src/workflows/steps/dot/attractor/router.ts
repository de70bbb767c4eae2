/** The Attractor dialect: nodes run again and again, report outcomes, and share a context. */
import { type Fault, QanatError } from '../../../../common/errors.ts';
import { own, setOwn } from '../../../../common/json.ts';
import { LIMITS } from '../../../../common/limits.ts';
import { visitOf, visitPath } from '../../../../common/step-paths.ts';
import { plural } from '../../../../common/text.ts';
import { chooseEdge, testsOf } from '../../../../dsl/dot/attractor/condition.ts';
import { choiceOf, isSuccess } from '../../../../dsl/dot/attractor/report.ts';
import { fillPrompt } from '../../../../dsl/dot/attractor/variables.ts';
import type {
  DotEdge,
  DotNode,
  DotStep,
  NodeEnd,
  NodeResult,
  VisitInput,
  WalkState,
} from '../../../../dsl/dot/plan.ts';
import { toText } from '../../../../dsl/expression/values.ts';
import type { Scope } from '../../../engine/engine.ts';
import { subPath } from '../../../engine/scope.ts';
import { locate } from '../../record.ts';
import { resultOfNode } from '../result.ts';
import type { Arrival, Departure, Router, Visit } from '../router.ts';
import { NO_ANSWER } from './ends.ts';
import { remember, summaryOf } from './summary.ts';

type Last = NonNullable<WalkState['last']>;

export class AttractorRouter implements Router {
  state: WalkState;
  private readonly graph: NonNullable<DotStep['attractor']>;
  private readonly nodes: Map<string, DotNode>;
  private hasVisited = false;

  constructor(
    private readonly step: DotStep,
    private readonly scope: Scope,
  ) {
    this.graph = step.attractor as typeof this.graph;
    this.nodes = new Map(step.nodes.map((node) => [node.name, node]));
    this.state = { ...this.emptyState(), ...step.state, visits: {}, outcomes: {}, errors: {}, threads: {} };
  }

  get last(): NodeResult | undefined {
    return this.state.last;
  }

  arrive(node: DotNode): Arrival {
    const { state, scope } = this;
    const { name, do: step } = node;
    const count = (own(state.visits, name) ?? 0) + 1;
    const path = visitPath(subPath(scope, `nodes.${name}`), count);
    if (state.total >= LIMITS.dotVisits)
      throw new QanatError('limit', `The graph has made ${plural(LIMITS.dotVisits, 'visit')}, which is the limit.`);
    return { step: { ...step, visit: this.inputFor(node) }, path, input: state.last?.text ?? '' };
  }

  leave(node: DotNode, arrival: Arrival, end: NodeEnd): Departure {
    const { state } = this;
    const { step, path } = arrival;
    const result = resultOfNode(step, end);
    setOwn(state.visits, node.name, visitOf(path));
    state.total++;
    this.hasVisited = true;
    const { handler } = step.work;
    // A fan-in that no fan-out has led to has nothing to choose from.
    const passesOn = handler === 'conditional' || (handler === 'fan_in' && !step.visit?.branches);
    if (handler === 'exit') state.last = { ...result, report: { outcome: 'success' } };
    else if (!passesOn || state.last === undefined) this.takeIn(step, result, end);
    setOwn(state.outcomes, node.name, (state.last as Last).report.outcome);
    // The report of the run needs no texts, and a long loop would pile them up.
    const results = [...(end.parts ?? []), { ...result, path, text: '', fault: undefined }];
    return { results, next: this.unlessExhausted(this.nextAfter(node, end)) };
  }

  restore(_node: DotNode, { state = this.state }: Visit): void {
    this.state = state;
  }

  isWorthChild(): boolean {
    return this.hasVisited;
  }

  errors(): Fault[] {
    return Object.values(this.state.errors);
  }

  private emptyState(): WalkState {
    const { ctx } = this.scope;
    const written = fillPrompt(this.graph.goal, ctx, {});
    const goal = toText(own(ctx, 'goal') ?? (written || (own(ctx, 'input') ?? '')));
    const context = { 'graph.goal': goal };
    return { context, visits: {}, outcomes: {}, errors: {}, recent: [], worked: 0, threads: {}, restarts: 0, total: 0 };
  }

  private inputFor({ do: { work }, ...node }: DotNode): VisitInput {
    const { state, graph, scope } = this;
    const { context, memory, branches, recent, worked, last, restarts } = state;
    if (work.handler === 'fan_out') return { context, state: { context, recent, worked, last } };
    if (work.handler === 'fan_in') return { context, branches };
    if (work.handler !== 'agent') return { context };
    const fidelity = memory?.fidelity ?? node.fidelity ?? graph.fidelity ?? 'compact';
    if (fidelity !== 'full') return { context, summary: summaryOf(state, fidelity) };
    const thread = memory?.thread ?? node.thread ?? graph.thread ?? 'main';
    const conversation = `${thread} (${scope.path}${scope.attempt}, ${restarts})`;
    return { context, conversation, summary: summaryOf(state, fidelity, own(state.threads, conversation)) };
  }

  private takeIn({ name, work, visit }: Arrival['step'], result: NodeResult, end: NodeEnd): void {
    const { state } = this;
    const { updates, ...report } = end.report ?? { outcome: end.status === 'pass' ? 'success' : 'fail' };
    state.last = { ...result, summary: end.summary, report };
    state.branches = end.branches;
    const cleared = work.handler === 'question' ? NO_ANSWER : work.handler === 'command' && { 'tool.output': '' };
    state.context = { ...state.context, ...cleared, ...updates, last_stage: name };
    for (const branch of end.branches ?? []) state.outcomes = { ...state.outcomes, ...branch.outcomes };
    if (end.status === 'error' && end.fault) setOwn(state.errors, name, { label: name, ...end.fault });
    else if (own(state.errors, name)) delete state.errors[name];
    if (work.handler !== 'start') remember(state, work.handler, end);
    // A conversation keeps nothing of a visit that had an error.
    if (visit?.conversation && end.status !== 'error') setOwn(state.threads, visit.conversation, state.worked);
  }

  private nextAfter(node: DotNode, end: NodeEnd): string | undefined {
    const { work } = node.do;
    const edge = work.handler === 'exit' || work.handler === 'fan_out' ? undefined : this.edgeAfter(node, end);
    const { fidelity, thread } = edge ?? {};
    this.state.memory = { fidelity, thread };
    if (edge?.restarts) {
      const { visits, total, restarts, worked, last } = this.state;
      this.state = { ...this.emptyState(), visits, total, worked, last, restarts: restarts + 1 };
    }
    const hasFailed = this.last?.status !== 'pass';
    const next = work.handler === 'fan_out' ? work.converge : (edge?.to ?? (hasFailed ? node.retryTarget : undefined));
    // A branch ends where it leaves its own nodes.
    if (next !== undefined) return this.nodes.has(next) ? next : undefined;
    return hasFailed || this.step.branch ? undefined : this.afterGates();
  }

  private edgeAfter({ edges, do: { work } }: DotNode, { answer, status }: NodeEnd): DotEdge | undefined {
    const { last, context } = this.state;
    const choose = (among: DotEdge[]) => chooseEdge(among, (last as Last).report, { ...this.scope.ctx, ...context });
    if (work.handler !== 'question') return choose(edges);
    // Without an answer, the walk takes only an edge that is there for that.
    if (status !== 'pass') return choose(edges.filter((edge) => testsOf(edge).some(({ key }) => key === 'outcome')));
    return work.ask.choices ? edges.find((edge) => choiceOf(edge) === answer) : choose(edges);
  }

  /** Where the walk goes on, if it may not end yet. */
  private afterGates(): string | undefined {
    const { outcomes } = this.state;
    const unmet = this.graph.gates.find(({ name }) => !isSuccess(own(outcomes, name) ?? 'success'));
    if (unmet === undefined || unmet.target !== undefined) return unmet?.target;
    const { name } = unmet;
    const message = `The goal gate '${name}' last had the outcome ${own(outcomes, name)}, and there is no retry_target.`;
    return this.fail(name, new QanatError('rejected', message, { reason: 'reported' }));
  }

  private unlessExhausted(name: string | undefined): string | undefined {
    const { visits, last } = this.state;
    const most = name === undefined ? undefined : this.nodes.get(name)?.do.maxVisits;
    if (name === undefined || (own(visits, name) ?? 0) < (most as number)) return name;
    const before = last?.fault ? ` Before it, '${last.name}' failed: ${last.fault.message}` : '';
    const message = `The node '${name}' has had its ${plural(most as number, 'visit')}. To go on, raise its max_visits.`;
    return this.fail(name, new QanatError('exhausted', message + before));
  }

  /** Ends the run with an error at the last visit of a node. */
  private fail(name: string, error: QanatError): undefined {
    const { state, scope } = this;
    const node = this.nodes.get(name);
    const path = visitPath(subPath(scope, `nodes.${name}`), own(state.visits, name) ?? 1);
    if (node) locate(error, node.do, { ...scope, path });
    if (this.step.branch) throw error;
    state.last = { ...(state.last as Last), status: 'fail', fault: error.fault };
  }
}
