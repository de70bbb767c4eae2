import { didYouMean, nearest } from '../../common/text.ts';
import type { Definition } from './source.ts';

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

/** For an unknown name, the definitions that may have been meant: the file of that name, and the nearest names. */
export function similarTo(name: string, library: Library): Definition[] {
  const near = nearest(name, namesIn(library));
  return library.all().filter((each) => isFileNamed(name, each) || near.includes(each.name ?? ''));
}

/** Why a name leads to no single pipeline. */
export function explainNotFound(name: string, library: Library): string {
  const files = library.find(name).map(({ source }) => source.file);
  if (files.length > 0) return `The pipeline '${name}' is declared by ${files.join(' and by ')}. Rename all but one.`;

  const start = `There is no pipeline named '${name}'.`;
  const sameFileName = library.all().find((each) => isFileNamed(name, each));
  if (sameFileName?.name !== undefined)
    return `${start} A pipeline's name is the one that it declares, and ${sameFileName.source.file} declares '${sameFileName.name}'.`;
  const mistake = sameFileName?.diagnostics[0];
  if (mistake) return `${start} The file of that name is broken: ${mistake.file}:${mistake.line}: ${mistake.message}`;

  const names = namesIn(library);
  const known = names.length === 0 || names.length > MAX_NAMES_LISTED ? '' : ` The pipelines are ${names.join(', ')}.`;
  return start + (didYouMean(name, names) || known);
}

function namesIn(library: Library): string[] {
  return [...new Set(library.all().flatMap(({ name }) => name ?? []))];
}

function isFileNamed(name: string, { source }: Definition): boolean {
  return source.file.replace(/^.*\/|\.\w+$/g, '') === name;
}
