import type { Diagnostic } from '../../common/errors.ts';
import { checkCommand } from '../command/check.ts';
import { ordered } from '../load/findings.ts';
import type { Program } from '../load/link.ts';
import type { Catalog } from './catalog.ts';
import { checkGate } from './gate.ts';
import { lintStep, suggestStrict } from './lint.ts';
import { checkNames } from './names.ts';
import { checkScopes, type Launch } from './scopes.ts';

interface CheckOptions extends Launch {
  /** Without one, tools, models and identities are taken on trust. */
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
      // The advice below is in the keys of YAML.
      if (unit.steps[0]?.kind === 'dot') continue;
      lintStep(step, unit);
      // A matter of style is not to be brought up at every launch.
      if (!options.input) suggestStrict(step, unit);
    }
  checkScopes(program, options);
  const read = [...program.definitions].flatMap(({ diagnostics }) => diagnostics);
  return ordered([...read, ...units.flatMap(({ findings }) => findings.list)]);
}
