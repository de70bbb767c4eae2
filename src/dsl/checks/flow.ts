import { type Formula, formulasOf, referencesOf } from '../analysis/walk.ts';
import type { FoldStep, ForEachStep, Pipeline, Step } from '../plan.ts';
import { flowOfGraph } from './graph-flow.ts';
import { knowledgeOf } from './lookup.ts';
import type { Reads } from './reads.ts';
import { ANYTHING, inside, type Knowledge, type Scope } from './scope.ts';

const DROPPED: [string, Knowledge] = ['dropped', ANYTHING];

/** Walks a pipeline as the interpreter would, with what is known of each value in place of the value. */
export class Flow {
  constructor(
    private readonly reads: Reads,
    /** Is told of each call and match, and whether its targets are certain to run. */
    private readonly onCall: (step: Step, isCertain: boolean) => void,
  ) {}

  pipeline({ steps, finally: last = [] }: Pipeline, scope: Scope): void {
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
      if (!isRepeated(formula) && !isOfNodes(formula)) this.reads.check(step, formula, scopeOf(formula, outer, scope));
    const result = this.body(step, scope);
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
        if (step.schema) return { type: { type: 'object', fields: step.schema.fields } };
        return step.kind === 'shell' && step.parse === 'auto' ? { isUnparsed: true } : ANYTHING;
      case 'call':
      case 'match':
        this.onCall(step, scope.isCertain && step.kind === 'call');
        return ANYTHING;
      case 'steps':
        return this.sequence(step.steps, inside(scope));
      case 'fold': {
        const round = roundOf(step, scope, [['acc', ANYTHING]]);
        if (step.do.output !== undefined) round.stores.set(step.do.output, ANYTHING);
        this.step(step.do, round);
        for (const formula of formulasOf(step).filter(isRepeated)) this.reads.check(step, formula, round);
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
      case 'fail':
      case 'dot':
      case 'node':
        return ANYTHING;
    }
  }
}

/** True of what is evaluated in each round of its step, and not before them. */
function isRepeated({ path: [key] }: Formula): boolean {
  return key === 'until';
}

/** True of what a graph evaluates over the stores of its nodes. */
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
  const isSpared = step.kind === 'fold' ? step.maxItems === 0 : step.onError === 'continue';
  const item = { type: list.type?.type === 'list' ? list.type.of : undefined };
  return inside(scope, [['item', item], ...locals], !isEmpty && !isSpared);
}
