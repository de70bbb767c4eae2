/** What can be told of a checked plan without running it. Workflows use it, so it is light and remembers its answers. */
import { own, setOwn } from '../../common/json.ts';
import { parseExpression } from '../expression/parse.ts';
import type { Node } from '../expression/syntax.ts';
import { STEP_KINDS } from '../kinds.ts';
import type { Pipeline, Pipelines, Plan, Step, ToolStep } from '../plan.ts';
import {
  allSteps,
  argumentsOf,
  calledSteps,
  childSteps,
  formulasOf,
  perPlan,
  referencesOf,
  targetsOf,
  topSteps,
} from './walk.ts';

export { spawnRange } from './spawns.ts';
export { childSteps, targetsOf } from './walk.ts';

/** True if neither the step nor anything that it holds or calls has an effect or takes time. */
export const isInstant: (step: Step, pipelines: Pipelines) => boolean = perPlan(
  (step, pipelines) =>
    !step.isolate &&
    !STEP_KINDS[step.kind].hasEffect &&
    !STEP_KINDS[step.kind].takesTime &&
    step.undo === undefined &&
    step.concurrency === undefined &&
    targetsOf(step).every(({ pipeline }) => own(pipelines, pipeline)?.concurrency === undefined) &&
    childSteps(step).every((child) => isInstant(child, pipelines)) &&
    targetsOf(step).every((target) => calledSteps(target, pipelines).every((called) => isInstant(called, pipelines))),
);

/** True if the step, or anything that it holds or calls, has an `undo`. */
export const holdsUndo: (step: Step, pipelines: Pipelines) => boolean = perPlan(
  (step, pipelines) =>
    step.undo !== undefined ||
    childSteps(step).some((child) => holdsUndo(child, pipelines)) ||
    targetsOf(step).some((target) => calledSteps(target, pipelines).some((called) => holdsUndo(called, pipelines))),
);

const namesRead = new WeakMap<Step, Set<string> | 'all'>();

/** Every name that a step or its children may read, as a store or bare. `all` if one of them reads the whole `ctx`. */
export function storesRead(step: Step): Set<string> | 'all' {
  let names = namesRead.get(step);
  if (!names) {
    const steps = allSteps([step]);
    const read = steps
      .flatMap(formulasOf)
      .flatMap(referencesOf)
      .map(({ name, fields, optional }) => (name === 'ctx' ? (fields[0] ?? optional[0])?.name : name));
    // The only stores of a DOT pipeline are its inputs, and any of them may fill a `{name}`.
    const isDot = steps.some(({ kind }) => kind === 'node');
    names = !isDot && read.every((name) => name !== undefined) ? new Set(read) : 'all';
    namesRead.set(step, names);
  }
  return names;
}

/** The pipelines that these steps may call, at any depth. */
export function calleesOf(steps: readonly Step[], pipelines: Pipelines): Pipelines {
  const callees: Pipelines = {};
  const pending = [steps];
  for (const next of pending)
    for (const { pipeline: name } of allSteps(next).flatMap(targetsOf)) {
      const callee = own(pipelines, name);
      if (!callee || own(callees, name)) continue;
      setOwn(callees, name, callee);
      pending.push(topSteps(callee));
    }
  return callees;
}

/** Each step of each pipeline once, however often it is called. */
export function walkPlan(plan: Plan): { step: Step; pipeline: Pipeline }[] {
  return Object.values(plan.pipelines).flatMap((pipeline) =>
    allSteps(topSteps(pipeline)).map((step) => ({ step, pipeline })),
  );
}

/** The variables that the plan names with `!secret`. */
export function secretsNamed(plan: Plan): string[] {
  const parts = walkPlan(plan).flatMap(({ step }) => argumentsOf(step));
  return [...new Set(parts.flatMap((part) => ('secret' in part ? [part.secret] : [])))];
}

export const usesCache = (plan: Plan): boolean => walkPlan(plan).some(({ step }) => 'cache' in step && step.cache);

const computed = new WeakMap<ToolStep, string[]>();

/** The arguments that come from data, but for lists that start with a literal. */
export function computedArguments(step: ToolStep): string[] {
  const isComputed = (node: Node) => (node.type === 'list' ? node.operands[0] : node)?.type !== 'literal';
  const names =
    computed.get(step) ??
    Object.entries(step.args).flatMap(([name, value]) =>
      'expr' in value && isComputed(parseExpression(value.expr)) ? [name] : [],
    );
  computed.set(step, names);
  return names;
}

/** Whether a run of it may move between workspaces. */
export const isPortable = ({ pipelines, entry }: Plan): boolean => own(pipelines, entry)?.portable === true;
