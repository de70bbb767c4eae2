import { LIMITS } from '../../common/limits.ts';
import { childSteps, targetsOf, topSteps } from '../analysis/walk.ts';
import { type Place, Unit } from '../checks/unit.ts';
import type { Plan, Step } from '../plan.ts';
import { explainNotFound, type Library } from './library.ts';
import type { Definition } from './source.ts';

/** A definition with all that it calls. It may have mistakes, and `checkProgram` reports them. */
export interface Program {
  plan: Plan;
  /** By name, the entry first. */
  units: Map<string, Unit>;
  /** Every file that was needed, those too broken to be a unit included. */
  definitions: Set<Definition>;
}

/** Finds what `entry` calls, at any depth. Without a library, a target other than itself is not checked. */
export function link(entry: Definition, library?: Library): Program {
  const linker = new Linker(library);
  const name = entry.name ?? '';
  linker.add(name, entry, 0);
  const { units, definitions } = linker;
  const pipelines = Object.fromEntries([...units].map(([name, unit]) => [name, unit.pipeline]));
  return { plan: { entry: name, pipelines }, units, definitions };
}

/** Walks depth first. Each method gives the height of what it walked: the most steps inside steps, through calls. */
class Linker {
  readonly units = new Map<string, Unit>();
  readonly definitions = new Set<Definition>();
  private readonly heights = new Map<string, number>();
  private readonly callers: string[] = [];

  constructor(private readonly library?: Library) {}

  add(name: string, definition: Definition, depth: number): number {
    this.definitions.add(definition);
    let height = 0;
    if (definition.pipeline) {
      const unit = new Unit(definition, definition.pipeline);
      this.units.set(name, unit);
      this.callers.push(name);
      height = this.walk(topSteps(unit.pipeline), unit, depth);
      this.callers.pop();
    }
    this.heights.set(name, height);
    return height;
  }

  private walk(steps: Step[], unit: Unit, depth: number): number {
    let height = 0;
    for (const step of steps) {
      height = Math.max(height, 1 + this.walk(childSteps(step), unit, depth + 1));
      for (const { pipeline, path } of targetsOf(step))
        if (pipeline)
          height = Math.max(height, 1 + this.follow(pipeline, unit, [step, [...path, 'pipeline']], depth + 1));
    }
    return height;
  }

  private follow(name: string, caller: Unit, place: Place, depth: number): number {
    const { library, callers } = this;
    if (callers.includes(name)) {
      const cycle = [...callers.slice(callers.indexOf(name)), name].join(' -> ');
      caller.error(
        place,
        `Pipelines may not call each other in a cycle: ${cycle}. For a loop, use a fold with 'until'.`,
      );
      return 0;
    }
    const known = this.heights.get(name);
    if (depth + (known ?? 1) - 1 > LIMITS.nesting) {
      caller.error(place, `Through this call, steps are over the nesting limit of ${LIMITS.nesting}.`);
      return 0;
    }
    if (known !== undefined || !library || caller.findings.isFull()) return known ?? 0;
    const [callee, duplicate] = library.find(name);
    if (callee && !duplicate) return this.add(name, callee, depth);
    caller.error(place, explainNotFound(name, library));
    return 0;
  }
}
