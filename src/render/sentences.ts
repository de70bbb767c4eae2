/** What the command line and the dashboard say in the same words. */
import type { Wait } from '../protocol/messages.ts';
import type { Answered } from '../protocol/records.ts';

const WAYS: Record<Answered['via'], string> = {
  cli: 'on the command line',
  dashboard: 'in the dashboard',
  link: 'with the answer link',
  mcp: 'over MCP',
  api: 'from a program',
};

export function answeredText({ by, via, at, comment }: Answered, time = at): string {
  return `Answered${by ? ` by ${by}` : ''} ${WAYS[via]}, at ${time}${comment ? `: ${comment}` : '.'}`;
}

export function waitText(wait: Wait, localTime: (time: string) => string): string {
  if ('until' in wait) return `sleeps until ${localTime(wait.until)}`;
  if ('event' in wait)
    return `waits for the event ${wait.event}${wait.key === undefined ? '' : ` with the key ${wait.key}`}`;
  const [first, ...others] = wait.holders ?? [];
  const held = first === undefined ? '' : `, held by ${first}${others.length > 0 ? ` and ${others.length} more` : ''}`;
  return `waits for the lock ${wait.lock}${held}`;
}
