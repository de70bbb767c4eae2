/** On a server that is not the embedded one, heartbeats and queries may be billed. */
import { expect, jest, test } from '@jest/globals';
import { pipeline, project, until } from '../support/project.ts';

test('a quiet command sends no heartbeat for seconds, a watcher asks once, and a crash needs no timeout', async () => {
  const p = await project();
  const run = await p.start(pipeline(`- shell: {command: 'until [ -e go ]; do sleep 0.05; done; echo done'}`));
  const client = await p.temporal();
  const attempt = async () => (await client.workflow.getHandle(run.id).describe()).raw.pendingActivities?.[0];
  await until(async () => (await attempt())?.activityType?.name === 'step' && (await attempt())?.lastStartedTime);

  const query = jest.spyOn(client.workflowService, 'queryWorkflow');
  let readings = 0;
  for await (const { steps } of run.follow({ intervalMs: 100 })) {
    expect(steps).toMatchObject([{ state: 'running' }]);
    if (++readings === 20) break;
  }
  expect(query).toHaveBeenCalledTimes(1);
  expect((await attempt())?.lastHeartbeatTime).toBeFalsy();

  await p.killWorker();
  p.startWorker();
  const second = await until(async () => ((await attempt())?.attempt ?? 0) > 1 && attempt());
  expect(second).toMatchObject({ lastFailure: { applicationFailureInfo: { type: 'WorkerStopped' } } });
  expect((await run.status()).data).not.toHaveProperty('retrying');
  p.write({ go: '' });
  expect(await run.result()).toMatchObject({ data: { output: 'done\n' } });
});
