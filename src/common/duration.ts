const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)?$/;

/** Milliseconds, from a number of seconds or a text such as `300ms`, `90s`, `15m`, `2h` or `1d`; else `undefined`. */
export function parseDuration(value: unknown): number | undefined {
  const match = typeof value === 'number' || typeof value === 'string' ? DURATION.exec(String(value)) : null;
  if (!match) return undefined;
  const exact = Number(match[1]) * UNIT_MS[(match[2] ?? 's') as keyof typeof UNIT_MS];
  // A short time must not round to 0, which timers read as "none".
  const ms = exact > 0 ? Math.max(1, Math.round(exact)) : 0;
  return Number.isSafeInteger(ms) ? ms : undefined;
}
