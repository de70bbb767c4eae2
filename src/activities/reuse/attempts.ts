import { keyParts, type Outcome } from '../../protocol/effects.ts';

type Keyed = Pick<Outcome, 'key' | 'step'>;

/** Leaves out the effects of every attempt that a deliberate retry replaced. */
export function lastAttempts<T extends Keyed>(effects: T[]): T[] {
  const last = new Map<string, number>();
  for (const effect of effects) {
    for (const [site, attempt] of attemptsOf(effect)) last.set(site, Math.max(attempt, last.get(site) ?? 0));
  }
  return effects.filter((effect) => attemptsOf(effect).every(([site, attempt]) => last.get(site) === attempt));
}

/** For each retrying step around an effect: that step, within the attempts around it, and its attempt. */
function attemptsOf({ key, step }: Keyed): [site: string, attempt: number][] {
  const { retries } = keyParts({ key, step });
  return [...retries.matchAll(/\.(\d+):(\d+)/g)].map(({ 1: length, 2: attempt, index }) => [
    `${step.slice(0, Number(length))}#${retries.slice(0, index)}`,
    Number(attempt),
  ]);
}
