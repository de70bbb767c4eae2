/**
 * A command can outlive the worker that knew its secrets. The next worker cannot mask one that is lost, but it can tell
 * from a fingerprint whether the output holds it.
 */
import { QanatError } from '../../common/errors.ts';
import type { Settings } from '../../project/settings.ts';
import { digestOf } from '../../project/variables.ts';
import type { Fingerprint } from '../../protocol/settings.ts';
import type { AttemptResult } from '../journal/attempt.ts';

export function fingerprintOf(salt: string, name: string, value: string): Fingerprint {
  const sum = value.split('').reduce((total, unit) => total + unit.charCodeAt(0), 0);
  return { length: value.length, sum, digest: digestOf(salt, name, value) };
}

/** Only a stretch of the text with the right sum is hashed. */
export function holdsSecret(text: string, salt: string, name: string, { length, sum, digest }: Fingerprint): boolean {
  for (let end = 1, total = 0; end <= text.length; end++) {
    total += text.charCodeAt(end - 1) - (end > length ? text.charCodeAt(end - 1 - length) : 0);
    if (end >= length && total === sum && digestOf(salt, name, text.slice(end - length, end)) === digest) return true;
  }
  return false;
}

/** Puts an attempt in doubt, and drops its output, if that holds a lost secret. */
export function withoutLostSecrets(attempt: AttemptResult, { lostSecretIn }: Settings): AttemptResult {
  const failure = 'error' in attempt && attempt.error instanceof QanatError ? attempt.error.fault : {};
  const texts = Object.values('result' in attempt ? attempt.result : failure);
  const name = lostSecretIn?.(texts.join('\n'));
  if (!name) return attempt;
  return {
    unknown: `its output holds the secret ${name}, which this run has lost and so cannot mask`,
    recorded: attempt.recorded,
  };
}
