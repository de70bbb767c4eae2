import { readdirSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { Findings } from '../../dsl/load/findings.ts';
import type { Library } from '../../dsl/load/library.ts';
import { readDefinition } from '../../dsl/load/parse.ts';
import { type Definition, PLACE_OF_STEP, Source } from '../../dsl/load/source.ts';
import { readTextFile } from '../../system/files.ts';
import { PIPELINE_EXTENSION, TEST_FILE } from '../file-names.ts';
import { includeFor } from './includes.ts';

/** Two saves this close together can have the same timestamp, so a file that is younger than this is read again. */
const TIMESTAMP_PRECISION_MS = 2000;

const MAY_INCLUDE = /!file|"\s*@|prompt_file/;

/** A file whose text is parsed only when it is asked for. */
interface Entry {
  stamp?: string;
  text: string;
  definition(): Definition;
}

function isDefinitionFile(name: string): boolean {
  return PIPELINE_EXTENSION.test(name) && !TEST_FILE.test(name);
}

/** The definitions in one folder. It remembers what it has read, and reads again only what has changed. */
export class Folder {
  private entries = new Map<string, Entry>();

  constructor(
    private readonly root: string,
    private readonly path: string,
    private readonly depth: 'deep' | 'flat',
  ) {}

  /** The folder is read at the first look-up, so a pipeline that calls no other reads nothing. */
  library(): Library {
    let scanned: Entry[] | undefined;
    const entries = () => {
      scanned ??= this.scan();
      return scanned;
    };
    const all = () => entries().map((entry) => entry.definition());
    return {
      all,
      find(name) {
        const isNamed = (definition: Definition) => definition.name === name;
        const likely = entries().filter(({ text }) => text.includes(name));
        const found = likely.map((entry) => entry.definition()).filter(isNamed);
        // A name can be written with escapes, or be taken from the name of the file.
        return found.length > 0 ? found : all().filter(isNamed);
      },
    };
  }

  private scan(): Entry[] {
    const known = this.entries;
    this.entries = new Map();
    const seen = new Set<string>();
    const visit = (path: string) => {
      const stats = statOf(path);
      // Symbolic links can lead in a circle, or to one file twice.
      const identity = `${stats?.dev}:${stats?.ino}`;
      if (!stats || seen.has(identity)) return;
      if (stats.isDirectory() && (this.depth === 'deep' || path === this.path)) {
        seen.add(identity);
        for (const name of namesIn(path)) visit(join(path, name));
      } else if (stats.isFile() && isDefinitionFile(path)) {
        seen.add(identity);
        const stamp = `${identity}:${stats.size}:${stats.ctimeMs}`;
        // What a file includes may have changed without it.
        const old = MAY_INCLUDE.test(known.get(path)?.text ?? '') ? undefined : known.get(path);
        const entry = old?.stamp === stamp ? old : this.read(path, old);
        this.entries.set(path, {
          ...entry,
          stamp: Date.now() - stats.ctimeMs > TIMESTAMP_PRECISION_MS ? stamp : undefined,
        });
      }
    };
    visit(this.path);
    return [...this.entries.values()];
  }

  private read(path: string, old?: Entry): Entry {
    const file = relative(this.root, path);
    try {
      const text = readDefinitionText(path, file);
      if (old && text !== '' && text === old.text) return old;
      let parsed: Definition | undefined;
      return { text, definition: () => (parsed ??= readDefinition(text, file, includeFor(this.root, file))) };
    } catch (error) {
      const definition = unreadable(file, error);
      return { text: '', definition: () => definition };
    }
  }
}

/** Refuses a file that is too large before reading it. */
export function readDefinitionText(path: string, file: string): string {
  if ((statOf(path)?.size ?? 0) <= LIMITS.definitionBytes) return readTextFile(path, file);
  throw new QanatError('invalid', `${file} is over the size limit of ${formatBytes(LIMITS.definitionBytes)}.`);
}

/** The definition of a file that could not be read. */
export function unreadable(file: string, error: unknown): Definition {
  if (!(error instanceof QanatError)) throw error;
  const findings = new Findings(new Source('', file));
  findings.error(0, error.message);
  return { source: findings.source, diagnostics: findings.list, locate: PLACE_OF_STEP };
}

/** Hidden files are left out: editors keep their locks and backups there. A folder that cannot be listed is empty. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => !name.startsWith('.') && name !== 'node_modules')
      .sort();
  } catch {
    return [];
  }
}

export function statOf(path: string) {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}
