/**
 * Temporal Cloud bills each heartbeat, so an activity that waits has a long heartbeat timeout there. A crash must still
 * cost only a moment. So each worker notes those attempts in its workspace, and any worker that finds the notes of a dead
 * or paused one tells Temporal, which then tries them again at once.
 */
import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { activityInfo } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { workerOf } from '../activities/process/liveness.ts';
import type { Workspace } from '../activities/workspace.ts';
import { isOutage } from '../client/connection/errors.ts';
import { HEARTBEAT_TIMEOUT_MS, WORKER_STOPPED } from '../protocol/activities.ts';
import { ignoreErrno } from '../system/files.ts';

export class Attempts {
  private readonly folder: string;

  constructor(private readonly workspace: Pick<Workspace, 'project' | 'liveness' | 'client'>) {
    this.folder = join(workspace.project.stateDir, 'attempts');
    mkdirSync(this.folder, { recursive: true });
  }

  /** Notes the current activity while `work` runs. Without its note, an attempt is found by its timeout. */
  track<T>(work: () => Promise<T>): Promise<T> {
    const { heartbeatTimeoutMs = 0, taskToken } = activityInfo();
    if (heartbeatTimeoutMs <= HEARTBEAT_TIMEOUT_MS) return work();
    const note = join(this.folder, `${this.workspace.liveness.id}.${randomUUID()}`);
    ignoreErrno(['ENOENT', 'ENOSPC', 'EDQUOT'], () => writeFileSync(note, taskToken));
    return work().finally(() => rmSync(note, { force: true }));
  }

  async releaseOrphans(): Promise<void> {
    const { liveness } = this.workspace;
    const names = ignoreErrno(['ENOENT'], () => readdirSync(this.folder)) ?? [];
    const isGone = (worker: string) =>
      worker !== liveness.id && (!liveness.isAlive(worker) || liveness.isSilent(worker, HEARTBEAT_TIMEOUT_MS));
    const gone = new Set([...new Set(names.map(workerOf))].filter(isGone));
    await Promise.all(names.filter((name) => gone.has(workerOf(name))).map((name) => this.release(name)));
  }

  private async release(name: string): Promise<void> {
    const note = join(this.folder, name);
    const token = ignoreErrno(['ENOENT'], () => readFileSync(note));
    if (token === undefined) return;
    const failure = ApplicationFailure.create({
      type: WORKER_STOPPED,
      message: 'Its worker stopped.',
      category: 'BENIGN',
    });
    await this.workspace.client.activity.fail(token, failure).catch((error) => {
      // Any other error means that the attempt is over already.
      if (isOutage(error.cause ?? error)) throw error;
    });
    rmSync(note, { force: true });
  }
}
