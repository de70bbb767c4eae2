import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Diagnostic } from '../../common/errors.ts';
import { allSteps, targetsOf, topSteps } from '../../dsl/analysis/walk.ts';
import { checkProgram } from '../../dsl/checks/index.ts';
import { isError, ordered } from '../../dsl/load/findings.ts';
import { explainNotFound, type Library, layered } from '../../dsl/load/library.ts';
import { link } from '../../dsl/load/link.ts';
import { readDefinition } from '../../dsl/load/parse.ts';
import type { Definition } from '../../dsl/load/source.ts';
import type { Plan } from '../../dsl/plan.ts';
import { isFile } from '../file-names.ts';
import type { Project } from '../project.ts';
import { Folder, readDefinitionText, unreadable } from './folder.ts';
import { includeFor } from './includes.ts';
import type { CatalogSource } from './plan-request.ts';
import { definitionNamed, locateFile, registryOf } from './registry.ts';

interface Validation {
  /** The files that were asked for. What they call is checked too. */
  files: string[];
  /** Errors and warnings, in reading order. */
  diagnostics: Diagnostic[];
}

type Subject = [entry: Definition, library: Library];

/**
 * Checks files, folders or registered names, for any input. With no target, it checks the whole registry.
 * It throws only for a name that is not a pipeline's.
 */
export async function validatePipelines(
  project: Project,
  targets: readonly string[],
  catalogFor?: CatalogSource,
  /** A further check of each plan that has no other mistake. */
  checkPlan?: (plan: Plan) => Promise<Diagnostic[]>,
): Promise<Validation> {
  const registry = registryOf(project);
  const subjects =
    targets.length > 0 ? targets.flatMap((each) => subjectsOf(each, project, registry)) : allOf(registry);
  const found: Diagnostic[][] = [];
  for (const [entry, library] of subjects) {
    const program = link(entry, library);
    const unit = program.units.get(program.plan.entry);
    if (unit && targets.length === 0 && entry.name && library.find(entry.name).length > 1)
      unit.error([unit.pipeline, ['pipeline']], explainNotFound(entry.name, library));
    const catalog = unit && (await catalogFor?.(program.plan));
    const diagnostics = checkProgram(program, { catalog, isPassed: (name) => isPassed(name, entry, library) });
    found.push(diagnostics);
    if (checkPlan && !diagnostics.some(isError)) found.push(await checkPlan(program.plan));
  }
  return { files: subjects.map(([{ source }]) => source.file), diagnostics: ordered(found.flat()) };
}

function subjectsOf(target: string, project: Project, registry: Library): Subject[] {
  const isFolder = existsSync(target) && statSync(target).isDirectory();
  if (isFolder && registry.find(target).length === 0)
    return allOf(new Folder(project.root, resolve(target), 'deep').library(), registry);
  if (!isFile(target)) return [[definitionNamed(target, registry), registry]];
  const { path, file, folder } = locateFile(project, target);
  const library = layered(folder.library(), registry);
  try {
    return [[readDefinition(readDefinitionText(path, file), file, includeFor(project.root, file)), library]];
  } catch (error) {
    return [[unreadable(file, error), library]];
  }
}

function allOf(folder: Library, ...further: Library[]): Subject[] {
  const library = layered(folder, ...further);
  return folder.all().map((definition) => [definition, library]);
}

function isPassed(store: string, callee: Definition, library: Library): boolean {
  return library
    .all()
    .flatMap(({ pipeline }) => (pipeline ? allSteps(topSteps(pipeline)).flatMap(targetsOf) : []))
    .some(({ pipeline, pass }) => pipeline === callee.name && Object.hasOwn(pass, store));
}
