import { isDot, readDot } from '../dot/read.ts';
import { readYaml } from '../yaml/pipeline.ts';
import { type Definition, type Include, Includes, Source } from './source.ts';

/** What a definition is called in messages when it came from no file. */
export const INLINE_FILE = '<definition>';

/** Reads one file by itself. It never throws for a mistake: those are in the result. */
export function readDefinition(text: string, file: string, include?: Include): Definition {
  const source = new Source(text, file);
  const includes = new Includes(include);
  return { ...(isDot(source) ? readDot : readYaml)(source, includes), includes: includes.sources };
}
