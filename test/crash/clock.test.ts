import { expect, test } from '@jest/globals';
import { pipeline, project, until } from '../support/project.ts';

// A query ends a workflow task early. If that task has no command, a replay gives it the time of the next one.
test('a run that read the clock in a task that a query cut short goes on after a crash', async () => {
  const p = await project();
  const run = await p.start(pipeline('  - sleep: {for: 2s}\n  - sleep: {for: 2s}\n  - transform: {value: 7}'));
  const handle = (await p.temporal()).workflow.getHandle(run.id);
  const count = async (kind: string) =>
    (await handle.fetchHistory()).events!.filter((event: any) => event[`${kind}EventAttributes`]).length;

  // Temporal joins two tasks only if the one before them had no command either.
  await until(async () => (await count('timerStarted')) === 1);
  const tasks = await count('workflowTaskCompleted');
  await handle.signal('ignored');
  await until(async () => (await count('workflowTaskCompleted')) > tasks);
  await p.killWorker();
  await until(async () => (await count('timerFired')) === 1);

  p.startWorker();
  await handle.query('progress');
  await until(async () => (await count('timerStarted')) === 2);
  await p.killWorker();
  p.startWorker();
  await until(async () => (await count('workflowTaskFailed')) + (await count('workflowExecutionCompleted')) > 0);
  expect(await count('workflowTaskFailed')).toBe(0);
  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: 7 } });
});
