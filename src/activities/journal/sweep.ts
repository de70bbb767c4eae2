/** Removes what closed runs and dead processes have left in the state folder. Any number of workers may sweep at once. */
import { mkdirSync, readdirSync, renameSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { WorkflowNotFoundError } from '@temporalio/client';
import { readOutcomes } from '../../client/inspect/history.ts';
import { ignoreErrno } from '../../system/files.ts';
import { type Liveness, workerOf } from '../process/liveness.ts';
import { lastTag, removeSpool } from '../process/spool.ts';
import type { Workspace } from '../workspace.ts';
import { withdrawCommand } from './attempt.ts';
import { Journal, journalsFolder, nameOf, unrecordedFolder } from './journal.ts';

/** A folder that changed this recently is in use, or is still being made. */
export const SWEEP_QUIET_MS = 2000;
const MAX_PAUSE_MS = 10 * 60_000;
const UNRECORDED_PAUSE_MS = 3600_000;
/** Thousands of runs may wait for days. A sweep ends once it has found this many of them still open. */
const MAX_STILL_OPEN = 3;

export class Sweeper {
  /** By id: when each journal was last asked about. A run that has been open for long is asked about less often. */
  private readonly asked = new Map<string, { at: number; pauseMs: number }>();
  /** By id: when to look at what a closed run has left again. */
  private readonly unrecordedDue = new Map<string, number>();

  constructor(private readonly workspace: Workspace) {}

  async sweep(): Promise<void> {
    const { stateDir } = this.workspace.project;
    const now = Date.now();
    const lateness = (id: string) => {
      const last = this.asked.get(id);
      return last ? (now - last.at) / last.pauseMs : Number.MAX_VALUE;
    };
    const due = listKnown(journalsFolder(stateDir), this.asked)
      .map((id) => ({ id, late: lateness(id) }))
      .filter(({ late }) => late >= 1);
    let stillOpen = 0;
    for (const { id } of due.sort((a, b) => b.late - a.late)) {
      const journal = new Journal(join(journalsFolder(stateDir), id));
      const idleMs = Date.now() - (journal.changedAt() ?? Date.now());
      if (idleMs < SWEEP_QUIET_MS) continue;
      const isKnown = this.asked.has(id);
      this.asked.set(id, { at: Date.now(), pauseMs: Math.min(idleMs / 4, MAX_PAUSE_MS) });
      const status = await this.statusOf(journal);
      if (status !== 'RUNNING') await this.sweepJournal(id, journal, status);
      else if (isKnown && ++stillOpen === MAX_STILL_OPEN) break;
    }

    for (const id of listKnown(unrecordedFolder(stateDir), this.unrecordedDue)) {
      if (now < (this.unrecordedDue.get(id) ?? 0)) continue;
      const journal = new Journal(join(unrecordedFolder(stateDir), id));
      if (Date.now() - (journal.changedAt() ?? Date.now()) < SWEEP_QUIET_MS) continue;
      this.unrecordedDue.set(id, now + UNRECORDED_PAUSE_MS);
      await this.sweepUnrecorded(id, journal);
    }
    this.sweepProcesses();
  }

  private async sweepJournal(id: string, journal: Journal, status: string): Promise<void> {
    if (status !== 'COMPLETED' && hasRunningEffects(journal, this.workspace.liveness)) return;
    // Once the folder has moved, a worker that wakes late can begin nothing.
    const { stateDir } = this.workspace.project;
    const kept = new Journal(join(unrecordedFolder(stateDir), id));
    mkdirSync(unrecordedFolder(stateDir), { recursive: true });
    if (ignoreErrno(['ENOENT', 'ENOTEMPTY'], () => renameSync(journal.dir, kept.dir) ?? true)) {
      this.unrecordedDue.set(id, Date.now() + UNRECORDED_PAUSE_MS);
      await (status === 'COMPLETED' ? remove(kept.dir) : this.sweepUnrecorded(id, kept));
    }
  }

  /** Keeps only the effects that the run's history lacks, and those only while a retry could ask for them. */
  private async sweepUnrecorded(id: string, journal: Journal): Promise<void> {
    const status = await this.statusOf(journal, id);
    const names = new Set(status === 'GONE' || status === 'COMPLETED' ? [] : journal.effects().keys());
    if (names.size > 0) {
      const outcomes = readOutcomes(this.workspace.client, journal.label()?.id as string, { runId: id });
      for await (const { key } of outcomes) names.delete(nameOf(key));
    }
    await (names.size === 0 ? remove(journal.dir) : journal.keep(names));
  }

  /** A run on another server, which this folder has also served, counts as running. */
  private async statusOf(journal: Journal, runId?: string): Promise<string> {
    const { client, server } = this.workspace;
    const label = journal.label();
    if (label === undefined) return 'GONE';
    try {
      return (await client.workflow.getHandle(label.id, runId).describe()).status.name;
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
      return label.server === server ? 'GONE' : 'RUNNING';
    }
  }

  private sweepProcesses(): void {
    const { liveness, project } = this.workspace;
    for (const id of list(liveness.folder)) {
      const dir = liveness.dirOf(id);
      if (idleFor(dir) < SWEEP_QUIET_MS || liveness.isAlive(workerOf(id)) || liveness.isAlive(id)) continue;
      const [journalId, name] = lastTag(dir, id)?.split('/') ?? [];
      const journal = journalId === undefined ? undefined : Journal.of(project.stateDir, journalId);
      // A worker on another machine that is silent may only have lost its connection, so its spool is kept for a day.
      const unsure = !liveness.sharesBoot(id) && idleFor(dir) < 24 * UNRECORDED_PAUSE_MS;
      if (!unsure && (!journal?.has('.') || journal.isDone(name as string))) removeSpool(dir);
    }
  }
}

/** A terminated run's effects go on, and their worker may still record them. */
export function hasRunningEffects(journal: Journal, liveness: Liveness, effects = [...journal.effects()]): boolean {
  return effects.some(([name, round]) => {
    const entry = journal.isDone(name) || journal.isWithdrawn(name, round) ? undefined : journal.entry(name, round);
    if (entry === undefined || withdrawCommand({ journal, liveness, name, round, entry })) return false;
    return liveness.isAlive(entry.runner?.id ?? entry.owner);
  });
}

/** Lists a folder, and forgets what is no longer in it. */
function listKnown(folder: string, known: Map<string, unknown>): string[] {
  const ids = list(folder);
  const present = new Set(ids);
  for (const id of known.keys()) if (!present.has(id)) known.delete(id);
  return ids;
}

function list(folder: string): string[] {
  return ignoreErrno(['ENOENT'], () => readdirSync(folder)) ?? [];
}

function idleFor(path: string): number {
  return Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
}

function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true });
}
