import { clip } from '../../dsl/clip.ts';
import { attemptEffect } from '../effect.ts';
import type { Scope } from '../scope.ts';
import type { Ending } from './ending.ts';

const FILE = '_search_results.md';
const MAX_FILES = 32;
const MAX_CHARS = 50_000;

/** Research tools leave their sources in a `_search_results.md`. Gives those that the branches mention. */
export async function searchResults(parts: Ending[], scope: Scope): Promise<string[]> {
  const words = parts.flatMap(({ text }) => (text.includes(FILE) ? text.split(/[\s"'`()<>[\],;:*]+/) : []));
  const paths = new Set(words.map((word) => word.replace(/\.$/, '')).filter((word) => word.endsWith(FILE)));
  const sections: string[] = [];
  for (const [index, path] of [...paths].slice(0, MAX_FILES).entries()) {
    // A model named the file, so it is read within a model's bounds. One that is not there was only a word.
    const effect = { type: 'tool', name: 'file__read', args: { path }, cwd: scope.cwd, untrusted: true } as const;
    const { fault, result } = await attemptEffect(effect, scope, `results.${index}`);
    if (fault === undefined) sections.push(`## ${path}\n\n${clip((result as { content: string }).content, MAX_CHARS)}`);
  }
  return sections;
}
