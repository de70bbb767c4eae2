import { beforeAll, expect, test } from '@jest/globals';
import { type Files, pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({ 'qanat.yaml': 'tool_aliases: {cat: file__read}' });
});

/** Runs the test file, which is the first of these. */
function check(files: Files, ...args: string[]) {
  p.write(files);
  return p.cli(['test', Object.keys(files)[0], ...args]);
}

async function problemsOf(files: Files): Promise<Record<string, string[]>> {
  const { data } = JSON.parse((await check(files, '--json')).stdout);
  if (!data.tests) throw new Error(data.error.message);
  return Object.fromEntries(
    data.tests.map(({ name, problems }: any) => [name, problems.map((each: any) => each.message)]),
  );
}

test('with no tests it exits 2', async () => {
  expect(await p.cli(['test'])).toMatchObject({ code: 2, stderr: expect.stringContaining('There are no tests') });
});

test('it needs no model, secret or MCP server, and knows a tool by any of its names', async () => {
  const result = await check({
    'pipelines/a.test.yaml': `
tests:
  - name: all stubbed
    stubs:
      - {tool: read_file, result: text}
      - {tool: github__get_issue, result: issue}
      - {tool: agent, result: reply}
      - {tool: ask, result: yes}
    expect: {output: reply, stores: {file: text}, that: ["issue == 'issue'"]}`,
    'pipelines/a.yaml': pipeline(`
  - tool: {name: cat, args: {path: x}, output: file}
  - tool: {name: github__get_issue, args: {token: !secret UNSET}, output: issue}
  - agent: {prompt: "{ctx.file}", model: strong}
  - ask: {prompt: Go?}`),
  });
  expect(result).toEqual({
    code: 0,
    stdout: 'pipelines/a.test.yaml\n  ok  all stubbed\n\n1 test passed.\n',
    stderr: '',
  });
});

test('a list answers successive calls, attempts, rounds and items', async () => {
  const problems = await problemsOf({
    'b.test.yaml': `
tests:
  - name: lists
    stubs:
      - {step: flaky, calls: [{error: {kind: shell}}, {result: second}]}
      - {step: "steps[3].do[*]", if: item == 'z', result: chosen}
      - {step: each, results: [a, b]}
      - {tool: shell, results: [1, 2, 3]}
    expect:
      stores: {flaky: second, one: 1, rounds: 3, items: [a, b, chosen, b]}`,
    'b.yaml': pipeline(`
  - shell: {command: "false", retry: {attempts: 2, delay: 1h}, output: flaky}
  - shell: {command: "false", output: one}
  - fold: {items: [x, y], init: 0, do: {shell: {command: "false"}}, output: rounds}
  - for_each: {items: [x, y, z, w], on_error: abort, do: {shell: {command: "false", output: each}}, collect: {transform: {value: pipe}}, output: items}`),
  });
  expect(problems).toEqual({ lists: [] });
});

test('the nodes of a DOT file take stubs, and a failure chooses the edge', async () => {
  const problems = await problemsOf({
    'c.test.yaml': `
tests:
  - name: routes
    stubs:
      - {step: build, error: {kind: shell, message: broken}}
      - {step: mend, result: mended}
    expect: {output: mended}`,
    'c.dot': `digraph c {
      start [handler=noop]; build [handler=shell, prompt="make"]; ship [prompt="Ship"]; mend [prompt="Mend"]
      start -> build
      build -> ship [condition="outcome.status == \\"pass\\""]
      build -> mend [condition="outcome.status == \\"fail\\""]
    }`,
  });
  expect(problems).toEqual({ routes: [] });
});

