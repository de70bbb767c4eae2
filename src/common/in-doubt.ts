import { QanatError } from './errors.ts';
import { shellWord } from './text.ts';

/** The error of a step that may or may not have done its work. */
export function inDoubt(why: string, { id }: { id: string }, step: string): QanatError {
  return new QanatError(
    'in_doubt',
    `It is not known whether this step took effect: ${why}. Check whether its work was done. If it was, continue with ` +
      `\`qanat retry ${shellWord(id)} --set ${shellWord(`${step}=RESULT`)}\`; if not, with \`qanat retry ${shellWord(id)} --from ${shellWord(step)}\`.`,
  );
}
