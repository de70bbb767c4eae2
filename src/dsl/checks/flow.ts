import { LIMITS } from '../../common/limits.ts';
import { type Formula, formulasOf, isRepeated, referencesOf } from '../analysis/walk.ts';
import { dagOf, inOrder } from '../graph/dag.ts';
import { ancestorsOf, NodeSet } from '../graph/node-set.ts';
import type { GraphNode, GraphStep } from '../graph/plan.ts';
import { ERRORS } from '../graph/state.ts';
import { expressions, lockFormulas } from '../kinds.ts';
import type { FoldStep, ForEachStep, Pipeline, Step } from '../plan.ts';
import type { Reads } from './reads.ts';
import { ANYTHING, Bindings, inside, type Knowledge, knowledgeOf, type Scope } from './scope.ts';

const DROPPED: [string, Knowledge] = ['dropped', ANYTHING];
const QUESTION: [string, Knowledge] = [
  'question',
  { type: { type: 'object', fields: { url: { type: 'string' }, prompt: { type: 'string' } } } },
];
const ACC: [string, Knowledge] = ['acc', ANYTHING];

/** Walks a pipeline as the interpreter would, with what is known of each value in place of the value. */
export class Flow {
  constructor(
    private readonly reads: Reads,
    /** Called for each call and match, with whether its targets are certain to run. */
    private readonly onCall: (step: Step, isCertain: boolean) => void,
  ) {}

  pipeline(pipeline: Pipeline, scope: Scope): void {
    const { steps, finally: last = [], computed = {} } = pipeline;
    for (const formula of [...expressions(computed), ...lockFormulas(pipeline)])
      this.reads.check(pipeline, formula, scope);
    this.sequence(steps, scope);
    scope.stores.set('error', ANYTHING);
    this.sequence(last, scope);
  }

  private sequence(steps: Step[], outer: Scope): Knowledge {
    const scope = { ...outer };
    for (const step of steps) {
      scope.pipe = this.step(step, scope);
      if (step.output !== undefined) scope.stores.set(step.output, scope.pipe);
      if (step.kind !== 'fail') continue;
      if (step.if === undefined) scope.isCertain = false;
      // The author tests for these stores, and has a message of their own for when one is missing.
      else
        for (const { name, fields, optional } of referencesOf({ source: step.if, path: [] }))
          if (name === 'ctx' && !fields[0] && optional[0]) scope.stores.set(optional[0].name, ANYTHING);
    }
    return scope.pipe;
  }

  private step(step: Step, outer: Scope): Knowledge {
    const scope = step.if === undefined ? outer : { ...outer, isCertain: false };
    for (const formula of formulasOf(step))
      if (!isRepeated(step, formula) && !isOfNodes(formula))
        this.reads.check(step, formula, scopeOf(formula, outer, scope));
    const own = this.body(step, scope);
    const result = step.isolate ? isolated(own) : own;
    if (step.undo) {
      // It counts as certain to run, so that a mistake in it is an error now, and not in the middle of a rollback.
      const done = { ...inside(scope), pipe: result };
      if (step.output !== undefined) done.stores.set(step.output, result);
      this.step(step.undo, done);
    }
    return step.if === undefined ? result : ANYTHING;
  }

  private body(step: Step, scope: Scope): Knowledge {
    switch (step.kind) {
      case 'transform':
        return knowledgeOf(step.value, scope);
      case 'tool':
      case 'shell':
      case 'agent':
      case 'ask':
      case 'workflow':
      case 'activity':
        if (step.kind === 'ask' && step.notify) this.step(step.notify, inside(scope, [QUESTION]));
        if (step.schema) return { type: { type: 'object', fields: step.schema.fields } };
        return step.kind === 'shell' && step.parse === 'auto' ? { isUnparsed: true } : ANYTHING;
      case 'call':
      case 'match':
        this.onCall(step, scope.isCertain && step.kind === 'call');
        return ANYTHING;
      case 'steps':
        return this.sequence(step.steps, inside(scope));
      case 'fold':
      case 'repeat': {
        const round = step.kind === 'fold' ? roundOf(step, scope, [ACC]) : inside(scope, [ACC]);
        if (step.do.output !== undefined) round.stores.set(step.do.output, ANYTHING);
        this.step(step.do, round);
        for (const formula of formulasOf(step)) if (isRepeated(step, formula)) this.reads.check(step, formula, round);
        return ANYTHING;
      }
      case 'for_each': {
        const { type: of } = this.step(step.do, roundOf(step, scope, []));
        return this.step(step.collect, { ...inside(scope, [DROPPED]), pipe: { type: of && { type: 'list', of } } });
      }
      case 'parallel': {
        const branch = inside(scope, [], step.onError !== 'continue');
        const results = step.branches.map(({ name, do: each }): [string, Knowledge] => [name, this.step(each, branch)]);
        return this.step(step.collect, { ...inside(scope, [DROPPED, ...results]), pipe: ANYTHING });
      }
      case 'graph':
        flowOfGraph(step, scope, this.reads, (child, own) => this.step(child, own));
        return ANYTHING;
      case 'sleep':
        return scope.pipe;
      case 'remote_call':
      case 'wait':
      case 'fail':
      case 'dot':
      case 'node':
        return ANYTHING;
    }
  }
}

