/** What is needed to go on from the journals and the workers of format 1. Such a journal has a file for each record. */
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoreErrno } from '../../system/files.ts';
import type { Liveness } from '../process/liveness.ts';
import type { Runner } from '../process/runner.ts';
import type { Records } from './records.ts';

/** Later ids are longer. */
const WORKER_ID = /^\w+-\w+-[0-9a-f]{10}$/;
const POLL_MS = 200;

/**
 * Format 1 kept a long key in a file of its own. Its supervisors named themselves in a `go` file, which they made
 * exclusively before the command. So once that name is taken, a command that has no runner will never get one.
 */
export function upgradeEntry<Entry extends { key: string; owner: string; via: string; runner?: Runner }>(
  journal: Records<object>,
  name: string,
  round: number,
  stored: Entry,
): Entry {
  const entry = stored.key === '' ? { ...stored, ...(journal.read(`${name}.place`) as object) } : stored;
  if (entry.via !== 'command' || entry.runner !== undefined) return entry;
  const go = `${name}.${round}.go`;
  if (!journal.has(go)) ignoreErrno(['ENOENT'], () => journal.put(go, 'null'));
  const runner = journal.read(go) as Runner | null | undefined;
  if (runner === null) return entry;
  return { ...entry, runner: runner ?? { id: `${entry.owner}.unknown`, pid: 0, timeoutMs: 0, stdout: 0, stderr: 0 } };
}

/**
 * A worker of format 1 cannot read a log, so beside a newer worker it could repeat an effect. None can start once the
 * folder has been upgraded, and this waits for those that were running before.
 */
export async function awaitOlderWorkers(liveness: Liveness, warn: (message: string) => void): Promise<void> {
  const isAnyAlive = () => readdirSync(liveness.folder).some((id) => WORKER_ID.test(id) && liveness.isAlive(id));
  if (!isAnyAlive()) return;
  warn('A worker of Qanat 0.1 still uses this project folder. This worker starts when that one has been stopped.');
  while (isAnyAlive()) await sleep(POLL_MS);
}