test('an effect runs only if it is real, and no expected error excuses one without a stub', async () => {
  const problems = await problemsOf({
    'd.test.yaml': `
tests:
  - {name: bare, expect: {error: {kind: denied}}}
  - {name: in finally, stubs: [{step: work, error: {kind: shell}}], expect: {error: {kind: shell}}}
  - {name: real, real: [{step: work}], stubs: [{step: "finally[0]", result: ""}]}
  - {name: bad read, input: {n: 0}, stubs: [{tool: shell, result: ""}], expect: {error: {kind: expression, step: "steps[0]"}}}
  - {name: bad input, input: {n: text}, expect: {error: {kind: invalid, message: number}}}`,
    'd.yaml': pipeline(
      '  - shell: {command: echo work >> effects, env: {N: !expr 1 / n}, output: work}',
      'inputs: {n: {type: number, default: 1}}\nfinally: [{shell: {command: echo finally >> effects}}]',
    ),
  });
  const unstubbed = ['An effect has no stub.'];
  expect(problems).toEqual({ bare: unstubbed, 'in finally': unstubbed, real: [], 'bad read': [], 'bad input': [] });
  expect(p.lines('effects')).toEqual(['work']);
});

test('a failure shows a diff and exits 1', async () => {
  const { code, stdout } = await check({
    'e.test.yaml': `tests:
  - {name: differs, expect: {output: {same: 1, n: "2"}, stores: {absent: 1}, that: [pipe.n > 2]}}
  - {name: should fail, expect: {error: {}}}
  - {name: passes}`,
    'e.yaml': pipeline('  - transform: {value: "{same: 1, n: 2}"}'),
  });
  expect(code).toBe(1);
  expect(stdout).toMatch(/FAIL differs \(e.test.yaml:2\)\n.*differs.*\n +-n: "2"\n +\+n: 2\n +same: 1\n/);
  for (const part of ["'absent' was never set", 'not true: pipe.n > 2', 'expected to fail', '2 of 3 tests failed.'])
    expect(stdout).toContain(part);
});

test('mistakes in all the files are reported at their places, and nothing runs', async () => {
  p.write({
    'bad/x.yaml': pipeline('  - shell: {command: date, output: today}'),
    'bad/x.test.yaml': `tests:
  - name: a
    stubs:
      - {step: todya, result: 1}
      - {tool: agent, result: 1}
    expect: {that: ["1 +"]}`,
    'bad/y.test.yaml': 'tests:\n  - name: a\n    expects: {}\n    stubs: [{step: a}]',
    'bad/z.test.yaml': 'pipeline: nowhere\ntests: [{name: a}]',
  });
  const { code, stdout } = await p.cli(['test', 'bad', '--json']);
  expect(code).toBe(2);
  expect(JSON.parse(stdout).data.error.message.split('\n')).toEqual(
    [
      /^bad\/x.test.yaml:4:16: .*Did you mean .today/,
      /^bad\/x.test.yaml:5:16: No step of main uses 'agent'/,
      /^bad\/x.test.yaml:6:25: /,
      /^bad\/y.test.yaml:3:5: .*Did you mean .expect/,
      /^bad\/y.test.yaml:4:13: .*one of result, error/,
      /^bad\/z.test.yaml:1:11: .*nowhere/,
    ].map((line) => expect.stringMatching(line)),
  );
});

test('tests run at the same time, and one that outlasts its timeout is cancelled', async () => {
  const problems = await problemsOf({
    'f.test.yaml': `
real: [{tool: shell}]
tests:
  - {name: left, input: {mine: left, other: right}}
  - {name: right, input: {mine: right, other: left}}
  - {name: alone, input: {mine: alone, other: nobody}, timeout: 1s}`,
    'f.yaml': pipeline(
      `  - shell: {command: !expr "'touch ' + mine + '; until [ -e ' + other + ' ]; do sleep 0.1; done'"}`,
    ),
  });
  expect(problems).toEqual({ left: [], right: [], alone: [expect.stringContaining('did not end within 1 s')] });
  await until(async () => (await p.qanat.runs()).every(({ status }) => status !== 'running'));
});

test('a test starts no trigger and leaves nothing in the inbox', async () => {
  const ends = ['RunCompleted', 'RunFailed'].map((event) => `{pipeline: after, event: ${event}}`);
  p.write({
    'qanat.yaml': `triggers: [${ends}]`,
    'pipelines/after.yaml': 'pipeline: after\nsteps: [{transform: {value: 1}}]',
  });
  const { stdout } = await check(
    {
      'g.test.yaml': 'tests: [{name: ok, input: {n: 1}}, {name: fails, input: {n: 0}}, {name: refused}]',
      'g.yaml': pipeline('  - transform: {value: 1 / n}', 'inputs: {n: {type: number}}'),
    },
    '--json',
  );
  const { tests } = JSON.parse(stdout).data;
  expect(tests.map(({ passed }: any) => passed)).toEqual([true, false, false]);
  for (const { run_id } of tests) {
    const { events } = await (await p.temporal()).workflow.getHandle(run_id).fetchHistory();
    expect(events!.filter((event) => event.startChildWorkflowExecutionInitiatedEventAttributes)).toEqual([]);
  }
  expect(await p.qanat.inbox()).toEqual([]);
});

