import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { unlessGone } from '../client/inspect/runs.ts';
import { copiedFrom, forgetOriginal } from '../project/location.ts';
import type { Project } from '../project/project.ts';
import { INBOX_WORKFLOW_TYPE } from '../protocol/messages.ts';

/** Temporal's list lags, most of all just after a start. So it must be found empty this many times in a row. */
const EMPTY_LISTS = 3;
const LIST_PAUSE_MS = 500;

/** In a copy of a project, ends the runs that go on in the original. No worker may have started yet. */
export async function endCopiedRuns(project: Project, { workflow }: Client): Promise<void> {
  const original = copiedFrom(project);
  if (original === undefined) return;
  const reason = `it was open when this project was copied from ${original}, and goes on only there`;
  const query = `ExecutionStatus = 'Running' AND WorkflowType != '${INBOX_WORKFLOW_TYPE}'`;
  const ended = new Set<string>();
  for (let empty = 0; empty < EMPTY_LISTS; empty++) {
    await sleep(LIST_PAUSE_MS);
    for await (const { workflowId, runId } of workflow.list({ query })) {
      if (ended.has(runId)) continue;
      await unlessGone(workflow.getHandle(workflowId, runId).terminate(reason));
      ended.add(runId);
      empty = -1;
    }
  }
  forgetOriginal(project);
}
