import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { messageOf } from '../../common/errors.ts';
import type { Settings } from '../../project/settings.ts';
import { ignoreErrno } from '../../system/files.ts';
import { findBubblewrap } from '../../system/programs/find.ts';
import { pathOutside } from './paths.ts';
import { sampleProfiles } from './sandbox-exec.ts';

/** A sandbox that is known to work here, or why there is none and how to get one. */
export type Sandbox =
  { kind: 'bubblewrap' | 'sandbox-exec'; program: string } | { kind: 'none'; reason: string; advice: string };

const BUBBLEWRAP_PROBE = '--ro-bind / / --dev /dev --proc /proc --unshare-pid --unshare-net --cap-drop ALL'.split(' ');

const INSTALL = 'Install bubblewrap where it may create namespaces, then restart the worker';
/** Ubuntu's profile covers only /usr/bin/bwrap, so a copy in Qanat's cache can never work there. */
const ALLOW_IN_APPARMOR =
  'AppArmor restricts user namespaces here. Run `sudo apt install bubblewrap apparmor-profiles`, ' +
  '`sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/` and ' +
  '`sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`, then restart the worker';
const APPARMOR_SWITCH = '/proc/sys/kernel/apparmor_restrict_unprivileged_userns';
const APPARMOR_REFUSAL = /setting up uid map: Permission denied|Failed RTM_NEW\w+: Operation not permitted/;

/** @param failure what bubblewrap said, if it is installed. */
function adviceFor(failure = ''): string {
  const restricted = ignoreErrno(['ENOENT', 'EACCES'], () => readFileSync(APPARMOR_SWITCH, 'utf8'))?.trim() === '1';
  return APPARMOR_REFUSAL.test(failure) || (restricted && process.getuid?.() !== 0) ? ALLOW_IN_APPARMOR : INSTALL;
}

async function probe(kind: 'bubblewrap' | 'sandbox-exec', program: string, args: string[]): Promise<Sandbox> {
  try {
    await promisify(execFile)(program, [...args, '/bin/sh', '-c', ':'], { env: {} });
    return { kind, program };
  } catch (error) {
    const { stderr, signal, code } = error as { stderr?: string; signal?: string; code?: string | number };
    // A probe that was killed, or a machine that is short of processes, says nothing about the sandbox.
    if (signal || ['EAGAIN', 'ENOMEM', 'EMFILE'].includes(String(code))) throw error;
    const advice = kind === 'bubblewrap' ? adviceFor(stderr) : 'Restart the worker outside any other sandbox';
    return { kind: 'none', reason: `${kind} does not work here (${stderr?.trim() || messageOf(error)})`, advice };
  }
}

async function search(env: Settings['env'], root: string): Promise<Sandbox> {
  if (process.platform === 'darwin') {
    const tried = await Promise.all(
      sampleProfiles().map((args) => probe('sandbox-exec', '/usr/bin/sandbox-exec', args)),
    );
    return tried.reduce((first, next) => (first.kind === 'none' ? first : next));
  }
  const program = await findBubblewrap({ ...env, PATH: pathOutside(root, env.PATH) });
  if (!program) return { kind: 'none', reason: 'bubblewrap is not installed', advice: adviceFor() };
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