const deploy = (condition: string) =>
  pipeline(
    `
  - shell: {command: ./deploy.sh, env: {TO: !expr target, KEY: !secret KEY}, output: release, undo: {shell: {label: roll back, command: ./rollback.sh}}}
  - sleep: {for: 5d}
  - repeat: {do: {shell: {command: ./health.sh, output: health}}, until: "acc == 'up'", every: 10s, timeout: 5m}
  - wait: {event: Purged, key: !expr release.id, timeout: 1h}
  - activity: {name: announce, queue: chat, args: [!expr release.id, 2]}
  - call: {pipeline: elsewhere, queue: docs, pass: [target], output: docs}
finally:
  - shell: {if: "${condition}", command: ./page.sh, output: page}`,
    'inputs: {target: {type: string}}\nconcurrency: {key: !expr target, limit: 1}',
  );

const DEPLOY_TESTS = `
input: {target: prod}
stubs:
  - {step: release, result: {id: r1}}
  - {step: health, results: [down, up]}
  - {tool: wait, result: {}}
  - {tool: activity, result: null}
  - {step: docs, result: null}
  - {tool: shell, result: ""}
tests:
  - name: healthy
    expect:
      ran:
        - {step: release, input: {command: ./deploy.sh, env: {TO: prod, KEY: "!secret KEY"}}}
        - {tool: sleep, input: {for: 5d}}
        - {step: health, times: 2}
        - {tool: wait, input: {key: r1}}
        - {tool: activity, input: {args: [r1, 2]}}
        - {step: docs, input: {pass: {target: prod}}}
      not_ran: [roll back, page]
  - name: never healthy
    stubs: [{step: health, result: down}]
    expect:
      error: {kind: exhausted}
      ran: [{step: health, times: 30}, {step: roll back, input: {pipe: {id: r1}}}, page]
`;

test('a test skips the waiting, says which steps ran, and fails when a condition is inverted', async () => {
  const files = (condition: string) => ({ 'deploy.test.yaml': DEPLOY_TESTS, 'deploy.yaml': deploy(condition) });
  expect(await problemsOf(files('error != null'))).toEqual({ healthy: [], 'never healthy': [] });
  expect(await problemsOf(files('error == null'))).toEqual({
    healthy: ["'page' should not have run, but ran at finally[0]."],
    'never healthy': ["'page' did not run."],
  });
});

test('a wrong order, count or input is named, also across child workflows, and so is a step that does not exist', async () => {
  const files = (tests: string) => ({
    'order.test.yaml': `stubs: [{tool: shell, result: 1}]\ntests:${tests}`,
    'order.yaml': pipeline(`
  - shell: {command: first, output: first}
  - for_each: {over: range(1500), on_error: abort, do: {shell: {command: each, output: each}}, collect: {transform: {value: 1}}}
  - agent: {if: "false", prompt: skipped}
  - shell: {command: !expr "'last ' + str(first)", output: last}`),
  });
  const problems = await problemsOf(
    files(`
  - {name: right, expect: {ran: [first, {step: each, input: {item: 1499}}, last], not_ran: [{tool: agent}]}}
  - {name: wrong, expect: {ran: [last, first, {step: first, times: 2}, {step: last, input: {command: last 2}}]}}`),
  );
  expect(problems).toEqual({
    right: [],
    wrong: [
      "'first' did not run after 'last'. It ran at steps[0].",
      "'first' should have run 2 times, but ran 1: at steps[0].",
      "The input of 'last' at steps[3] differs (- expected, + actual):",
    ],
  });
  expect(await check(files('\n  - {name: a, expect: {not_ran: [frist]}}'))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/order.test.yaml:3:34.*no step 'frist'/),
  });
});
