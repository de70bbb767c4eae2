import { mkdirSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

const QUICK = pipeline('  - transform: {value: "1"}');
const FAN_OUT = pipeline(`  - for_each:
      items: [1, 2]
      on_error: abort
      do: {shell: {command: "exit 1"}}
      collect: {transform: {value: pipe}}`);

const idsOf = async (p: TestProject) => (await p.qanat.runs({ limit: 100 })).map(({ run_id }) => run_id).sort();
const untilClosed = (p: TestProject, count: number) =>
  until(async () => (await p.qanat.runs()).filter(({ ended_at }) => ended_at).length === count);
const clean = async (p: TestProject, ...args: string[]) =>
  JSON.parse((await p.cli(['clean', '--json', ...args])).stdout).data;

test("old runs go, with their children and folders; recent runs and another queue's runs stay", async () => {
  const [p, other] = [await project(), await project()];
  const { run_id: id } = (await p.run(FAN_OUT)).data;
  const { run_id: otherId } = (await other.run(QUICK)).data;
  await untilClosed(p, 1);
  const { workflow } = await p.temporal();
  const exists = (workflowId: string) =>
    workflow
      .getHandle(workflowId)
      .describe()
      .then(Boolean, () => false);
  const { runId } = await workflow.getHandle(id).describe();
  await p.killWorker();
  const folders = ['scratch', 'journal', 'unrecorded'].map((name) => `.qanat/${name}/${runId}`);
  for (const folder of folders) mkdirSync(p.path(folder), { recursive: true });
  expect(await exists(`${id}/1`)).toBe(true);

  expect((await p.cli(['clean'])).stdout).toMatch(/^Removed no runs\.\n.*--older-than 0s/);
  expect(await clean(p, '--older-than', '1h')).toMatchObject({ removed: [] });
  expect(await clean(p, '--older-than', '0s')).toMatchObject({ removed: [id], kept: [] });
  expect(folders.filter(p.has)).toEqual([]);
  await until(async () => !(await exists(id)) && !(await exists(`${id}/1`)), 100_000);
  expect(await exists(otherId)).toBe(true);
}, 180_000);

test('an open run, a result in the inbox, and the runs that a kept retry descends from all stay', async () => {
  const p = await project();
  const definition = pipeline('  - shell: {command: "test -e fixed"}\n  - ask: {prompt: "Well?"}');
  const first = (await p.run(definition)).data.run_id;
  const second = (await (await p.qanat.retry(first)).result()).data.run_id;
  p.write({ fixed: '' });
  const open = await p.qanat.retry(second);
  const delivered = (await p.run({ definition: QUICK, on_settle: 'deliver' })).data.run_id;
  await untilClosed(p, 3);
  await until(async () => (await idsOf(p)).includes(open.id));

  const { removed, kept } = await p.qanat.clean({ olderThan: 0 });
  expect(removed).toEqual([]);
  expect(kept).toEqual([
    { run_id: delivered, reason: 'inbox' },
    { run_id: second, reason: 'retried' },
    { run_id: first, reason: 'retried' },
  ]);

  await p.qanat.acknowledge(delivered);
  await open.cancel();
  await untilClosed(p, 4);
  expect((await p.qanat.clean({ olderThan: '0s' })).removed.sort()).toEqual([first, second, open.id, delivered].sort());
});

test('an age that is not a duration is refused', async () => {
  const p = await project({}, { worker: false });
  expect(await p.cli(['clean', '--older-than', 'a month'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"a month" is not a duration'),
  });
});
