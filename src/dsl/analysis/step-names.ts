/** The ways in which `--from`, `--set`, a stub and any other STEP argument may name a step. */

import { own } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { patternOf, visitOf } from '../../common/step-paths.ts';
import { type ChildStep, childrenOf, listed } from '../kinds.ts';
import type { Pipeline, Plan, Step } from '../plan.ts';
import { couldRender } from '../template.ts';
import { asLabel, writtenLabel } from './label.ts';
import { walkPlan } from './plan-facts.ts';
import { labelTemplateOf, targetsOf } from './walk.ts';

/** A step of a run. `label` is its own or its item's, filled in. */
export interface StepName {
  path: string;
  output?: string;
  label?: string;
}

/** Whether `pattern` is the step's path, where `[*]` is any index, or its `output`, its label or its node's name, with or without the number of the visit. */
export function namesStep(pattern: string, { path, output, label }: StepName): boolean {
  if (pattern === output || pattern === label) return true;
  const isNode = (each: string) => `.${each}`.endsWith(`.nodes.${pattern}`);
  if (isNode(path) || (visitOf(path) > 1 && isNode(patternOf(path)))) return true;
  if (!pattern.includes('[*]')) return pattern === path;
  const wanted = pattern.split(/(\[(?:\d+|\*)\])/);
  const actual = path.split(/(\[\d+\])/);
  return wanted.length === actual.length && wanted.every((part, index) => part === '[*]' || part === actual[index]);
}

/** If a path is that of an `undo` or of a step in one: the path of the step that it undoes. */
export function undoneBy(path: string): string | undefined {
  // A branch or a node may have the name `undo`.
  const at = [...path.matchAll(/\.(?:(?:branches|nodes|validators)\.[^.]*|(undo)(?=\.|$))/g)].find(([, undo]) => undo);
  return at && path.slice(0, at.index);
}

/** Whether a path is that of a step in a `finally` or an `undo`. */
export function isCleanUp(path: string): boolean {
  return /(^|\.)finally\[\d+\]/.test(path) || (path.includes('.undo') && undoneBy(path) !== undefined);
}

/** Whether some run of the plan could have a step that `pattern` names. The start of an item does not count. */
export function namesAnyStep(given: string, plan: Plan): boolean {
  const pattern = given.replace(/@\d+(?=\.|$)/g, '');
  const inside = (step: Step): ChildStep[] => [
    ...childrenWithWorkers(step),
    ...targetsOf(step).flatMap(({ pipeline }) => stepsOf(own(plan.pipelines, pipeline) as Pipeline)),
  ];
  const isPathIn = (rest: string, children: ChildStep[]): boolean =>
    children.some(({ segment, step }) => {
      if (segment === undefined) return false;
      const path = rest.replace(/^do\[\d+\]/, 'do[*]').replace(/^(steps|finally)\[\*\]/, () => segment);
      return (
        path === segment || (path.startsWith(`${segment}.`) && isPathIn(path.slice(segment.length + 1), inside(step)))
      );
    });
  if (isPathIn(pattern, stepsOf(own(plan.pipelines, plan.entry) as Pipeline))) return true;
  return walkPlan(plan).some(
    ({ step }) =>
      step.output === given ||
      couldBeLabel(given, step) ||
      childrenWithWorkers(step).some(({ segment }) => segment === `nodes.${pattern}`),
  );
}

function couldBeLabel(text: string, step: Step): boolean {
  const label = writtenLabel(step);
  if (label === undefined) return false;
  return labelTemplateOf(step) === undefined ? asLabel(label) === text : couldRender(asLabel(label), text);
}

function stepsOf({ steps, finally: cleanUp = [] }: Pipeline): ChildStep[] {
  return [...listed('steps', steps), ...listed('finally', cleanUp)];
}

/** With the workers that a planner may start, which are nodes that the plan does not have. */
function childrenWithWorkers(step: Step): ChildStep[] {
  const workers = (step.kind === 'dot' ? step.nodes : []).flatMap(({ name, do: node }) => {
    const length = 'planner' in node.work ? Math.min(node.work.maxTasks, LIMITS.dotBranches) : 0;
    return Array.from({ length }, (_, index) => ({ segment: `nodes.${name}_task_${index}`, step: node }));
  });
  return [...childrenOf(step), ...workers];
}
