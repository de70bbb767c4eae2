import { beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({
    'sub/here': '',
    'pipelines/where.yaml': `pipeline: where
inputs: {greeting: {type: string, default: hello}, name: {type: string}}
steps:
  - shell: {command: !expr "'echo ' + greeting + ' ' + name + ' $(ls)'", parse: text}`,
  });
});

test('a skipped step passes the pipe on and writes no output, and a skipped round keeps acc', async () => {
  const { data } = await p.run(
    pipeline(`  - transform: {value: "[1, 2, 3]"}
  - shell: {if: "false", command: exit 1, output: never}
  - fold: {init: "0", do: {transform: {if: item != 2, value: acc + item}}, output: total}`),
  );
  expect(data.named_stores).toEqual({ total: 4 });
});

test('outputs of a nested sequence stay inside it', async () => {
  const { data } = await p.run(
    pipeline('  - steps:\n      - transform: {value: n + 1, output: n}\n      - transform: {value: n * 10}'),
    { n: 1 },
  );
  expect(data).toMatchObject({ output: 20, named_stores: { n: 1 } });
});

test.each([
  ['transforms', '{transform: {value: 6 / item}}', 'expression'],
  ['commands', `{shell: {command: !expr "'echo $((6 / ' + str(item) + '))'"}}`, 'shell'],
])('`continue` lists the %s that it dropped, up to max_failures', async (_, step, kind) => {
  const each = (keys: string) =>
    pipeline(
      `  - for_each: {items: [0, 2, 0, 3], on_error: continue, ${keys}do: ${step}, collect: {transform: {value: "[pipe, count(dropped)]"}}}`,
    );
  const { data } = await p.run(each('max_failures: 2, '));
  expect(data.output).toEqual([[3, 2], 2]);
  expect(data.dropped).toMatchObject(
    [0, 2].map((index) => ({ step: `steps[0].do[${index}]`, item: 0, error: { kind } })),
  );
  expect((await p.run(each('max_failures: 1, '))).data.error).toMatchObject({
    kind,
    message: expect.stringContaining('max_failures'),
  });
});

test('a step is tried as often as `retry` says, and a rejection never again', async () => {
  const { data } = await p.run(
    pipeline('  - shell: {command: "echo x >> tries; exit 1", retry: {attempts: 3, delay: 10ms}}'),
  );
  expect(data.error.kind).toBe('shell');
  expect(p.lines('tries')).toHaveLength(3);

  const body = '{steps: [{shell: {command: echo x >> rejected}}, {fail: {message: never}}]}';
  const second = await p.run(
    pipeline(`  - for_each: {items: [1], on_error: retry(3), do: ${body}, collect: {transform: {value: pipe}}}`),
  );
  expect(second.data.error).toMatchObject({ kind: 'rejected', step: 'steps[0].do[0].steps[1]' });
  expect(p.lines('rejected')).toHaveLength(1);
});

test('a callee gets its defaults, and works in the cwd of the call', async () => {
  expect(await p.output(pipeline(`  - call: {pipeline: where, pass: {name: "'you'"}, cwd: sub}`))).toBe(
    'hello you here',
  );
});

test('run.dir lasts between steps, and run.id is the id of the run', async () => {
  const { data } = await p.run(
    pipeline(`  - shell: {command: !expr "'echo ' + run.id + ' > id'", cwd: !expr run.dir}
  - shell: {command: !expr "'cat ' + run.dir + '/id'", parse: text}`),
  );
  expect(data.output).toBe(data.run_id);
});

test('output written to /dev/stdout and /dev/stderr is kept whole', async () => {
  const command = 'echo a; echo b > /dev/stdout; echo c; echo d >&2; echo e > /dev/stderr';
  expect(await p.output(pipeline(`  - shell: {command: "${command}", parse: full}`))).toEqual({
    code: 0,
    stdout: 'a\nb\nc\n',
    stderr: 'd\ne\n',
  });
});

test("what a command leaves running goes on, and never writes into a later command's output", async () => {
  const output = await p.output(
    pipeline(`  - shell: {command: "setsid sh -c 'until [ -e speak ]; do sleep 0.02; done; echo noise; touch spoke' & echo first"}
  - shell: {command: "touch speak; until [ -e spoke ]; do sleep 0.02; done; echo second", timeout: 30}`),
  );
  expect(output).toBe('second\n');
});

test('a command that kills its own process group takes nothing else with it', async () => {
  const { data } = await p.run(pipeline('  - shell: {command: "kill 0; sleep 5"}'));
  expect(data.error.kind).toBe('shell');
});

test('a match on a list is an error that names the step and its line', async () => {
  const { data } = await p.run(
    pipeline('  - transform: {value: "[1]"}\n  - match: {on: pipe, cases: {a: {pipeline: where, pass: {name: pipe}}}}'),
  );
  expect(data.error).toMatchObject({ kind: 'expression', step: 'steps[1]', line: 5 });
});

test('what a call passes is checked against the inputs that the callee declares', async () => {
  const { data } = await p.run(pipeline('  - call: {pipeline: where, pass: {name: "1"}}'));
  expect(data.error).toMatchObject({
    kind: 'schema',
    step: 'steps[0]',
    message: expect.stringMatching(/where.* name: /),
  });
});

test('an input of null, as clients in other languages send it, is no input', async () => {
  const { data } = await p.run({ definition: pipeline('  - transform: {value: ctx}'), input: null as any });
  expect(data.output).toEqual({});
});

test('the attempts of a step share one idempotency key, which no other step has', async () => {
  const step =
    '  - shell: {command: "echo $QANAT_IDEMPOTENCY_KEY >> keys; test $(wc -l < keys) != 1", stdin: "", retry: {attempts: 2, delay: 0}}';
  await p.output(pipeline(`${step}\n${step}`));
  const [first, second, third] = p.lines('keys');
  expect([second === first, third === first]).toEqual([true, false]);
});
