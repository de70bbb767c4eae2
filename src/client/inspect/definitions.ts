import { own } from '../../common/json.ts';
import { targetsOf } from '../../dsl/analysis/plan-facts.ts';
import { namesAnyStep, namesStep } from '../../dsl/analysis/step-names.ts';
import type { Pipeline, Plan, Step } from '../../dsl/plan.ts';
import { isWithin, pathsAround } from './step-paths.ts';

export interface Definition {
  step: Step;
  file: string;
}

/** Finds a step in a plan by its path. The cases of a `match` have the same paths, and `file` tells them apart. */
export type FindDefinition = (path: string, file?: string) => Definition | undefined;

type Place = [segment: string, definition: Definition];

export function definitionFinder({ entry, pipelines }: Plan): FindDefinition {
  const inPipeline = (name: string): Place[] => {
    const { steps, finally: cleanUp = [], file } = own(pipelines, name) as Pipeline;
    return [...listed('steps', steps), ...listed('finally', cleanUp)].map(([segment, step]) => [
      segment,
      { step, file },
    ]);
  };
  const inStep = ({ step, file }: Definition): Place[] => [
    ...childrenOf(step).map(([segment, child]): Place => [segment, { step: child, file }]),
    ...[...new Set(targetsOf(step).map(({ pipeline }) => pipeline))].flatMap(inPipeline),
  ];
  const search = (path: string, places: Place[]): Definition[] =>
    places.flatMap(([segment, definition]) => {
      if (!isWithin(path, segment)) return [];
      return path === segment ? definition : search(path.slice(segment.length + 1), inStep(definition));
    });

  const top = inPipeline(entry);
  const known = new Map<string, Definition[]>();
  return (path, file) => {
    const pattern = path.replace(/\.do\[\d+\]/g, '.do[*]');
    if (!known.has(pattern)) known.set(pattern, search(pattern, top));
    const found = known.get(pattern)?.filter((each) => file === undefined || each.file === file) ?? [];
    return found.length === 1 ? found[0] : undefined;
  };
}

/** Whether `name` names a step of the plan, whatever data a run has. */
export function isNameInPlan(name: string, plan: Plan): boolean {
  return namesAnyStep(name, plan);
}

/** Whether a path is that of a step which the plan calls `name`, or is inside one. */
export function withinNamed(name: string, plan: Plan): (path: string) => boolean {
  const find = definitionFinder(plan);
  return (path) =>
    [path, ...pathsAround(path)].some((each) => namesStep(name, { path: each, output: find(each)?.step.output }));
}

const listed = (key: string, steps: Step[]) => steps.map((step, index): [string, Step] => [`${key}[${index}]`, step]);

function childrenOf(step: Step): [string, Step][] {
  const places = step.kind === 'steps' ? listed('steps', step.steps) : [];
  if ('do' in step) places.push(['do[*]', step.do]);
  if ('branches' in step) for (const branch of step.branches) places.push([`branches.${branch.name}`, branch.do]);
  if ('nodes' in step) for (const node of step.nodes) places.push([`nodes.${node.name}`, node.do]);
  if ('collect' in step) places.push(['collect', step.collect]);
  return places;
}
