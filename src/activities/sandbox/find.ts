import { execFile } from 'node:child_process';
import { delimiter, isAbsolute } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../common/errors.ts';
import type { Settings } from '../../project/settings.ts';
import { findBubblewrap } from '../../system/programs/find.ts';
import { isWithin } from './paths.ts';

/** A sandbox that is known to work here, or why there is none. */
export type Sandbox = { kind: 'bubblewrap' | 'sandbox-exec'; program: string } | { kind: 'none'; reason: string };

const BUBBLEWRAP_PROBE = '--ro-bind / / --dev /dev --proc /proc --unshare-pid --unshare-net --cap-drop ALL'.split(' ');

async function probe(kind: 'bubblewrap' | 'sandbox-exec', program: string, args: string[]): Promise<Sandbox> {
  try {
    await promisify(execFile)(program, [...args, '/bin/sh', '-c', ':'], { env: {} });
    return { kind, program };
  } catch (error) {
    const { stderr, signal, code } = error as { stderr?: string; signal?: string; code?: string | number };
    // A probe that was killed, or a machine that is short of processes, says nothing about the sandbox.
    if (signal || ['EAGAIN', 'ENOMEM', 'EMFILE'].includes(String(code))) throw error;
    return { kind: 'none', reason: `${kind} does not work here (${stderr?.trim() || messageOf(error)})` };
  }
}

async function search(env: Settings['env'], root: string): Promise<Sandbox> {
  if (process.platform === 'darwin')
    return probe('sandbox-exec', '/usr/bin/sandbox-exec', ['-p', '(version 1) (allow default)']);
  // Sandboxed code can write in the project, and npx puts the project's node_modules/.bin on PATH.
  const folders = (env.PATH ?? '').split(delimiter);
  const PATH = folders
    .filter((folder) => isAbsolute(folder) && (root === '/' || !isWithin(root, folder)))
    .join(delimiter);
  const program = await findBubblewrap({ ...env, PATH });
  if (!program) return { kind: 'none', reason: 'bubblewrap is not installed' };
  return probe('bubblewrap', program, BUBBLEWRAP_PROBE);
}

const found = new Map<string, Promise<Sandbox>>();

/** Finds this machine's sandbox and tries it, once. */
export function findSandbox(env: Settings['env'], root: string): Promise<Sandbox> {
  const key = JSON.stringify([env.PATH, env.HOME, env.XDG_CACHE_HOME]);
  let sandbox = found.get(key);
  if (!sandbox) {
    sandbox = search(env, root);
    found.set(key, sandbox);
    sandbox.catch(() => found.delete(key));
  }
  return sandbox;
}
