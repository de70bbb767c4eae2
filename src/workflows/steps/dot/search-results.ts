import type { Json, JsonMap } from '../../../common/json.ts';
import { clip } from '../../../common/text.ts';
import type { NodeResult } from '../../../dsl/dot/plan.ts';
import type { Scope } from '../../engine/engine.ts';

const FILE = '_search_results.md';
const MAX_MENTIONED = 32;
const MAX_NEWEST = 8;
const MAX_CHARS = 50_000;

/**
 * Research tools leave their sources in a `_search_results.md`. Gives those that the branches mention, or else the
 * newest under `research/`.
 */
export async function searchResults(parts: NodeResult[], scope: Scope): Promise<string[]> {
  if (parts.length === 0) return [];
  const words = parts.flatMap(({ text }) => (text.includes(FILE) ? text.split(/[\s"'`()<>[\],;:*]+/) : []));
  const paths = new Set(words.map((word) => word.replace(/\.$/, '')).filter((word) => word.endsWith(FILE)));
  const mentioned = await readSections([...paths].slice(0, MAX_MENTIONED), scope, 'results');
  if (mentioned.length > 0) return mentioned;

  const search = { pattern: `research/*/${FILE}`, newest_first: true };
  const found = await look<{ matches: string[] }>('file__glob', search, scope, 'newest');
  return readSections(found?.matches.slice(0, MAX_NEWEST) ?? [], scope, 'newest');
}

async function readSections(paths: string[], scope: Scope, key: string): Promise<string[]> {
  const sections: string[] = [];
  for (const [index, path] of paths.entries()) {
    const file = await look<{ content: string }>('file__read', { path }, scope, `${key}.${index}`);
    if (file) sections.push(`## ${path}\n\n${clip(file.content, MAX_CHARS)}`);
  }
  return sections;
}

/** A model may have named the file, so it is read within a model's bounds. A name that is no file is ignored. */
async function look<T extends Json>(name: string, args: JsonMap, scope: Scope, key: string): Promise<T | undefined> {
  const { fault, result } = await scope.engine.effect(
    { type: 'tool', name, args, cwd: scope.cwd, untrusted: true },
    scope,
    key,
  );
  return fault === undefined ? (result as T) : undefined;
}
