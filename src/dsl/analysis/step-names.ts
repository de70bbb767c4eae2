import { own } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import type { Pipeline, Plan, Step } from '../plan.ts';
import { targetsOf, walkPlan } from './plan-facts.ts';

/** Whether `pattern` names a step: by its path, where `[*]` is any index, by its `output`, or by its node's name. */
export function namesStep(pattern: string, path: string, output?: string): boolean {
  if (pattern === output || path === `nodes.${pattern}` || path.endsWith(`.nodes.${pattern}`)) return true;
  if (!pattern.includes('[*]')) return pattern === path;
  const wanted = pattern.split(/(\[(?:\d+|\*)\])/);
  const actual = path.split(/(\[\d+\])/);
  return wanted.length === actual.length && wanted.every((part, index) => part === '[*]' || part === actual[index]);
}

/** Whether some run of the plan could have a step that `pattern` names. */
export function namesAnyStep(pattern: string, plan: Plan): boolean {
  const inside = (step: Step): [string, Step][] => [
    ...placesIn(step),
    ...targetsOf(step).flatMap(({ pipeline }) => placesOf(own(plan.pipelines, pipeline) as Pipeline)),
  ];
  const leadsOn = (rest: string, places: [string, Step][]): boolean =>
    places.some(([segment, step]) => {
      const start = rest.replace(/^do\[\d+\]/, 'do[*]').replace(/^(steps|finally)\[\*\]/, () => segment);
      return (
        start === segment || (start.startsWith(`${segment}.`) && leadsOn(start.slice(segment.length + 1), inside(step)))
      );
    });
  if (leadsOn(pattern, placesOf(own(plan.pipelines, plan.entry) as Pipeline))) return true;
  return [...walkPlan(plan)].some(
    ({ step }) => step.output === pattern || placesIn(step).some(([segment]) => segment === `nodes.${pattern}`),
  );
}

function placesOf({ steps, finally: cleanUp = [] }: Pipeline): [string, Step][] {
  return [...listed('steps', steps), ...listed('finally', cleanUp)];
}

/** The steps directly inside a step, each with the segment that it adds to a path. */
function placesIn(step: Step): [string, Step][] {
  const places: [string, Step][] = step.kind === 'steps' ? listed('steps', step.steps) : [];
  if ('do' in step) places.push(['do[*]', step.do]);
  if ('branches' in step) for (const branch of step.branches) places.push([`branches.${branch.name}`, branch.do]);
  if ('nodes' in step) for (const node of step.nodes) places.push([`nodes.${node.name}`, node.do]);
  for (const { name, do: node } of step.kind === 'dot' ? step.nodes : []) {
    const workers = 'planner' in node.work ? Math.min(node.work.maxTasks, LIMITS.dotBranches) : 0;
    for (let index = 0; index < workers; index++) places.push([`nodes.${name}_task_${index}`, node]);
  }
  if (step.kind === 'node' && 'planner' in step.work) places.push(['planner', step.work.planner.agent]);
  if ('validators' in step) for (const { id, check } of step.validators ?? []) places.push([`validators.${id}`, check]);
  if ('collect' in step) places.push(['collect', step.collect]);
  return places;
}

function listed(key: string, steps: Step[]): [string, Step][] {
  return steps.map((step, index) => [`${key}[${index}]`, step]);
}
