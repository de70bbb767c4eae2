/** Finds the steps of a run in its plan, which says what a record or an outcome does not. */
import { own } from '../../common/json.ts';
import { isWithin, pathsAround, patternOf } from '../../common/step-paths.ts';
import { asLabel, writtenLabel } from '../../dsl/analysis/label.ts';
import { walkPlan } from '../../dsl/analysis/plan-facts.ts';
import { namesAnyStep, namesStep } from '../../dsl/analysis/step-names.ts';
import { labelTemplateOf, targetsOf } from '../../dsl/analysis/walk.ts';
import { type ChildStep, childrenOf, listed } from '../../dsl/kinds.ts';
import type { Pipeline, Plan, Step } from '../../dsl/plan.ts';
import { templateReferences } from '../../dsl/template.ts';

export interface Definition {
  step: Step;
  file: string;
}

/** The steps that a path may lead to. There may be several, because the cases of a `match` have the same paths. */
export type FindDefinitions = (path: string) => Definition[];

type Child = ChildStep & Definition;

export function definitionFinder({ entry, pipelines }: Plan): FindDefinitions {
  const inPipeline = (name: string): Child[] => {
    const { steps, finally: cleanUp = [], file } = own(pipelines, name) as Pipeline;
    return [...listed('steps', steps), ...listed('finally', cleanUp)].map((child) => ({ ...child, file }));
  };
  const inStep = ({ step, file }: Definition): Child[] => [
    ...childrenOf(step).map((child) => ({ ...child, file })),
    ...[...new Set(targetsOf(step).map(({ pipeline }) => pipeline))].flatMap(inPipeline),
  ];
  const search = (path: string, children: Child[]): Definition[] =>
    children.flatMap((child) => {
      if (child.segment === undefined || !isWithin(path, child.segment)) return [];
      return path === child.segment ? child : search(path.slice(child.segment.length + 1), inStep(child));
    });

  const top = inPipeline(entry);
  const known = new Map<string, Definition[]>();
  return (path) => {
    const pattern = patternOf(path);
    const found = known.get(pattern) ?? search(pattern, top);
    known.set(pattern, found);
    return found;
  };
}

/** Undefined unless exactly one step fits. The file of its record tells the cases of a `match` apart. */
export function definitionAt(find: FindDefinitions, path: string, file?: string): Definition | undefined {
  const found = find(path).filter((each) => file === undefined || each.file === file);
  return found.length === 1 ? found[0] : undefined;
}

/** Whether `name` names a step of the plan whatever data a run has, so not by a label that is filled in. */
export function isNameInPlan(name: string, plan: Plan): boolean {
  const copy = structuredClone(plan);
  for (const { step } of walkPlan(copy))
    if (templateReferences(labelTemplateOf(step) ?? '').length > 0) step.label = '';
  return name !== '' && namesAnyStep(name, copy);
}

/** Whether a path is that of a step which the plan calls `name`, or is inside one. */
export function withinNamed(name: string, plan: Plan): (path: string) => boolean {
  const find = definitionFinder(plan);
  const isNamed = (path: string) =>
    namesStep(name, { path }) ||
    find(path).some(({ step }) =>
      namesStep(name, { path, output: step.output, label: asLabel(writtenLabel(step) ?? '') }),
    );
  return (path) => [path, ...pathsAround(path)].some(isNamed);
}
