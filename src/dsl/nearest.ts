import { distance } from 'fastest-levenshtein';

const LONGEST_NAME = 200;
const MOST_SUGGESTIONS = 3;

/** The names that `name` is most likely a misspelling of: at most three, all equally near, and none if none is near. */
export function nearest(name: string, names: Iterable<string>): string[] {
  if (name.length > LONGEST_NAME) return [];
  const typed = name.toLowerCase();
  let least = Math.max(1, Math.floor((typed.length + 1) / 3));
  let found: string[] = [];
  for (const candidate of names) {
    if (candidate === name || Math.abs(candidate.length - name.length) > least) continue;
    const edits = editsBetween(typed, candidate.toLowerCase());
    if (edits > least || edits >= Math.max(name.length, candidate.length)) continue;
    if (edits < least) found = [];
    least = edits;
    if (found.length < MOST_SUGGESTIONS && !found.includes(candidate)) found.push(candidate);
  }
  return found;
}

/** A sentence to append to a message, with a space before it, or `''` when no name is near. */
export function didYouMean(name: string, names: Iterable<string>): string {
  const found = nearest(name, names).map((candidate) => `'${candidate}'`);
  return found.length > 0 ? ` Did you mean ${found.join(' or ')}?` : '';
}

/** Two letters that changed places are one slip of the hand, though Levenshtein counts two. */
function editsBetween(a: string, b: string): number {
  const edits = distance(a, b);
  return edits === 2 && [...a].sort().join() === [...b].sort().join() ? 1 : edits;
}
