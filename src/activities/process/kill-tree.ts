import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { ignoreErrno } from '../../system/files.ts';

const GRACE_MS = 1000;
const POLL_MS = 50;

type Process = { pid: number; parent: number; group: number; session: number };

/**
 * Ends what a supervisor's command has started, first with SIGTERM: its descendants, and whatever shares a session or a
 * process group with one of them, which finds those whose parent has already exited.
 */
export async function killTree(supervisor: number): Promise<void> {
  const targets = { pids: new Set<number>(), groups: new Set<number>() };
  const survivors = (): number[] => {
    // The supervisor's own group is itself and its two `cat`s.
    const table = processTable();
    const own = table.find(({ pid }) => pid === supervisor)?.group;
    const others = table.filter(({ group }) => group !== own);
    for (let known = -1; known !== targets.pids.size; ) {
      known = targets.pids.size;
      for (const { pid, parent, group, session } of others) {
        const related = targets.pids.has(parent) || targets.groups.has(group) || targets.groups.has(session);
        if (parent !== supervisor && !related) continue;
        targets.pids.add(pid);
        if (group > 1) targets.groups.add(group);
      }
    }
    return others.map(({ pid }) => pid).filter((pid) => targets.pids.has(pid));
  };
  const signal = (name: NodeJS.Signals) => {
    const pids = survivors();
    for (const pid of pids) ignoreErrno(['ESRCH', 'EPERM'], () => process.kill(pid, name));
    return pids.length;
  };

  signal('SIGTERM');
  for (let waited = 0; waited < GRACE_MS && survivors().length > 0; waited += POLL_MS) await setTimeout(POLL_MS);
  for (let tries = 0; tries < GRACE_MS / POLL_MS && signal('SIGKILL') > 0; tries++) await setTimeout(POLL_MS);
}

/** Every process that is not a zombie. */
function processTable(): Process[] {
  const rows = process.platform === 'linux' ? procRows() : psRows();
  return rows
    .map((row) => row.trim().split(/\s+/))
    .filter(([, state]) => state !== undefined && !state.startsWith('Z'))
    .map(([pid, , parent, group, session = group]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      session: Number(session),
    }));
}

/** Containers often have no `ps`. */
function procRows(): string[] {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  const stat = (pid: string) => ignoreErrno(['ENOENT', 'ESRCH'], () => readFileSync(`/proc/${pid}/stat`, 'utf8')) ?? '';
  return pids.map((pid) => stat(pid).replace(/\(.*\)/s, ''));
}

function psRows(): string[] {
  return execFileSync('ps', ['-A', '-o', 'pid=,state=,ppid=,pgid='], { encoding: 'utf8' }).split('\n');
}
