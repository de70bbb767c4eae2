/** What each kind of step is made of. Every analysis and check walks a plan through these. */
import { stepsOfWork } from '../dot/work.ts';
import { parseExpression } from '../expression/parse.ts';
import { type Reference, references } from '../expression/syntax.ts';
import type { Argument, Pipeline, Secret, Step, Target } from '../plan.ts';
import { templateReferences } from '../template.ts';

/** A part of a step, with the keys under which YAML writes it. */
type Keyed<T> = T & { path: string[] };

/** An expression or a template. */
export type Formula = Keyed<{ source: string; isTemplate?: true }>;

export function childSteps(step: Step): Step[] {
  switch (step.kind) {
    case 'fold':
      return [step.do];
    case 'for_each':
      return [step.do, step.collect];
    case 'parallel':
      return [...step.branches.map((branch) => branch.do), step.collect];
    case 'steps':
      return step.steps;
    case 'graph':
      return step.nodes.map((node) => node.do);
    case 'dot':
      return [...step.nodes.map((node) => node.do), ...(step.validators ?? []).map(({ check }) => check)];
    case 'node':
      return [...stepsOfWork(step.work), ...(step.validators ?? []).map(({ check }) => check)];
    default:
      return [];
  }
}

export function topSteps(pipeline: Pipeline): Step[] {
  return [...pipeline.steps, ...(pipeline.finally ?? [])];
}

/** These steps and all inside them, each before its children. It does not follow calls. */
export function allSteps(steps: readonly Step[], found: Step[] = []): Step[] {
  for (const step of steps) {
    found.push(step);
    allSteps(childSteps(step), found);
  }
  return found;
}

export function targetsOf(step: Step): Keyed<Target>[] {
  if (step.kind === 'call') return [{ pipeline: step.pipeline, pass: step.pass, path: [] }];
  if (step.kind !== 'match') return [];
  const cases = Object.entries(step.cases).map(([label, target]) => ({ ...target, path: ['cases', label] }));
  return step.default ? [...cases, { ...step.default, path: ['default'] }] : cases;
}

/** The parts of a step that are a literal, an `!expr` or a `!secret`. */
export function argumentsOf(step: Step): Keyed<Argument | Secret>[] {
  const under = (prefix: string[], values: Record<string, Argument | Secret | undefined> = {}) =>
    Object.entries(values).flatMap(([key, value]) => (value ? [{ ...value, path: [...prefix, key] }] : []));
  switch (step.kind) {
    case 'tool':
      return under(['args'], step.args);
    case 'shell':
      return [...under([], { command: step.command, stdin: step.stdin, cwd: step.cwd }), ...under(['env'], step.env)];
    case 'agent':
    case 'call':
      return under([], { cwd: step.cwd });
    case 'fold':
    case 'for_each':
      return under([], 'expr' in step.over ? { over: step.over } : { items: step.over });
    default:
      return [];
  }
}

/** All that a step evaluates itself, leaving out its children. */
export function formulasOf(step: Step): Formula[] {
  return [
    ...keyed({ if: step.if }),
    ...ownFormulas(step),
    ...argumentsOf(step).flatMap((part) => ('expr' in part ? [{ source: part.expr, path: part.path }] : [])),
    ...targetsOf(step).flatMap(({ pass, path }) => keyed(pass, [...path, 'pass'])),
  ];
}

export function referencesOf({ source, isTemplate }: Formula): Reference[] {
  return isTemplate ? templateReferences(source) : references(parseExpression(source));
}

function ownFormulas(step: Step): Formula[] {
  switch (step.kind) {
    case 'transform':
      return keyed({ value: step.value });
    case 'match':
      return keyed({ on: step.on });
    case 'fold':
      return keyed({ init: step.init, until: step.until });
    case 'agent':
    case 'ask':
      return [{ source: step.prompt, path: ['prompt'], isTemplate: true }];
    case 'graph':
      return [
        ...step.nodes.flatMap((node) => keyed({ if: node.if }, ['nodes', node.name])),
        ...keyed({ result: step.result }),
      ];
    case 'fail':
      return [{ source: step.message, path: ['message'], isTemplate: true }];
    default:
      return [];
  }
}

function keyed(expressions: Record<string, string | undefined>, prefix: string[] = []): Formula[] {
  return Object.entries(expressions).flatMap(([key, source]) => (source ? [{ source, path: [...prefix, key] }] : []));
}
