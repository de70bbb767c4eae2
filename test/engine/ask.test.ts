import { beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project();
});

async function asking(definition: string, open = 1) {
  const run = await p.start(definition);
  const handle = (await p.temporal()).workflow.getHandle(run.id);
  await until(async () => ((await handle.describe()).memo?.questions as unknown[])?.length === open);
  const answer = (answer: unknown, step?: string) =>
    handle.executeUpdate('answer', { args: [{ answer, step }] }).catch((error) => Promise.reject(error.cause ?? error));
  return { run, answer };
}

const APPROVAL = pipeline('  - transform: {value: "\'v2\'"}\n  - ask: {prompt: "Ship {pipe}?"}');

test('an approval survives a restart of the worker, and yes passes the pipe on', async () => {
  const { run, answer } = await asking(APPROVAL);
  await p.killWorker();
  p.startWorker();
  await expect(answer('maybe')).rejects.toThrow('"maybe" is not one of the choices: yes, no.');
  await answer('yes');
  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: 'v2' } });
});

test('no rejects the run, and a retry asks again', async () => {
  const { run, answer } = await asking(APPROVAL);
  await answer('no');
  expect(await run.result()).toMatchObject({ data: { error: { kind: 'rejected', step: 'steps[1]' } } });
  const again = await p.qanat.retry(run.id);
  await until(async () => (await again.status()).status === 'waiting');
  await again.cancel();
  expect((await again.result()).status).toBe('cancelled');
});

test('questions of several children are open at once, and each takes one answer', async () => {
  const { run, answer } = await asking(
    pipeline(`  - for_each:
      items: [a, b]
      on_error: abort
      do: {ask: {prompt: "When {item}?", choices: [now, later]}}
      collect: {transform: {value: pipe}}`),
    2,
  );
  await expect(answer('now')).rejects.toThrow('Several questions are open');
  await answer('later', 'steps[0].do[1]');
  await expect(answer('now', 'steps[0].do[1]')).rejects.toThrow('No question is open at steps[0].do[1]');
  await answer('now');
  expect(await run.result()).toMatchObject({ data: { output: ['now', 'later'] } });
});

test('an answer is checked against its schema, and a retry reuses it', async () => {
  const steps = '  - ask: {prompt: How many, schema: Count, output: got}\n  - shell: {command: test -e ok}';
  const { run, answer } = await asking(`schema: Count\nfields: {n: {type: number}}\n---\n${pipeline(steps)}`);
  await expect(answer({ n: 'three' })).rejects.toThrow(/schema Count: n/);
  await answer({ n: 3 });
  expect((await run.result()).status).toBe('error');
  p.write({ ok: '' });
  expect(await (await p.qanat.retry(run.id)).result()).toMatchObject({ data: { named_stores: { got: { n: 3 } } } });
});

test('a question that nobody answers times out', async () => {
  const { data } = await p.run(pipeline('  - ask: {prompt: Anyone, timeout: 1}'));
  expect(data.error).toMatchObject({ kind: 'timeout', step: 'steps[0]' });
});
