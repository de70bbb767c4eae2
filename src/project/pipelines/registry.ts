import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { type Diagnostic, QanatError } from '../../common/errors.ts';
import { isError } from '../../dsl/load/findings.ts';
import { explainNotFound, type Library } from '../../dsl/load/library.ts';
import type { Definition } from '../../dsl/load/source.ts';
import type { Pipeline } from '../../dsl/plan.ts';
import type { Project } from '../project.ts';
import { Folder } from './folder.ts';

const folders = new WeakMap<Project, Folder>();

/** The files under `pipelines/`, as they are now. */
export function registryOf(project: Project): Library {
  const folder = folders.get(project) ?? new Folder(project.root, join(project.root, 'pipelines'), 'deep');
  folders.set(project, folder);
  return folder.library();
}

/** The one definition with this name. Throws `invalid`, with the nearest names. */
export function definitionNamed(name: string, library: Library): Definition {
  const [found, duplicate] = library.find(name);
  if (!found || duplicate) throw new QanatError('invalid', explainNotFound(name, library));
  return found;
}

/** For a path from the current folder, gives the full `path`, the `file` from the project's root, and its folder. */
export function locateFile(project: Project, given: string): { path: string; file: string; folder: Folder } {
  const written = dirname(resolve(given));
  const parent = existsSync(written) ? realpathSync(written) : written;
  const path = join(parent, basename(given));
  return { path, file: relative(project.root, path), folder: new Folder(project.root, parent, 'flat') };
}

interface Listing {
  /** By name. */
  pipelines: Pipeline[];
  /** The first mistake of each file that cannot run. */
  broken: Diagnostic[];
}

/** The registered pipelines. It does not check the pipelines that they call; `validate` does. */
export function listPipelines(project: Project): Listing {
  const registry = registryOf(project);
  const definitions = registry.all();
  const counts = new Map<string | undefined, number>();
  for (const { name } of definitions) counts.set(name, (counts.get(name) ?? 0) + 1);

  const listing: Listing = { pipelines: [], broken: [] };
  for (const { name, pipeline, diagnostics, source } of definitions) {
    const mistake = diagnostics.find(isError);
    if (mistake) listing.broken.push(mistake);
    else if (pipeline && counts.get(name) === 1) listing.pipelines.push(pipeline);
    else {
      const message = explainNotFound(name ?? '', registry);
      listing.broken.push({ severity: 'error', file: source.file, line: 1, column: 1, message });
    }
  }
  listing.pipelines.sort((a, b) => (a.name < b.name ? -1 : 1));
  return listing;
}
