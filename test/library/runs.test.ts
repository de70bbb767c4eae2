import { beforeAll, expect, test } from '@jest/globals';
import type { Client } from '@temporalio/client';
import { connect } from '../../dist/index.js';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

const WAITS = pipeline('  - ask: {prompt: "Well?"}');

let p: TestProject;
let client: Client;
beforeAll(async () => {
  p = await project();
  ({ client } = await p.qanat.link.connected());
});

test('a run that Temporal terminated or timed out is an error that says so, and keeps its id', async () => {
  const run = await p.start(WAITS);
  await client.workflow.getHandle(run.id).terminate('by hand');
  const error = { kind: 'rejected', message: expect.stringContaining('terminated in Temporal (by hand)') };
  expect(await run.result()).toMatchObject({ status: 'error', data: { error } });
  expect((await p.qanat.start({ definition: WAITS }, { id: run.id })).isNew).toBe(false);

  const options = { workflowId: `${run.id}-late`, taskQueue: p.taskQueue, workflowExecutionTimeout: 500 };
  await client.workflow.start('runPipeline', { ...options, args: [{ definition: WAITS }] });
  expect(await (await p.qanat.handle(options.workflowId)).result()).toMatchObject({
    data: { error: { kind: 'timeout' } },
  });
});

test('the id of another kind of workflow is refused, and that workflow is left alone', async () => {
  const other = await client.workflow.start('billing', { workflowId: `${p.taskQueue}-other`, taskQueue: 'elsewhere' });
  const refusal = { kind: 'invalid', message: expect.stringContaining('billing') };
  await expect(p.qanat.start({ definition: WAITS }, { id: other.workflowId, attached: true })).rejects.toMatchObject(
    refusal,
  );
  expect(await p.qanat.inbox()).toEqual([]);
  await expect((await p.qanat.handle(other.workflowId)).cancel()).rejects.toMatchObject(refusal);
  await other.terminate();
});

test('runs can be filtered by status and limited', async () => {
  const ids: string[] = [];
  for (const value of [1, 2, 3]) ids.unshift((await p.run(pipeline(`  - transform: {value: "${value}"}`))).data.run_id);
  await until(async () => (await p.qanat.runs({ status: 'ok' })).length === 3);
  expect(await p.qanat.runs({ status: 'ok', limit: 2 })).toMatchObject(
    ids.slice(0, 2).map((run_id) => ({ run_id, status: 'ok', pipeline: 'main' })),
  );
});

test('a retry of a refused retry still reuses what the first run did', async () => {
  p.write({ 'main.yaml': pipeline('  - shell: {command: "echo ran >> log"}\n  - shell: {command: "test -e mended"}') });
  const first = await p.run({ file: 'main.yaml' });
  const good = p.read('main.yaml');
  p.write({ 'main.yaml': `${good}  - agent: {prompt: "No model is set"}\n` });
  const refused = await p.qanat.retry(first.data.run_id);
  expect(await refused.result()).toMatchObject({ data: { error: { kind: 'setup' } } });
  p.write({ 'main.yaml': good, mended: '' });
  expect(await (await p.qanat.retry(refused.id)).result()).toMatchObject({ status: 'ok' });
  expect(p.lines('log')).toEqual(['ran']);
});

test('a result that its attached caller has lost goes to the inbox, and one that it received does not', async () => {
  const definition = pipeline('  - transform: {value: "1"}');
  for (const how of ['lost', 'received'] as const) {
    const run = await p.qanat.start({ definition }, { id: `${p.taskQueue}-${how}`, attached: true });
    await run.result();
    await p.qanat.handOver(run.id, how);
  }
  expect(await p.qanat.inbox()).toMatchObject([{ data: { run_id: `${p.taskQueue}-lost` } }]);
});

test("closing ends a wait, and leaves the run and the caller's connection alone", async () => {
  const second = await connect({ client, root: p.root, taskQueue: p.taskQueue });
  const run = await second.start({ definition: WAITS });
  const waiting = run.result();
  await second.close();
  await expect(waiting).rejects.toMatchObject({ kind: 'setup' });
  expect((await client.workflow.getHandle(run.id).describe()).status.name).toBe('RUNNING');
});
