import { QanatError } from '../../common/errors.ts';
import type { Ended } from './launch.ts';

const KEPT_CHARACTERS = 4000;

/** The end of a stream, marked if there was more. Mask first: the cut may fall inside a secret. */
export function endOf(text: string): string {
  return text.length <= KEPT_CHARACTERS ? text : `…${text.slice(1 - KEPT_CHARACTERS).replace(/^[\udc00-\udfff]/, '')}`;
}

/** The error for a command whose exit code is not one of success. */
export function exitError({ code, stderr, hint }: Ended): QanatError {
  const end = endOf(stderr).trimEnd();
  const message = [`The command exited with code ${code}${end ? ':' : '.'}`, end, hint].filter(Boolean).join('\n');
  return new QanatError('shell', message, { code, stderr: end });
}
