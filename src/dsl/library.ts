import type { Definition } from './definition.ts';
import type { Diagnostic } from './errors.ts';
import { didYouMean } from './nearest.ts';

const MAX_NAMES_LISTED = 10;

/** The pipelines that a name can refer to. */
export interface Library {
  /** Those that declare this name. More than one is a mistake. */
  find(name: string): Definition[];
  /** Every file, read. This is the slow way, for lists and for messages. */
  all(): Definition[];
}

/** A library in which each name is taken from the first of these that has it. */
export function layered(...libraries: Library[]): Library {
  return {
    find(name) {
      for (const library of libraries) {
        const found = library.find(name);
        if (found.length > 0) return found;
      }
      return [];
    },
    all: () => libraries.flatMap((library) => library.all()),
  };
}

export function libraryOf(definitions: Definition[]): Library {
  return { find: (name) => definitions.filter((definition) => definition.name === name), all: () => definitions };
}

/** Why a name leads to no single pipeline. */
export function explainMiss(name: string, library: Library): string {
  const twins = library.find(name).map(({ source }) => source.file);
  if (twins.length > 0) return `The pipeline '${name}' is declared by ${twins.join(' and by ')}. Rename all but one.`;

  const all = library.all();
  const namesake = all.find(({ source }) => source.file.replace(/^.*\/|\.\w+$/g, '') === name);
  const start = `There is no pipeline named '${name}'.`;
  if (namesake?.name !== undefined)
    return `${start} A pipeline goes by the name that it declares, and ${namesake.source.file} declares '${namesake.name}'.`;
  const [mistake]: Diagnostic[] = namesake?.diagnostics ?? [];
  if (mistake) return `${start} The file of that name is broken: ${mistake.file}:${mistake.line}: ${mistake.message}`;

  const names = [...new Set(all.flatMap((definition) => definition.name ?? []))];
  const known = names.length === 0 || names.length > MAX_NAMES_LISTED ? '' : ` The pipelines are ${names.join(', ')}.`;
  return start + (didYouMean(name, names) || known);
}
