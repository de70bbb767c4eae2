import type { Client } from '@temporalio/client';
import { tsToMs } from '@temporalio/common';
import { workspaceOfIdentity } from '../protocol/activities.ts';

const FRESH_MS = 5000;
/** A live worker renews its long poll every minute. The server lists a dead one for five. */
const POLLING_MS = 75_000;
const WORKFLOW_QUEUE = 1;

/**
 * Whether workers of other workspaces poll the task queue. Unless storage is configured, they cannot read a large value
 * that this workspace has kept in its own folder.
 */
export class PeerDetector {
  isAlone = true;
  private asked = { at: 0, answer: Promise.resolve() };

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly workspace: string,
  ) {}

  async refresh(): Promise<boolean> {
    if (Date.now() - this.asked.at > FRESH_MS) this.asked = { at: Date.now(), answer: this.ask().catch(() => {}) };
    await this.asked.answer;
    return this.isAlone;
  }

  private async ask(): Promise<void> {
    const { pollers } = await this.client.workflowService.describeTaskQueue({
      namespace: this.client.options.namespace,
      taskQueue: { name: this.taskQueue },
      taskQueueType: WORKFLOW_QUEUE,
    });
    const live = pollers.filter(({ lastAccessTime }) => Date.now() - tsToMs(lastAccessTime) < POLLING_MS);
    this.isAlone = live.every(({ identity }) => workspaceOfIdentity(identity ?? '') === this.workspace);
  }
}
