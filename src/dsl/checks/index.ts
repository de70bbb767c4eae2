import type { Diagnostic } from '../../common/errors.ts';
import { allSteps } from '../analysis/walk.ts';
import { checkCommand } from '../command/check.ts';
import { ordered } from '../load/findings.ts';
import type { Program } from '../load/link.ts';
import { type Catalog, checkNames } from './catalog.ts';
import { checkGate } from './gate.ts';
import { lintStep, suggestStrict } from './lint.ts';
import { checkStores, type Launch } from './stores.ts';
import type { Unit } from './unit.ts';

interface CheckOptions extends Launch {
  /** Without one, tools, models and identities are not checked. */
  catalog?: Catalog;
  /** The launcher's identity. */
  identity?: string;
}

/** Every error and warning about a program, in reading order. */
export function checkProgram(program: Program, options: CheckOptions = {}): Diagnostic[] {
  const units = [...program.units.values()];
  for (const unit of units)
    for (const step of unit.steps) {
      checkGate(step, unit, program, options.identity ?? 'default');
      if (options.catalog) checkNames(step, unit, options.catalog);
      if (step.kind === 'shell' && 'expr' in step.command)
        for (const { message, offset } of checkCommand(step.command.expr))
          unit.error([step, ['command'], offset], message);
      // The warnings below name YAML keys, so they do not apply to DOT.
      if (unit.steps[0]?.kind === 'dot') continue;
      lintStep(step, unit);
      // Advice on style is given by `validate`, and not at every launch.
      if (!options.input) suggestStrict(step, unit);
    }
  for (const unit of units) checkUndos(unit);
  checkStores(program, options);
  const read = [...program.definitions].flatMap(({ diagnostics }) => diagnostics);
  return ordered([...read, ...units.flatMap(({ findings }) => findings.list)]);
}

function checkUndos(unit: Unit): void {
  const cleanUp = [...(unit.pipeline.finally ?? []), ...unit.steps.flatMap(({ undo }) => undo ?? [])];
  for (const step of new Set(allSteps(cleanUp)))
    if (step.undo)
      unit.error([step, ['undo'], 'key'], "A step in 'finally' or in an 'undo' is never undone. Remove its 'undo'.");
  // An agent's tools run again in any case, so its undo always has work to undo.
  for (const step of unit.steps)
    if (step.undo && (step.kind === 'shell' || step.kind === 'tool') && step.cache)
      unit.error(
        [step, ['cache'], 'key'],
        "A step with 'undo' cannot have 'cache': a later run would skip work that has been undone. Remove one.",
      );
}
