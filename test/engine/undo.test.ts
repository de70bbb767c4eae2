import { beforeAll, expect, test } from '@jest/globals';
import { undoneBy } from '../../src/dsl/analysis/step-names.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({
    'pipelines/callee.yaml': `pipeline: callee
steps:
  - ${step('deep', 'c')}
  - fail: {message: broken, if: ctx.fails}
finally: [{shell: {command: echo finally callee >> deep}}]`,
  });
});

/** A command that logs its name, with an undo that logs the result that it is given. `name` may be an expression. */
function step(log: string, name: string, undo = 'true', more = '') {
  const undoing = `{shell: {command: '${undo} && echo undo $(cat) >> ${log}', stdin: !expr pipe}}`;
  const value = name.length > 1 ? `!expr "${name}"` : name;
  return `{shell: {command: 'echo $N | tee -a ${log}', env: {N: ${value}}, parse: text, undo: ${undoing}${more}}}`;
}
const list = (...steps: string[]) => steps.map((each) => `  - ${each}`).join('\n');
const needs = (file: string) => `{shell: {command: test -e ${file}}}`;
const retry = async (id: string, options = {}): Promise<any> => (await p.qanat.retry(id, options)).result();

test.concurrent("a failure undoes each finished step once, the latest first, callees' included, before finally", async () => {
  const steps = list(
    step('deep', 'a'),
    step('deep', 'x', 'true', ', if: false'),
    '{call: {pipeline: callee, pass: {fails: "false"}}}',
    `{for_each: {items: [i, j], max_parallel: 1, on_error: abort, do: ${step('deep', 'item')}, collect: ${step('deep', 'b')}}}`,
    '{call: {pipeline: callee, pass: {fails: "true"}}}',
  );
  const { data } = await p.run(`${pipeline(steps)}finally: [{shell: {command: echo finally >> deep}}]`);
  expect(data.error).toMatchObject({ kind: 'rejected', message: 'broken' });
  expect(p.lines('deep').join()).toBe(
    'a,c,finally callee,i,j,b,c,undo c,finally callee,undo b,undo j,undo i,undo c,undo a,finally',
  );
  const [record] = await (await p.qanat.handle(data.run_id)).steps({ step: 'steps[0].undo' });
  expect(record).toMatchObject({ kind: 'shell', state: 'ok' });
});

test('a step that was undone counts as not run, and the steps of a run that ended ok are never undone', async () => {
  const { data } = await p.run(pipeline(list(step('again', 'a'), needs('again.fixed'))));
  p.write({ 'again.fixed': '' });
  expect((await retry(data.run_id)).status).toBe('ok');
  await p.output(pipeline(list('{shell: {command: rm again.fixed}}')));
  expect((await retry(data.run_id, { from: 'steps[1]' })).status).toBe('error');
  expect(p.lines('again')).toEqual(['a', 'undo a', 'a']);
});

test('an undo that fails is reported, the others still run, and a retry is stale', async () => {
  const { data } = await p.run(pipeline(list(step('half', 'a'), step('half', 'b', 'false'), needs('half.fixed'))));
  expect(data.error).toMatchObject({
    step: 'steps[2]',
    message: expect.stringContaining('Then steps[1].undo failed too'),
  });
  expect(data.failed_undos).toMatchObject([{ step: 'steps[1].undo', kind: 'shell' }]);
  p.write({ 'half.fixed': '' });
  expect((await retry(data.run_id)).data.error).toMatchObject({
    kind: 'stale',
    message: expect.stringContaining('its `undo` has failed'),
  });
  expect((await retry(data.run_id, { keep: ['steps[1]'] })).status).toBe('ok');
  expect(p.lines('half')).toEqual(['a', 'b', 'undo a', 'a']);
});

test.concurrent('a retry that stops as stale undoes nothing, also not in a branch beside it', async () => {
  const read = '{tool: {name: file__read, args: {path: stale.input}, output: file}}';
  const one = `{steps: [${read}, {wait: {event: Go, key: !expr file.content}}, {shell: {command: cat, stdin: !expr file}}]}`;
  const steps = `{parallel: {branches: {one: ${one}, two: {call: {pipeline: slow}}}, collect: {transform: {value: 1}}}}`;
  const files = { 'slow.yaml': `pipeline: slow\nsteps: [${step('stale', 'a')}, {sleep: {for: 1h}}]` };
  const start = async (key: string, reuse?: { run: string }) => {
    p.write({ 'stale.input': key });
    const run = await p.start({ definition: pipeline(list(steps)), files, reuse });
    await until(async () => (await run.progress())?.waits?.length === 2);
    await p.qanat.emit('Go', {}, { key });
    return run;
  };
  const first = await start('1');
  await until(async () => (await first.steps()).some(({ step, state }) => step.endsWith('one') && state === 'ok'));
  await first.cancel();
  await first.result();
  const { data }: any = await (await start('2', { run: first.id })).result();
  expect(data.error).toMatchObject({ kind: 'stale', step: 'steps[0].branches.one.steps[2]' });
  expect(p.lines('stale')).toEqual(['a', 'undo a', 'a']);
});

