import { checkProgram } from './checks/index.ts';
import { refuseErrors } from './load/findings.ts';
import { link } from './load/link.ts';
import { INLINE_FILE, readDefinition } from './load/parse.ts';
import type { Pipeline } from './plan.ts';

export { type Diagnostic, type ErrorKind, QanatError } from '../common/errors.ts';
export type { Json, JsonMap } from '../common/json.ts';
export { evaluate } from './expression/compile.ts';
export type { Pipeline, Step } from './plan.ts';

/**
 * Reads a definition, and checks all that can be known from its own text. Tools, models and the pipelines that it
 * calls belong to a project, so they are checked by `qanat validate` and at launch.
 *
 * @throws a {@link QanatError} of kind `invalid`, with every mistake in `details.diagnostics`.
 */
export function parse(text: string, { file = INLINE_FILE }: { file?: string } = {}): Pipeline {
  const program = link(readDefinition(text, file));
  refuseErrors(checkProgram(program));
  return program.plan.pipelines[program.plan.entry] as Pipeline;
}
