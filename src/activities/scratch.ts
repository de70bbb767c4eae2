/**
 * The scratch folder of a chain, which is a run and its retries. It holds `run.dir` and `$TMPDIR`, and is named by the
 * journal of the chain's first run. Its files are kept until the chain ends `ok` with nothing dropped.
 */
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { chmod, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { findRun } from '../client/inspect/runs.ts';
import type { RunContext } from '../protocol/effects.ts';
import type { RunMemo } from '../protocol/messages.ts';
import { codeOf, ignoreErrno } from '../system/files.ts';
import { Journal, journalsFolder, runFolder, scratchFolder } from './journal/journal.ts';
import { worktreesFolder } from './sandbox/bounds.ts';
import type { Workspace } from './workspace.ts';

/** The latest run of the chain, and the id of its namespace. */
type Owner = Pick<RunContext, 'id' | 'journal'> & { server: string };

const OWNER_FILE = 'owner';
/** Says that the steps had left files, and that they have been removed. */
const DISCARDED_FILE = 'discarded';
/** What reuse/files.ts knows of the files that the chain changed. A retry of a run that ended `ok` needs it too. */
export const CHANGED_FILE = 'changed';
const STEP_FOLDERS = ['dir', 'tmp'];
const TRASH_SUFFIX = '.trash';
/** A folder that changed this recently is still being made. */
const QUIET_MS = 2000;
const RECHECK_MS = 3600_000;

export const scratchIdOf = ({ chain, journal }: Pick<RunContext, 'chain' | 'journal'>): string =>
  chain?.journal ?? journal;

/** Makes a run the owner of its chain's folder, which then stays at least as long as that run's journal. */
export function ownScratch(stateDir: string, scratchId: string, owner: Owner): void {
  fs.mkdirSync(runFolder(stateDir, scratchId), { recursive: true });
  fs.writeFileSync(join(scratchFolder(stateDir, scratchId), OWNER_FILE), JSON.stringify(owner));
}

/** Whether the steps of a chain that has ended well had left files, which no retry may count on. */
export function hadFiles(stateDir: string, scratchId: string): boolean {
  const folder = scratchFolder(stateDir, scratchId);
  return fs.existsSync(join(folder, DISCARDED_FILE)) || hasFiles(folder);
}

/** Takes the steps' files away at once, and leaves it to the sweeper to delete them. */
export function discardFiles(stateDir: string, scratchId: string): void {
  const folder = scratchFolder(stateDir, scratchId);
  if (hasFiles(folder)) fs.writeFileSync(join(folder, DISCARDED_FILE), '');
  const kept = [OWNER_FILE, DISCARDED_FILE, CHANGED_FILE];
  for (const name of list(folder)) if (!kept.includes(name)) moveToTrash(stateDir, join(folder, name));
  moveToTrash(stateDir, worktreesOf(stateDir, scratchId));
}

const worktreesOf = (stateDir: string, scratchId: string) =>
  worktreesFolder({ root: dirname(stateDir), runDir: runFolder(stateDir, scratchId) });

export class ScratchSweeper {
  /** When to ask about a folder again, by its owner's journal. */
  private readonly due = new Map<string, number>();
  /** The folders that were in use at the last look, each with its owner's journal. */
  private readonly inUse = new Map<string, string>();

  constructor(private readonly workspace: Workspace) {}

  async sweep(): Promise<void> {
    const { stateDir } = this.workspace.project;
    const root = scratchFolder(stateDir, '');
    for (const [journal, time] of this.due) if (time <= Date.now()) this.due.delete(journal);
    // Thousands of runs may wait for days, so one listing stands for a look at each of their folders.
    const journals = new Set(this.inUse.size > 0 ? list(journalsFolder(stateDir)) : []);
    for (const [id, journal] of this.inUse) if (!journals.has(journal)) this.inUse.delete(id);
    const names = list(root).filter((name) => !this.inUse.has(name));
    if (names.length === 0) return;
    for (const id of names) if (!id.endsWith(TRASH_SUFFIX)) await this.sweepFolder(id);
    // One folder that cannot be deleted must not keep the others.
    const trash = list(root).filter((name) => name.endsWith(TRASH_SUFFIX));
    const results = await Promise.allSettled(trash.map((name) => removeTree(join(root, name))));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  private async sweepFolder(id: string): Promise<void> {
    const { project, client, server } = this.workspace;
    const { stateDir } = project;
    const folder = scratchFolder(stateDir, id);
    const owner = ownerOf(folder);
    const journal = Journal.of(stateDir, owner?.journal ?? id);
    if (journal.has('.')) {
      // Format 1 named no owner.
      const label = owner === undefined && journal.label();
      if (label) ownScratch(stateDir, id, { ...label, journal: id });
      if (owner) this.inUse.set(id, owner.journal);
      return;
    }
    const idleMs = Date.now() - (fs.statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
    if (idleMs < QUIET_MS || this.due.has(owner?.journal ?? '')) return;
    const worktrees = worktreesOf(stateDir, id);
    const remove = () => {
      for (const path of [worktrees, folder]) moveToTrash(stateDir, path);
    };
    const isNeeded = hadFiles(stateDir, id) || [join(folder, CHANGED_FILE), worktrees].some(fs.existsSync);
    if (owner === undefined || !isNeeded) return remove();

    const run = await findRun(client, owner.id);
    // A retry may have taken the folder meanwhile.
    if (ownerOf(folder)?.journal !== owner.journal) return;
    this.due.set(owner.journal, Date.now() + RECHECK_MS);
    const { dropped, sampled } = (run?.memo ?? {}) as RunMemo;
    if (run === undefined && owner.server === server) remove();
    else if (run?.status.name === 'COMPLETED' && !dropped && !sampled) discardFiles(stateDir, id);
  }
}

function ownerOf(folder: string): Owner | undefined {
  const text = ignoreErrno(['ENOENT'], () => fs.readFileSync(join(folder, OWNER_FILE), 'utf8'));
  return text ? JSON.parse(text) : undefined;
}

function hasFiles(folder: string): boolean {
  return STEP_FOLDERS.some((name) => list(join(folder, name)).length > 0);
}

function list(folder: string): string[] {
  return ignoreErrno(['ENOENT'], () => fs.readdirSync(folder)) ?? [];
}

function moveToTrash(stateDir: string, path: string): void {
  ignoreErrno(['ENOENT'], () => {
    // Moving a folder to another parent needs the right to write to it.
    if (fs.lstatSync(path).isDirectory()) fs.chmodSync(path, 0o700);
    fs.renameSync(path, scratchFolder(stateDir, `${randomUUID()}${TRASH_SUFFIX}`));
  });
}

/** Also where a step has left read-only folders, as Go's module cache has. */
async function removeTree(path: string): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true });
  const makeWritable = async (folder: string): Promise<void> => {
    await chmod(folder, 0o700);
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
    }
  };
  await remove().catch(async (error) => {
    if (!['EACCES', 'EPERM'].includes(codeOf(error) ?? '')) throw error;
    await makeWritable(path);
    await remove();
  });
}