function isolated({ type: result = { type: 'any' } }: Knowledge): Knowledge {
  const text = { type: 'string' } as const;
  return { type: { type: 'object', fields: { result, diff: text, files: { type: 'list', of: text } } } };
}

/** True for an expression that a graph evaluates over the stores of its nodes. */
function isOfNodes({ path: [key] }: Formula): boolean {
  return key === 'nodes' || key === 'result';
}

function scopeOf({ path: [key] }: Formula, outer: Scope, body: Scope): Scope {
  if (key === 'if') return outer;
  return key === 'cases' || key === 'default' ? { ...body, isCertain: false } : body;
}

/** A loop counts as certain to run unless its list is known to be empty, or its failures are dropped. */
function roundOf(step: FoldStep | ForEachStep, scope: Scope, locals: [string, Knowledge][]): Scope {
  const { over } = step;
  const list = 'expr' in over ? knowledgeOf(over.expr, scope) : ANYTHING;
  const isEmpty = 'expr' in over ? list.isEmptyList : Array.isArray(over.value) && over.value.length === 0;
  const maySkip = step.kind === 'fold' ? step.maxItems === 0 : step.onError === 'continue';
  const item = { type: list.type?.type === 'list' ? list.type.of : undefined };
  return inside(scope, [['item', item], ...locals], !isEmpty && !maySkip);
}

/** Walks the nodes of a graph, each in a scope that has what its ancestors write and nothing that other nodes do. */
function flowOfGraph(step: GraphStep, scope: Scope, reads: Reads, walk: (step: Step, scope: Scope) => Knowledge) {
  const { nodes } = step;
  if (nodes.length > LIMITS.graphNodes) return;
  const dag = dagOf(nodes);
  const ancestors = ancestorsOf(dag);
  const writers = new Map<string, NodeSet>();
  const everyone = new NodeSet(nodes.length);
  for (const [place, { name, into, continueOnFail }] of nodes.entries()) {
    everyone.add(place);
    for (const store of [name, into, continueOnFail && ERRORS]) {
      if (store !== undefined) writers.set(store, (writers.get(store) ?? new NodeSet(nodes.length)).add(place));
    }
  }
  const results = new Map<string, Knowledge>();

  const seeing = (seen: NodeSet, reader?: GraphNode): Scope => ({
    ...scope,
    stores: new Bindings([], {
      get: (name) => (writers.get(name)?.meets(seen) ? (results.get(name) ?? ANYTHING) : scope.stores.get(name)),
      *names() {
        yield* writers.keys();
        yield* scope.stores.names();
      },
    }),
    whyUnseen(name) {
      // A node may read an input that has the name of a store that it writes.
      const [writer] = name === reader?.name || name === reader?.into ? [] : (writers.get(name)?.without() ?? []);
      if (writer === undefined || reader === undefined) return scope.whyUnseen?.(name);
      return `No node that '${reader.name}' needs writes '${name}'. Add '${nodes[writer]?.name}' to its needs.`;
    },
  });

  const certain = new Set<number>();
  const mayEnd = nodes.some(({ end }) => end);
  for (const place of inOrder(dag)) {
    const node = nodes[place] as GraphNode;
    const needs = dag.needs[place] ?? [];
    // A misspelt need is already reported. Do not also report the stores that it would have given.
    const seen = needs.length < node.needs.length ? everyone : (ancestors[place] as NodeSet);
    const isReached = scope.isCertain && (needs.length === 0 || (!mayEnd && needs.some((need) => certain.has(need))));
    const pipe =
      node.needs.length === 0 ? scope.pipe : (node.needs.length === 1 && results.get(node.needs[0] ?? '')) || ANYTHING;
    const own = { ...seeing(seen, node), pipe, isCertain: isReached };
    if (node.if !== undefined) reads.check(step, { source: node.if, path: ['nodes', node.name, 'if'] }, own);
    else if (isReached) certain.add(place);
    const result = walk(node.do, { ...own, isCertain: certain.has(place) && !node.continueOnFail });
    results.set(node.name, node.continueOnFail ? ANYTHING : result);
  }
  if (step.result !== undefined) reads.check(step, { source: step.result, path: ['result'] }, seeing(everyone));
}
