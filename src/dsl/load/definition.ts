import type { Diagnostic, Position } from '../../common/errors.ts';
import type { Pipeline, Step } from '../plan.ts';
import type { Source } from './source.ts';

/** One file as it was read: its pipeline, and beside it what only the static checks need. */
export interface Definition {
  source: Source;
  /** The declared name, which may be known even of a file that is broken. */
  name?: string;
  /** If there are errors, stand-ins fill its holes (an empty name, `null` for an expression), and it must not run. */
  pipeline?: Pipeline;
  /** What was found by reading this file alone. */
  diagnostics: Diagnostic[];
  /**
   * Where a part of a step or of the pipeline is written. `path` is in the keys of the YAML spelling, and `within`
   * picks the last of those keys, or an offset into the text of its value.
   */
  locate(owner: Step | Pipeline, path: readonly PropertyKey[], within?: number | 'key'): Position;
}

/** For a definition that knows no more than where each step starts. */
export const PLACE_OF_STEP: Definition['locate'] = (owner) => ('at' in owner ? owner.at : { line: 1, column: 1 });
