import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, type TestProject } from '../support/project.ts';

let model: FakeModel;
let p: TestProject;
beforeAll(async () => {
  model = await startFakeModel();
  // A call takes 10 tokens in and 5 out, so it costs $0.01 with `default` and $0.02 with `large`.
  const entry = (name: string, output: number) => ({
    ...{ provider: 'openai-compatible', base_url: model.url, model: name },
    ...{ price: { input: 0, output }, max_output_tokens: 5 },
  });
  const config = {
    models: { default: entry('small-1', 2000), large: entry('large-1', 4000), fixed: entry('fixed-1', 0) },
    safety: { pipelines: { capped: { max_cost_usd: 0.025 } } },
    triggers: [{ name: 'heard', event: 'RunCompleted', pipeline: 'noted' }],
  };
  p = await project({
    'qanat.yaml': JSON.stringify(config),
    'pipelines/noted.yaml': 'pipeline: noted\nsteps: [{transform: {value: ctx.run_id}}]',
    'pipelines/capped.yaml': `pipeline: capped\nsteps: ${JSON.stringify([1, 2, 3].map((n) => ({ agent: { prompt: `capped ${n}` } })))}`,
    'pipelines/rows.yaml': `pipeline: rows
steps:
  - shell: {command: !expr "'echo kept > ' + run.dir + '/note'"}
  - agent: {prompt: rows plan}
  - for_each:
      items: [a, b, c, d, e]
      on_error: abort
      do: {agent: {prompt: "rows {item}"}}
      collect: {transform: {value: "count(pipe)"}}
  - shell: {command: !expr "'cat ' + run.dir + '/note | tee published'"}`,
  });
});
afterAll(() => model.close());

const callsOf = (word: string) => model.requests.filter(({ prompt }) => prompt.startsWith(word));
const loop = (body: string, more = 'on_error: abort') =>
  `{for_each: {items: [1, 2, 3], ${more}, do: ${body}, collect: {fail: {message: collected}}}}`;

test.concurrent('a sample projects the cost, tells nobody, and its retry does only the rest', async () => {
  const sampled = await p.cli([
    'run',
    'rows',
    '--sample',
    '2',
    '--model',
    'large',
    '--id',
    's',
    '--on-settle',
    'noted',
  ]);
  expect(sampled).toMatchObject({ code: 0, stdout: '["rows a","rows b"]\n' });
  expect(sampled.stderr).toMatch(/Sampled 2 of 5 items at steps\[2\].*\n.*\$0\.1200\n.*qanat retry s\n/);
  expect(p.has('published')).toBe(false);
  const run = await p.qanat.handle('s');
  expect((await run.steps({ outline: true })).at(-1)).toMatchObject({ step: 'steps[2]', state: 'ok' });
  expect(await run.summary()).toMatchObject({ status: 'ok', sampled: true });

  const planned = JSON.parse((await p.cli(['retry', 's', '--dry-run', '--json'])).stdout).data.steps;
  expect(planned.map(({ action }: any) => action)).toEqual(['reuse', 'reuse', 'run', 'run']);
  const whole = await p.qanat.retry('s');
  expect(await whole.result()).toMatchObject({ status: 'ok', data: { output: 'kept\n', usage: { cost_usd: 0.06 } } });
  expect(callsOf('rows').map((request) => request.model)).toEqual(Array(6).fill('large-1'));
  const started = async (id: string) => {
    const { events } = await (await p.temporal()).workflow.getHandle(id).fetchHistory();
    const types = events!.map((event) => event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowType?.name);
    return types.filter((type) => type && type !== 'forEach');
  };
  expect([(await started('s')).length, (await started(whole.id)).length]).toEqual([0, 1]);
});

test.concurrent('a sample that failed is retried as a sample, and reused items do not lower the projection', async () => {
  const definition = pipeline(`- for_each:
    items: [1, 2, 3, 4]
    max_parallel: 1
    on_error: abort
    do: {steps: [{shell: {command: !expr "'test ' + str(item) + ' = 1 -o -e fixed'"}}, {agent: {prompt: "again {item}"}}]}
    collect: {transform: {value: pipe}}`);
  const first = await p.run({ definition, sample: 2 });
  expect(first.status).toBe('error');
  p.write({ fixed: '' });
  const { data } = await (await p.qanat.retry(first.data.run_id)).result();
  expect(data).toMatchObject({ sample: { step: 'steps[0]', items: 2, total: 4, projected_cost_usd: 0.04 } });
  expect(callsOf('again')).toHaveLength(2);
});

