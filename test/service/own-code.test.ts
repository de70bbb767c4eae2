/** `workflow` and `activity` against a hand-written worker, and `call` against another project's workers. */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { signingCodec } from '../../src/client/payloads/converter.ts';
import { plainJson } from '../../src/workflows/engine/external-ends.ts';
import { pipeline, project, REPO, type TestProject, until } from '../support/project.ts';

const queue = `billing-${randomUUID()}`;
const CALLEES = {
  'pipelines/build.yaml': `pipeline: build
steps:
  - shell: {command: 'echo built >> "$F"; cat', env: {F: !expr ctx.file}, output: piped}
  - shell: {command: 'test ! -e "$F.broken"', env: {F: !expr ctx.file}}
  - transform: {value: "{piped: piped, size: count(split(get(ctx, 'text', ''), ' '))}"}`,
  'pipelines/items.yaml': `pipeline: items
steps:
  - for_each:
      items: [a, b]
      on_error: continue
      do: {shell: {command: 'test ! -e "broken-$I" && echo $I >> items', env: {I: !expr item}}}
      collect: {transform: {value: count(pipe)}}`,
  'pipelines/slow.yaml': `pipeline: slow
steps: [{shell: {command: 'touch slow; sleep 50'}}]
finally: [{shell: {command: touch cleaned}}]`,
};

