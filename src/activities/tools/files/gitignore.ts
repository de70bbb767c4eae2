import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { withFile } from './content.ts';

/** The rules of the .gitignore files that apply in a folder, the innermost first. */
export type Rules = { folder: string; patterns: Ignore }[];

export function isIgnored(rules: Rules, path: string, isFolder: boolean): boolean {
  for (const { folder, patterns } of rules) {
    const { ignored, unignored } = patterns.test(path.slice(join(folder, '/').length) + (isFolder ? '/' : ''));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** The rules inside a folder. If an outer file names the folder, it was entered on purpose, and that file does not apply. */
export function rulesInside(folder: string, outer: Rules): Rules {
  const kept = outer.filter((rule) => !isIgnored([rule], folder, true));
  let text: string;
  try {
    text = withFile(join(folder, '.gitignore'), (fd) => readFileSync(fd, 'utf8'));
  } catch {
    // As in git, one that is a link or cannot be read has no rules.
    return kept;
  }
  return [{ folder, patterns: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }, ...kept];
}
