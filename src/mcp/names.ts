import { PIPELINE_PREFIX } from '../dsl/checks/launch-tools.ts';
import { sha256 } from '../system/hash.ts';

/** The strictest of the model APIs take 64 letters, digits, `_` and `-`, for a tool and for an argument. */
const MAX_LENGTH = 64;
const MARK_DIGITS = 12;
const MARKED = new RegExp(`-[0-9a-f]{${MARK_DIGITS}}$`);

/**
 * The name itself if every API takes it, and otherwise what is left of it with a digest of the whole. A name that
 * looks like the latter gets a digest too, so two names never meet, and none depends on which others exist.
 */
export function safeName(name: string): string {
  // The SDK drops an argument named __proto__.
  if (/^[\w-]+$/.test(name) && name.length <= MAX_LENGTH && !MARKED.test(name) && name !== '__proto__') return name;
  const stem = name.replace(/[^\w-]+/g, '_').slice(0, MAX_LENGTH - MARK_DIGITS - 1);
  return `${stem}-${sha256(name).slice(0, MARK_DIGITS)}`;
}

/** The name of a registered pipeline's tool, and then the one that an identity's `tools` may also use for it. */
export function toolNamesOf(pipeline: string): [string, string] {
  return [safeName(PIPELINE_PREFIX + pipeline), PIPELINE_PREFIX + pipeline];
}
