import { beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({ 'qanat.yaml': 'shell: {sandbox: "off"}' });
});

const big = (bytes: number) => `  - shell: {command: "head -c ${bytes} /dev/zero | tr '\\\\0' x", output: big}`;
const COUNT = 'collect: {transform: {value: count(pipe)}}';

test('a retry of a fan-out that rolled over runs only the item that was dropped', async () => {
  const command = `"'echo x >> log; test ' + item + ' != 3 || test -e ok'"`;
  const first = await p.run(
    pipeline(`${big(17_000_000)}
  - shell: {command: seq 51, parse: lines, stdin: ""}
  - for_each:
      max_parallel: 51
      on_error: continue
      do: {shell: {if: ctx.big, command: !expr ${command}}}
      ${COUNT}
  - fail: {if: pipe < 51, message: An item failed}`),
  );
  expect(first.data.error.kind).toBe('rejected');
  p.write({ ok: '' });
  expect((await (await p.qanat.retry(first.data.run_id)).result()).status).toBe('ok');
  expect(p.lines('log')).toHaveLength(52);
});

test('a result that is small in memory and too large to write down is refused', async () => {
  const copies = Array.from({ length: 250 }, (_, index) => `  - transform: {value: ctx.big, output: copy${index}}`);
  const { data } = await p.run(pipeline([big(1_000_000), ...copies].join('\n')));
  expect(data.error).toMatchObject({ kind: 'limit', message: expect.stringContaining('200 MiB') });
});

test('a step whose path is longer than a symlink can be is journaled', async () => {
  const branches = `{${'b'.repeat(2100)}: {shell: {command: echo hi}}}`;
  const steps = `  - parallel: {on_error: abort, branches: ${branches}, collect: {transform: {value: "1"}}}`;
  expect(await p.output(pipeline(steps))).toBe(1);
});

test('a workflow id that leaves no room for those of children is refused', async () => {
  const options = { taskQueue: p.taskQueue, workflowId: p.taskQueue.padEnd(999, 'x') };
  const args = [{ definition: pipeline('  - transform: {value: "1"}') }];
  await expect((await p.temporal()).workflow.execute('runPipeline', { ...options, args })).rejects.toMatchObject({
    cause: { type: 'invalid' },
  });
});
