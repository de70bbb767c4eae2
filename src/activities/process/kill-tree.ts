import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { ignoreErrno } from '../../system/files.ts';
import type { Runner } from './runner.ts';

const GRACE_MS = 1000;
const POLL_MS = 50;

type Process = { pid: number; parent: number; group: number; session: number };

let nextScan: Promise<Process[]> | undefined;

/**
 * Ends what a supervisor's command has started, first with SIGTERM: its descendants, and whatever shares a session or a
 * process group with one of them, which finds those whose parent has already exited. What an earlier command left in the
 * background is in neither, and lives on.
 */
export async function killTree({ pid: supervisor, copiers }: Pick<Runner, 'pid' | 'copiers'>): Promise<void> {
  const targets = { pids: new Set<number>(), groups: new Set<number>() };
  const survivors = async (): Promise<number[]> => {
    const table = await processTable();
    const ownGroup = table.find(({ pid }) => pid === supervisor)?.group;
    // Format 1 did not name the copiers.
    const others = table.filter(({ pid, group }) => (copiers ? !copiers.includes(pid) : group !== ownGroup));
    for (let known = -1; known !== targets.pids.size; ) {
      known = targets.pids.size;
      for (const { pid, parent, group, session } of others) {
        const related = targets.pids.has(parent) || targets.groups.has(group) || targets.groups.has(session);
        if (parent !== supervisor && !related) continue;
        targets.pids.add(pid);
        if (group > 1 && group !== ownGroup) targets.groups.add(group);
      }
    }
    return others.map(({ pid }) => pid).filter((pid) => targets.pids.has(pid));
  };
  const signal = async (name: NodeJS.Signals) => {
    const pids = await survivors();
    for (const pid of pids) ignoreErrno(['ESRCH', 'EPERM'], () => process.kill(pid, name));
    return pids.length;
  };

  let left = await signal('SIGTERM');
  for (const end = Date.now() + GRACE_MS; left > 0 && Date.now() < end; ) left = (await survivors()).length;
  for (let tries = 0; left > 0 && tries < GRACE_MS / POLL_MS; tries++) left = await signal('SIGKILL');
}

/** Every process that is not a zombie, after a short wait. All who ask during that wait share one scan. */
function processTable(): Promise<Process[]> {
  nextScan ??= sleep(POLL_MS).then(async () => {
    nextScan = undefined;
    const rows = process.platform === 'linux' ? procRows() : await psRows();
    return rows
      .map((row) => row.trim().split(/\s+/))
      .filter(([, state]) => state !== undefined && !state.startsWith('Z'))
      .map(([pid, , parent, group, session = group]) => ({
        pid: Number(pid),
        parent: Number(parent),
        group: Number(group),
        session: Number(session),
      }));
  });
  return nextScan;
}

/** Containers often have no `ps`. */
function procRows(): string[] {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  const stat = (pid: string) => ignoreErrno(['ENOENT', 'ESRCH'], () => readFileSync(`/proc/${pid}/stat`, 'utf8')) ?? '';
  return pids.map((pid) => stat(pid).replace(/\(.*\)/s, ''));
}

async function psRows(): Promise<string[]> {
  const { stdout } = await promisify(execFile)('/bin/ps', ['-A', '-o', 'pid=,state=,ppid=,pgid=']);
  return stdout.split('\n');
}