test.concurrent.each([
  ['at the top', (step: string) => step],
  [
    'in a branch',
    (step: string) => `{parallel: {on_error: continue, branches: {a: ${step}}, collect: {transform: {value: 1}}}}`,
  ],
  ['in a graph', (step: string) => `{graph: {nodes: {a: {do: ${step}}}}}`],
  ['in a fold', (step: string) => `{fold: {items: [1, 2], init: 0, output: n, do: ${step}}}`],
])('a for_each %s ends the run, while the loops in its items and in finally run whole', async (_, around) => {
  const whole =
    '{for_each: {items: [1, 2, 3], on_error: abort, do: {shell: {command: echo 1}}, collect: {transform: {value: "sum(pipe)"}}}}';
  const cleanUp = `finally: [${whole}, {fail: {if: "pipe != 3", message: half}}]`;
  const definition = pipeline(`- ${around(loop(whole))}\n- fail: {message: went on}`, cleanUp);
  expect(await p.run({ definition, sample: 1 })).toMatchObject({
    status: 'ok',
    data: { output: [3], sample: { total: 3 } },
  });
});

test.concurrent('a sample reports its dropped items, and a finally that fails', async () => {
  const step = loop('{transform: {value: "2 / (item - 1)"}}', 'on_error: continue');
  expect((await p.run({ definition: pipeline(`- ${step}`), sample: 9 })).data).toMatchObject({
    output: [2, 1],
    dropped: [{ item: 1 }],
    sample: { items: 3, total: 3, projected_cost_usd: 0 },
  });
  const definition = pipeline(`- ${step}`, 'finally: [{fail: {message: not cleaned}}]');
  expect((await p.run({ definition, sample: 2 })).data.error).toMatchObject({ message: 'not cleaned' });
});

test.concurrent('a sample is undone only if its retry fails', async () => {
  const item = `{shell: {command: 'true', undo: {shell: {command: !expr "'echo ' + str(item) + ' >> undone'"}}}}`;
  const { data } = await p.run({ definition: pipeline(`- ${loop(item)}`), sample: 1 });
  expect([data.sample.items, p.lines('undone')]).toEqual([1, []]);
  expect((await (await p.qanat.retry(data.run_id)).result()).status).toBe('error');
  expect(p.lines('undone').sort()).toEqual(['1', '2', '3']);
});

test.concurrent('cached items do not lower the projection', async () => {
  const definition = pipeline(`- ${loop('{agent: {prompt: "cached {item}", cache: true}}')}`);
  const projections = [];
  for (const sample of [1, 2, 2])
    projections.push((await p.run({ definition, sample })).data.sample.projected_cost_usd);
  expect(projections).toEqual([0.03, 0.03, null]);
});

test.concurrent('model stands in for default alone', async () => {
  const definition = pipeline('- agent: {prompt: which, model: default}\n- agent: {prompt: which, model: fixed}');
  const { data } = await p.run({ definition, model: 'large' });
  expect(data.usage.steps.map((step: any) => step.model)).toEqual(['large', 'fixed']);
});

test.concurrent("a run's own cap holds in its retries, can be raised, and never passes the project's", async () => {
  const first = await p.run({ pipeline: 'capped', max_cost_usd: 0.01 });
  const atOwnCap = { kind: 'limit', step: 'steps[1]', message: expect.stringContaining('--max-cost') };
  expect(first.data.error).toMatchObject(atOwnCap);
  const retried = await (await p.qanat.retry(first.data.run_id)).result();
  expect(retried.data).toMatchObject({ error: { ...atOwnCap, step: 'steps[2]' } });
  expect(await p.cli(['retry', first.data.run_id, '--max-cost', '0.02'])).toMatchObject({
    code: 0,
    stdout: 'capped 3\n',
  });

  const { data } = await p.run({ pipeline: 'capped', model: 'large', max_cost_usd: 100 });
  expect(data.error).toMatchObject({ kind: 'limit', message: expect.stringContaining('safety.max_cost_usd') });
});

test.concurrent('an option that cannot apply is refused before anything runs', async () => {
  const mistakes: [object, RegExp][] = [
    [{ sample: 1 }, /has none to sample/],
    [{ sample: 0 }, /sample: /],
    [{ max_cost_usd: -1 }, /max_cost_usd: /],
    [{ model: 'lagre' }, /Did you mean 'large'/],
  ];
  for (const [options, message] of mistakes) {
    const { data } = await p.run({ pipeline: 'capped', ...options });
    expect(data).toEqual({ run_id: data.run_id, error: { kind: 'invalid', message: expect.stringMatching(message) } });
  }
  expect(await p.cli(['run', 'capped', '--max-cost', '1,5'])).toMatchObject({ code: 2 });
});