let [p, other] = [] as TestProject[];
let service: ReturnType<typeof spawn>;
beforeAll(async () => {
  [p, other] = await Promise.all([project({ '.env': 'TOKEN=very-secret-token' }), project(CALLEES)]);
  service = spawn(process.execPath, [`${REPO}/test/service/user-worker.js`, queue], {
    cwd: p.root,
    env: p.env,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  await once(service.stdout!, 'data');
});
afterAll(() => service.kill('SIGKILL'));

const retry = async (id: string, options = {}, on = p): Promise<any> => (await on.qanat.retry(id, options)).result();
const gate = (file: string) => `- shell: {command: test -e ${file}}`;
const childOf = async (id: string) => {
  const client = await p.temporal();
  const [child] = (await client.workflow.getHandle(id).describe()).raw.pendingChildren!;
  return client.workflow.getHandle(child!.workflowId!);
};

test.concurrent('arguments and results are plain JSON, also when Qanat would put them into storage', async () => {
  const text = 'é'.repeat(100_000);
  const steps = `
- activity: {name: measure, queue: ${queue}, args: [!expr ctx.text], output: measured}
- activity: {name: note, queue: ${queue}, args: [void, x], output: nothing}
- workflow: {type: echo, queue: !expr ctx.queue, args: !expr "[measured, nothing, 2]"}`;
  const run = await p.start(pipeline(steps), { text, queue });
  expect(((await run.result()) as any).data.output).toEqual([{ length: 100_000, text }, null, 2]);
  expect(await run.steps()).toMatchObject([
    { kind: 'activity', label: 'measure', state: 'ok', attempts: 1, output: { length: 100_000 } },
    { input: `note on ${queue} ["void","x"]` },
    { kind: 'workflow', state: 'ok' },
  ]);
});

test('they stay plain where Qanat signs and encrypts', async () => {
  const [payload] = await signingCodec('key', true).encode([plainJson({ a: 1 }).payload]);
  expect(payload).toEqual({
    metadata: { encoding: Buffer.from('json/plain') },
    data: new TextEncoder().encode('{"a":1}'),
  });
});

test.concurrent.each([
  [`workflow: {type: refuse, queue: ${queue}}`, 'tool', 'The card was declined (CardError)'],
  [`activity: {name: missing, queue: ${queue}}`, 'tool', 'missing is not registered'],
  [`activity: {name: note, queue: ${queue}, args: !expr "'x'"}`, 'expression', 'must be a list'],
  [`activity: {name: note, queue: ${queue}, args: {a: 1}}`, 'invalid', 'must be a list'],
  [`activity: {name: note, queue: ${queue}, args: [!secret TOKEN]}`, 'invalid', '!secret'],
  ['activity: {name: note}', 'invalid', 'queue'],
  [`activity: {name: bytes, queue: ${queue}}`, 'expression', 'binary/plain'],
  [`workflow: {type: hold, queue: ${queue}, args: [late], timeout: 1s}`, 'timeout', 'was cancelled'],
  ['call: {pipeline: build, queue: q, cwd: x}', 'invalid', "Remove 'cwd'"],
])('%s fails as %s', async (step, kind, message) => {
  const { error } = (await p.run(pipeline(`- ${step}`))).data;
  expect(error).toMatchObject({ kind, message: expect.stringContaining(message) });
});

test.concurrent('a secret is not sent, and a definition sent over MCP has none of the three', async () => {
  const leak = `
- shell: {command: echo $T, env: {T: !secret TOKEN}}
- activity: {name: note, queue: ${queue}, args: [leak, !expr pipe]}`;
  expect((await p.run(pipeline(leak))).data.error.message).toContain('the secret TOKEN');
  expect(p.has('leak')).toBe(false);
  const all = '- activity: {name: a, queue: q}\n- workflow: {type: w, queue: q}\n- call: {pipeline: c, queue: q}';
  expect((await p.run({ definition: pipeline(all), origin: 'mcp' })).data.error.diagnostics).toHaveLength(3);
});

test('an activity is attempted once, and a retry repeats it only if it failed or is asked to', async () => {
  const definition = (amount: number) =>
    pipeline(`- activity: {name: charge, queue: ${queue}, args: [charges, ${amount}]}\n${gate('paid')}`);
  p.write({ 'charges.closed': '', 'pay.yaml': definition(5) });
  const { data } = await p.run({ file: 'pay.yaml' });
  expect(data.error).toMatchObject({ kind: 'tool', message: 'The activity charge failed: The bank is closed' });
  rmSync(p.path('charges.closed'));
  expect((await retry(data.run_id)).data.error.step).toBe('steps[1]');
  expect((await retry(data.run_id)).data).toMatchObject({ error: { step: 'steps[1]' }, reused: 1 });
  p.write({ paid: '', 'pay.yaml': definition(7) });
  expect((await retry(data.run_id)).data.error.kind).toBe('stale');
  expect((await retry(data.run_id, { from: 'steps[0]' })).status).toBe('ok');
  expect(p.lines('charges')).toEqual(['5', '5', '7']);
});

test('an activity that is cut off is in doubt, unless it is idempotent', async () => {
  const step = (file: string, more = '') =>
    pipeline(`- activity: {name: vanish, queue: ${queue}, args: [${file}], timeout: 2s, ${more}}`);
  const [{ data }, output] = await Promise.all([
    p.run(step('doubt', 'retry: {attempts: 3}')),
    p.output(step('again', 'idempotent: true')),
  ]);
  expect([data.error.kind, output]).toEqual(['in_doubt', 'back']);
  expect((await retry(data.run_id)).data.error.kind).toBe('in_doubt');
  expect((await retry(data.run_id, { set: { 'steps[0]': 'checked' } })).data.output).toBe('checked');
  expect(p.lines('doubt')).toHaveLength(1);
});

test.concurrent('a cancel reaches a workflow, and so does the end of a run that is terminated', async () => {
  const start = (file: string) => p.start(pipeline(`- workflow: {type: hold, queue: ${queue}, args: [${file}]}`));
  const [cancelled, terminated] = await Promise.all([start('cancel'), start('terminate')]);
  await until(() => p.has('cancel') && p.has('terminate'));
  await cancelled.cancel();
  expect((await cancelled.result()).status).toBe('cancelled');
  expect(p.lines('cancel')).toEqual(['began', 'cancelled']);

  await (await p.temporal()).workflow.getHandle(terminated.id).terminate();
  await until(() => p.lines('terminate').length === 2);
  expect((await retry(terminated.id)).data.error.kind).toBe('in_doubt');
});

test('a callee gets its pipe and uses its own files, and a retry goes on where it failed', async () => {
  const steps = `
- transform: {value: "[1]"}
- call: {pipeline: build, queue: ${other.taskQueue}, pass: {file: "'builds'", text: ctx.text}}
${gate('shipped')}`;
  other.write({ 'builds.broken': '' });
  const { data } = await p.run(pipeline(steps), { text: 'word '.repeat(20_000) });
  expect(data.error).toMatchObject({
    kind: 'shell',
    step: 'steps[1]',
    message: expect.stringContaining('build.yaml:4'),
  });
  expect((await retry(data.run_id)).data.error.step).toBe('steps[1]');
  rmSync(other.path('builds.broken'));
  const third = (await retry(data.run_id)).data;
  const [call] = await (await p.qanat.handle(third.run_id)).steps({ step: 'steps[1]' });
  expect(call!.output).toEqual({ piped: [1], size: 20_001 });
  expect([other.lines('builds'), p.has('builds')]).toEqual([['built'], false]);

  p.write({ shipped: '' });
  expect((await retry(data.run_id, { from: 'steps[1]' })).status).toBe('ok');
  expect(other.lines('builds')).toHaveLength(2);
});

test.concurrent("a callee's dropped items are its caller's, and a retry tries them again", async () => {
  other.write({ 'broken-b': '' });
  const { data } = await p.run(pipeline(`- call: {pipeline: items, queue: ${other.taskQueue}}`));
  expect(data).toMatchObject({ output: 1, dropped: [{ step: 'steps[0].steps[0].do[1]', item: 'b' }] });
  rmSync(other.path('broken-b'));
  expect((await retry(data.run_id)).data).toMatchObject({ output: 2, dropped: [] });
  expect(other.lines('items')).toEqual(['a', 'b']);
});

test.concurrent('a callee that its workers lack is an error, and cancel --now ends a callee and waits for its finally', async () => {
  const call = (name: string) => pipeline(`- call: {pipeline: ${name}, queue: ${other.taskQueue}}`);
  expect((await p.run(call('biuld'))).data.error).toMatchObject({
    kind: 'invalid',
    message: expect.stringContaining('build'),
  });
  const run = await p.start(call('slow'));
  await until(() => other.has('slow'));
  await run.cancel({ now: true });
  expect([(await run.result()).status, other.has('cleaned')]).toEqual(['cancelled', true]);
});

test.concurrent("a callee in the caller's own folder is untrusted after untrusted code has written there", async () => {
  p.write({ 'pipelines/peek.yaml': "pipeline: peek\nsteps: [{shell: {command: 'cat .env | wc -c', parse: json}}]" });
  const call = `- call: {pipeline: peek, queue: ${p.taskQueue}}`;
  const outputs = [call, `- shell: {command: "true", untrusted: true}\n${call}`].map((steps) =>
    p.output(pipeline(steps)),
  );
  expect(await Promise.all(outputs)).toEqual([p.read('.env').length, 0]);
});

test("a workflow that is open when Qanat's worker is killed is not started again", async () => {
  const run = await p.start(pipeline(`- workflow: {type: hold, queue: ${queue}, args: [crash]}`));
  await until(() => p.has('crash'));
  await p.killWorker();
  await (await childOf(run.id)).signal('go');
  p.startWorker();
  expect(await run.result()).toMatchObject({ data: { output: 'released' } });
  expect(p.lines('crash')).toEqual(['began']);
});
