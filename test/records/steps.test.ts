import { beforeAll, describe, expect, jest, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

const FRUIT = pipeline(`  - transform: {value: "['apple', 'pear']", output: fruit}
  - for_each:
      over: fruit
      on_error: continue
      do:
        steps:
          - shell:
              label: "peel {item}"
              command: !expr "'echo ' + item + ' >> peeled; echo out; echo err >&2; test ' + item + ' = apple'"
          - transform: {value: "'peeled ' + item"}
      collect: {transform: {value: pipe}}
  - graph:
      nodes:
        quick: {do: {shell: {command: "echo 1"}}}
        first: {needs: [quick], join: any, end: true, do: {shell: {command: "echo 2"}}}
  - shell: {label: Count, command: "seq 20000", parse: lines}
  - transform: {if: "false", value: "1"}
  - sleep: {for: 1ms}
  - transform: {value: "'done'"}`);

const status = async (p: TestProject, id: string, step: string) =>
  JSON.parse((await p.cli(['status', id, '--step', step, '--json'])).stdout).data;

describe('a closed run, with no worker', () => {
  let p: TestProject;
  let id: string;
  beforeAll(async () => {
    p = await project();
    const result = await p.run(FRUIT);
    expect(result).toMatchObject({ status: 'ok' });
    id = result.data.run_id;
    await p.killWorker();
  });

  test('has one record of each step, in the order of the run', async () => {
    const run = await p.qanat.handle(id);
    const steps = await run.steps();
    expect(steps.map(({ step, state }) => `${step} ${state}`)).toEqual([
      'steps[0] ok',
      'steps[1] ok',
      'steps[1].do[0] ok',
      'steps[1].do[0].steps[0] ok',
      'steps[1].do[0].steps[1] ok',
      'steps[1].do[1] failed',
      'steps[1].do[1].steps[0] failed',
      'steps[1].collect ok',
      'steps[2] ok',
      'steps[2].nodes.quick ok',
      'steps[2].nodes.first ok',
      'steps[3] ok',
      'steps[4] skipped',
      'steps[5] ok',
      'steps[6] ok',
    ]);
    expect(steps[4]).toMatchObject({ kind: 'transform', output: 'peeled apple', attempts: 1 });
    expect(steps[6]).toMatchObject({
      label: 'peel pear',
      stdout: 'out\n',
      stderr: 'err\n',
      code: 1,
      error: { kind: 'shell' },
    });
    const outline = steps.map(({ step }) => step).filter((step) => !step.includes('do['));
    expect((await run.progress())?.steps.map(({ step }) => step)).toEqual(outline);
  });

  test('gives the whole of an output that its record clips', async () => {
    const [step] = await (await p.qanat.handle(id)).steps({ step: 'Count' });
    expect(step?.output).toEqual(Array.from({ length: 20_000 }, (_, at) => String(at + 1)));
    expect(step).not.toHaveProperty('clipped');
  });

  test("shows a graph's own output and attempts, and none of Qanat's bookkeeping", async () => {
    expect(await status(p, id, 'steps[2]')).toMatchObject({ kind: 'graph', output: 2, attempts: 1 });
    expect(await status(p, id, 'first')).toMatchObject({ kind: 'shell', output: '2\n', result: 2, attempts: 1 });
    const types = new Set<string>();
    for await (const { type } of (await p.qanat.handle(id)).outcomes()) types.add(type);
    expect([...types]).toEqual(['shell']);
  });

  test.each([
    ['fruit', 'steps[0]'],
    ['peel pear', 'steps[1].do[1].steps[0]'],
    ['pear', 'steps[1].do[1]'],
    ['nodes.quick', 'steps[2].nodes.quick'],
  ])('finds the step %j', async (name, step) => expect(await status(p, id, name)).toMatchObject({ step }));

  test('suggests a name for a miss, and lists every item for do[*]', async () => {
    expect((await status(p, id, 'peel paer')).error.message).toContain("Did you mean 'peel pear'?");
    expect((await status(p, id, 'steps[1].do[*]')).steps).toMatchObject([{ label: 'apple' }, { label: 'pear' }]);
  });

  test('shows labels in status, in dropped items, in pictures and in events', async () => {
    const { stdout } = await p.cli(['status', id]);
    expect(stdout).toMatch(/✓ steps\[3\] shell Count/);
    expect(stdout).toMatch(/Dropped 1 item:\n.*pear/);
    const picture = (await p.cli(['graph', id])).stdout;
    expect(picture).toMatch(/peel pear<br>1 of 2 failed/);
    expect(picture).toMatch(/"sleep<br>.*:::ok/);
    const events = (await p.cli(['attach', id, '--events'])).stderr.trimEnd().split('\n');
    expect(events.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({ event: 'pipeline_step_completed', label: 'peel pear', state: 'failed' }),
    );
  });

  test('gives the logs of a step and of the steps inside it', async () => {
    const { data } = JSON.parse((await p.cli(['logs', id, '--step', 'pear', '--json'])).stdout);
    expect(new Set(data.lines.map(({ step }: any) => step))).toEqual(new Set(['steps[1].do[1].steps[0]']));
    expect(data.lines.map(({ text }: any) => text)).toEqual(expect.arrayContaining(['out', 'err']));
    expect(await p.cli(['logs', id, '--step', 'plum'])).toMatchObject({ code: 2 });
  });
});

describe('with a worker', () => {
  let p: TestProject;
  beforeAll(async () => {
    p = await project();
  });

  test('a retry takes an item, a label or the end of a path, and refuses a label that no step had', async () => {
    const { run_id: id } = (await p.run(FRUIT)).data;
    const set = { pear: 'by hand' };
    const retry = await p.qanat.retry(id, { set });
    await retry.result();
    expect(await retry.steps({ step: 'collect' })).toMatchObject([{ output: ['peeled apple', 'by hand'] }]);
    expect(p.lines('peeled').sort()).toEqual(['apple', 'pear']);

    await (await p.qanat.retry(id, { from: 'peel apple', set: { 'do[1]': 'by hand' } })).result();
    expect(p.lines('peeled').sort()).toEqual(['apple', 'apple', 'pear']);
    await expect(p.qanat.retry(id, { from: 'peel plum' })).rejects.toMatchObject({ kind: 'invalid' });
  });

  test("a retry's path is one of the file as it is now, and a misspelt name gets a suggestion", async () => {
    const steps = `  - steps: [{transform: {value: "1", output: total}}, {transform: {value: "2"}}]`;
    p.write({ 'grows.yaml': pipeline(steps) });
    const { run_id: id } = (await p.run({ file: 'grows.yaml' })).data;
    await expect(p.qanat.retry(id, { from: 'totl' })).rejects.toThrow("Did you mean 'total'?");
    p.write({ 'grows.yaml': pipeline(`${steps}\n  - transform: {value: "3"}`) });
    const retry = await p.qanat.retry(id, { set: { 'steps[1]': 'given' } });
    expect(await retry.result()).toMatchObject({ data: { output: 'given' } });
  });

  test('a question is answered by the name of its item, and an ambiguous name is refused', async () => {
    const run = await p.start(
      pipeline(`  - for_each:
      items: [eu, us]
      on_error: abort
      do: {steps: [{ask: {prompt: "Ship to {item}?", choices: [now, later], output: when}}]}
      collect: {transform: {value: pipe}}`),
    );
    await until(async () => (await run.questions()).length === 2);
    expect(await p.cli(['answer', run.id, 'now', '--step', 'when'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('names 2 steps'),
    });
    expect(await p.cli(['answer', run.id, 'later', '--step', 'us'])).toMatchObject({ code: 0 });
    await run.answer('now', { step: 'eu' });
    expect(await run.result()).toMatchObject({ data: { output: ['now', 'later'] } });
  });

  test("one item is read from its own child, and the outline from the run's history alone", async () => {
    const definition = pipeline(`  - for_each:
      over: items
      max_parallel: 150
      on_error: abort
      do: {tool: {name: file__list, args: {path: .}}}
      collect: {transform: {value: "count(pipe)"}}`);
    const run = await p.start(definition, { items: Array.from({ length: 150 }, (_, at) => at) });
    await run.result();
    const spy = jest.spyOn((await p.temporal()).workflowService, 'getWorkflowExecutionHistory');
    const historiesRead = async (options: object) => {
      spy.mockClear();
      expect(await run.steps(options)).not.toEqual([]);
      return new Set(spy.mock.calls.map(([request]) => request.execution?.workflowId)).size;
    };
    expect(await historiesRead({})).toBeGreaterThan(2);
    expect(await historiesRead({ step: 'steps[0].do[120]' })).toBe(2);
    expect(await historiesRead({ outline: true })).toBe(1);
    spy.mockRestore();
  });

  test('--logs is the default in CI, and has all of a short run before its error', async () => {
    p.write({
      'short.yaml': pipeline('  - shell: {label: Check, command: "echo o$((1+1)); echo e$((1+1)) >&2; exit 7"}'),
    });
    const stderr = async (CI: string, ...args: string[]) =>
      (await p.cli(['run', 'short.yaml', ...args], { env: { CI } })).stderr;
    expect(await stderr('true')).toMatch(/steps\[0\] \(Check\) \| o2\n.*error: steps\[0\] \(Check\) failed/s);
    for (const quiet of [await stderr('false'), await stderr('true', '--no-logs')]) {
      expect([quiet.match(/\bo2\b/g), quiet.match(/\be2\b/g)]).toEqual([['o2'], ['e2']]);
      expect(quiet).toMatch(/qanat logs \S+ --failed/);
    }
    const events = (await stderr('', '--logs', '--events')).match(/^\{.*/gm)?.map((line) => JSON.parse(line));
    expect(events).toContainEqual(expect.objectContaining({ event: 'pipeline_log', step: 'steps[0]', text: 'o2' }));
  });

  test('an open run shows unsaved records; without a worker, and once terminated, its outcomes stand in', async () => {
    const run = await p.start(
      pipeline(`  - fold: {items: [a], init: "0", output: last, do: {transform: {value: "item + '!'"}}}
  - shell: {command: "echo 41", output: sum}
  - ask: {prompt: "Well?"}`),
    );
    await until(async () => (await run.questions()).length > 0);
    expect(await run.steps()).toMatchObject([
      { step: 'steps[0]', state: 'ok' },
      { step: 'steps[0].do[0]', output: 'a!' },
      { step: 'steps[1]', output: 41, stdout: '41\n' },
      { step: 'steps[2]', state: 'running' },
    ]);
    await p.killWorker();
    const fromOutcomes = [{ step: 'steps[1]', kind: 'shell', state: 'ok', store: 'sum', output: 41, line: 5 }];
    expect(await run.steps()).toMatchObject(fromOutcomes);
    await (await p.temporal()).workflow.getHandle(run.id).terminate();
    expect(await run.steps({ step: 'sum' })).toMatchObject(fromOutcomes);
  });
});