test.concurrent('an item is undone when it is dropped or tried again, and then has a new idempotency key', async () => {
  const loop = (onError: string, ...steps: string[]) =>
    pipeline(
      list(
        `{for_each: {items: [i, j], max_parallel: 1, on_error: ${onError}, do: {steps: [${steps}]}, collect: {transform: {value: 1}}}}`,
      ),
    );
  const { data } = await p.run(loop('continue', step('drop', 'item'), `{fail: {message: no, if: "item == 'i'"}}`));
  expect([data.dropped.length, p.lines('drop')]).toEqual([1, ['i', 'undo i', 'j']]);

  const key = (log: string) => `echo $QANAT_IDEMPOTENCY_KEY >> ${log}`;
  const first = `{shell: {command: '${key('renewed')}', undo: {shell: {command: echo x >> undone}}}}`;
  await p.output(loop('retry(1)', first, `{shell: {command: '${key('kept')}; test -e undone'}}`));
  expect(p.lines('undone')).toHaveLength(1);
  expect(['renewed', 'kept'].map((log) => [p.lines(log).length, new Set(p.lines(log)).size])).toEqual([
    [3, 3],
    [3, 2],
  ]);
});

test.concurrent("an undo waits for its step's lock, and a cancel reports one that fails", async () => {
  const lock = 'concurrency: {key: shared}';
  const run = await p.start(
    pipeline(list(step('lock', 'a', 'false'), step('lock', 'b', 'true', `, ${lock}`), '{sleep: {for: 1h}}')),
  );
  const sleeps = (each: typeof run) => until(async () => (await each.summary()).waits?.some((wait) => 'until' in wait));
  await sleeps(run);
  const other = await p.start(pipeline(list('{sleep: {for: 1h}}'), lock));
  await sleeps(other);
  await run.cancel();
  await until(async () => (await run.summary()).waits?.[0]?.step === 'steps[1].undo');
  expect(p.lines('lock')).toEqual(['a', 'b']);
  await other.cancel();
  expect(await run.result()).toMatchObject({
    status: 'cancelled',
    data: { failed_undos: [{ step: 'steps[0].undo' }] },
  });
  expect(p.lines('lock')).toEqual(['a', 'b', 'undo b']);
});

test.concurrent('a step that finishes as its worker dies is undone by a cancel that comes first', async () => {
  const own = await project({ 'qanat.yaml': 'shell: {sandbox: "off"}' });
  const dying = `{shell: {command: 'kill -9 ${own.worker.pid}; echo a >> log', undo: {shell: {command: echo undo >> log}}}}`;
  const run = await own.start(pipeline(list(dying, '{shell: {command: echo b >> log}}')));
  await until(() => own.has('log'));
  await run.cancel();
  own.startWorker();
  expect((await run.result()).status).toBe('cancelled');
  expect(own.lines('log')).toEqual(['a', 'undo']);
});

test.concurrent('the undos of a loop that fills several histories all run, in a history of their own', async () => {
  const filler = '{fold: {over: range(60000), init: 0, output: n, do: {steps: [{transform: {value: 1}}]}}}';
  const loop = `{fold: {items: [i, j, k], init: 0, output: n, do: {steps: [${step('long', 'item')}, ${filler}]}}}`;
  const run = await p.start(pipeline(list(loop, '{fail: {message: no}}')));
  await run.result();
  expect(p.lines('long').join()).toBe('i,j,k,undo k,undo j,undo i');
  const { events } = await (await p.temporal()).workflow.getHandle(run.id).fetchHistory();
  const children = events!.map((event) => event.childWorkflowExecutionStartedEventAttributes?.workflowType?.name);
  expect(children.findLast(Boolean)).toBe('undo');
});

test.concurrent.each([
  [`${pipeline(list('{transform: {value: 1}}'))}finally: [${step('ran', 'a')}]`, 'is never undone'],
  [pipeline(list(`{transform: {value: 1, undo: ${step('ran', 'a')}}}`)), 'is never undone'],
])('an undo that could never run is refused: %#', async (definition, message) => {
  expect((await p.run(definition)).data.error?.message).toContain(message);
});

test('a test fails if it reaches an undo that has no stub', async () => {
  const definition = pipeline(list(step('ran', 'a'), '{fail: {message: no}}'));
  const { data } = await p.run({ definition, real: [], stubs: [{ step: 'steps[0]', result: 1 }] });
  expect(data.error.reason).toBe('unstubbed');
});

test('a branch or a node may have the name undo', () => {
  const paths = [
    'steps[0].undo.steps[1].undo',
    'steps[0].branches.undo',
    'steps[0].nodes.nodes.undo',
    'steps[0].nodes.undo.undo',
  ];
  expect(paths.map(undoneBy)).toEqual(['steps[0]', undefined, 'steps[0].nodes.nodes', 'steps[0].nodes.undo']);
});
