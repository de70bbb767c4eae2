import { type JsonMap, own } from '../../common/json.ts';
import { targetsOf } from '../analysis/walk.ts';
import type { Program } from '../load/link.ts';
import type { Step } from '../plan.ts';
import { Flow } from './flow.ts';
import { Reads } from './reads.ts';
import { Bindings, type Knowledge, type Scope } from './scope.ts';
import type { Unit } from './unit.ts';

/** A callee is checked once for each different `pass`, up to this many, which keeps the work linear. */
const MAX_PASSES = 16;

export interface Launch {
  /** With its defaults. Absent when it is not known, as in `validate`. */
  input?: JsonMap;
  /** For an unknown input: whether some other pipeline calls the entry with a store of this name. */
  isPassed?(name: string): boolean;
}

/** Follows the stores from the entry's input through every call, and reports each read of one that nothing sets. */
export function checkStores({ plan, units }: Program, { input, isPassed = () => false }: Launch): void {
  const entry = units.get(plan.entry);
  if (!entry) return;
  const { inputs } = entry.pipeline;
  const stores = storesOf(entry, Object.keys(input ?? inputs ?? {}), input);
  const pending: [Unit, Pick<Scope, 'stores' | 'isOpen' | 'isCertain' | 'caller'>][] = [
    [entry, { stores, isOpen: !input && !inputs, isCertain: true }],
  ];
  const passes = new Map([...units.values()].map((unit) => [unit, new Set<string>()]));

  for (const [unit, start] of pending) {
    const onCall = (step: Step, isCertain: boolean) => {
      for (const { pipeline, pass, path } of targetsOf(step)) {
        const callee = units.get(pipeline);
        const seen = callee && passes.get(callee);
        if (!callee || !seen) continue;
        const names = Object.keys(pass);
        for (const [name, field] of Object.entries(callee.pipeline.inputs ?? {})) {
          if (Object.hasOwn(pass, name) || (field.required === false && field.default === undefined)) continue;
          names.push(name);
          if (field.default === undefined)
            unit.error([step, [...path, 'pipeline']], `'${pipeline}' needs the input '${name}'. Add it to 'pass'.`);
        }
        const key = JSON.stringify([isCertain, names.sort()]);
        if (seen.size >= MAX_PASSES || seen.has(key)) continue;
        seen.add(key);
        pending.push([
          callee,
          { stores: storesOf(callee, names), isOpen: false, isCertain, caller: unit.pipeline.name },
        ]);
      }
    };
    new Flow(new Reads(unit, isPassed), onCall).pipeline(unit.pipeline, { ...start, locals: new Bindings(), pipe: {} });
  }
}

function storesOf({ pipeline: { inputs = {} } }: Unit, names: string[], values: JsonMap = {}): Bindings {
  return new Bindings(
    names.map((name): [string, Knowledge] => {
      const value = own(values, name);
      return [
        name,
        { type: own(inputs, name), isEmptyList: (Array.isArray(value) && value.length === 0) || undefined },
      ];
    }),
  );
}
