/** What open runs wait for, beyond what their own memos say. */
import type { Client } from '@temporalio/client';
import { HOLDERS_QUERY, locksId } from '../../protocol/coordination.ts';
import type { Wait } from '../../protocol/messages.ts';

const QUERY_TIMEOUT_MS = 3000;

/** Fills in who holds each lock. Only a worker can tell, so without one they stay as they are. */
export async function addHolders(client: Client, taskQueue: string, waits: Wait[]): Promise<void> {
  const locks = waits.filter((wait) => 'lock' in wait);
  const names = [...new Set(locks.map(({ name }) => name))];
  if (names.length === 0) return;
  const holders = await client
    .withDeadline(Date.now() + QUERY_TIMEOUT_MS, () =>
      client.workflow.getHandle(locksId(taskQueue)).query<string[][], [string[]]>(HOLDERS_QUERY, names),
    )
    .catch(() => undefined);
  if (Array.isArray(holders)) for (const wait of locks) wait.holders = holders[names.indexOf(wait.name)];
}
