import type { Client } from '@temporalio/client';
import type { Project } from '../../project/project.ts';
import { LOCKS_WORKFLOW_TYPE } from '../../protocol/coordination.ts';
import { INBOX_WORKFLOW_TYPE } from '../../protocol/messages.ts';
import { type Endpoint, signingKeyOf } from '../connection/endpoint.ts';
import { areaOf, configuredStore, DAY_PATTERN, defaultFolder } from './location.ts';
import { folderStore, type Store } from './store.ts';

const DAY_MS = 24 * 60 * 60_000;
/** A value is stored just before the event that names it, clocks differ, and lists of workflows lag. */
const MARGIN_MS = DAY_MS;

/**
 * Removes the values that no history can refer to any more, and gives the days that it removed. A workflow refers only
 * to values stored while it ran, so a day can go once the namespace holds no workflow that started before its end.
 * A worker calls it when it starts, and now and then.
 */
export async function collectValues(client: Client, endpoint: Endpoint, project: Project): Promise<string[]> {
  const signingKey = signingKeyOf(endpoint, project);
  const area = areaOf({ ...endpoint, signingKey });
  const removed: string[] = [];
  for (const store of [folderStore(defaultFolder(project)), await configuredStore(project)]) {
    if (!store || !(signingKey || (await isSoleUser(store, area, client)))) continue;
    for (const day of (await store.list(area)).filter((name) => DAY_PATTERN.test(name))) {
      if (await mayBeNeeded(client, Date.parse(day))) continue;
      await store.remove(`${area}/${day}`);
      removed.push(day);
    }
  }
  return removed;
}

/** Two servers may have namespaces of the same name. Each writes its id, and if there are two, nothing is removed. */
async function isSoleUser(store: Store, area: string, client: Client): Promise<boolean> {
  const { namespaceInfo } = await client.workflowService.describeNamespace({ namespace: client.options.namespace });
  await store.put(`${area}/namespaces/${namespaceInfo?.id}`, new Uint8Array());
  return (await store.list(`${area}/namespaces`)).length === 1;
}

async function mayBeNeeded(client: Client, dayStart: number): Promise<boolean> {
  const [from, to] = [new Date(dayStart - MARGIN_MS), new Date(dayStart + DAY_MS + MARGIN_MS)];
  if (to.getTime() > Date.now()) return true;
  // An inbox item and the locks may stay open for ever, but they refer to nothing newer than themselves.
  const query =
    `StartTime < '${to.toISOString()}' AND ` +
    `(WorkflowType NOT IN ('${INBOX_WORKFLOW_TYPE}', '${LOCKS_WORKFLOW_TYPE}') OR StartTime >= '${from.toISOString()}')`;
  const { namespace } = client.options;
  const { executions } = await client.workflowService.listWorkflowExecutions({ namespace, query, pageSize: 1 });
  return executions.length > 0;
}
