import { pipeline, project, until } from '../support/project.ts';

const site = await project({
  'pipelines/shout.dot':
    'digraph shout { a [handler=shell, prompt="tr a-z A-Z; printf %s {mark}; test {mark} != bad"] }',
  'qanat.yaml': `validators:
  - {id: long, pipeline: checked, node: draft, kind: command, cmd: grep -q, args: ["two words"]}
  - {id: report, pipeline: checked, kind: file_exists, path: "out dir/*.md", min_bytes: 2}
  - {id: optional, pipeline: checked, kind: tool_call, tool: read_file, args: {path: none}, required: false}`,
});
const graph = (body: string) => `digraph main { node [handler=shell]\n${body} }`;
const when = (condition: string) => `[condition=${JSON.stringify(condition)}]`;

test('it runs by name, by path, through call, and inline in a code fence', async () => {
  const input = ['-i', 'input=hi', '-i', 'mark=!'];
  expect(await site.cli(['run', 'shout', ...input])).toMatchObject({ code: 0, stdout: 'HI!\n' });
  expect(await site.cli(['run', 'pipelines/shout.dot', ...input])).toMatchObject({ code: 0, stdout: 'HI!\n' });
  const caller = pipeline(`- transform: {value: "'piped'"}\n- call: {pipeline: shout, pass: [mark]}`);
  expect(await site.output(caller, { mark: 1 })).toBe('PIPED1');
  expect((await site.run(caller, { mark: 'bad' })).data.error).toMatchObject({
    step: 'steps[1].steps[0].nodes.a',
    file: 'pipelines/shout.dot',
  });
  expect(
    await site.output({ definition: '```dot\r\ndigraph{a[handler=noop]}\r\n```\r\n', origin: 'mcp' }, { input: 'x' }),
  ).toBe('x');
});

test('a run that does not succeed has the status error, with its output', async () => {
  site.write({ 'fails.dot': graph('a [prompt="echo out; echo err >&2; exit 3"]') });
  const { code, stdout } = await site.cli(['run', 'fails.dot', '--json']);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    status: 'error',
    data: {
      success: false,
      output: 'out\n\n--- stderr ---\nerr\n',
      error: { kind: 'shell', code: 3, step: 'steps[0].nodes.a', line: 2 },
    },
  });
});

test('inputs stay text in a command and in a condition', async () => {
  const tricky = `a" || !outcome.contains("'; $(touch injected) #`;
  const definition = graph(String.raw`a [prompt="printf '%s|' {input} \"{name}\" '{name}'"]
    g [handler=gate, prompt="outcome.contains(\"{name}\")"]; no [prompt=false]
    a -> g; g -> no ${when('context.mode != "快" || context.opts.n != "2"')}`);
  expect(await site.output(definition, { input: '*', name: tricky, mode: '快', opts: { n: 2 } })).toBe(
    `*|${tricky}|${tricky}|`,
  );
  expect(site.has('injected')).toBe(false);
});

test('the first edge whose label is in the text is taken', async () => {
  const definition = graph(
    'a [handler=noop]; x [prompt="printf x"]; y [prompt="printf y"]; a -> y [label=two]; a -> x [label=one, weight=9]',
  );
  expect(await site.output(definition, { input: 'one two' })).toBe('y');
});

test('a branch that the token comes to later is not run again', async () => {
  const definition =
    graph(`fan [handler=parallel, converge=join]; a [prompt="printf a"]; b [prompt="echo b >> branch; printf b"]
    join [handler=noop]; last [handler=noop]; fan -> {a b}; a -> join -> b -> last`);
  expect([await site.output(definition), site.lines('branch')]).toEqual(['b', ['b']]);
});

test('an error is tried again, and then ends the run', async () => {
  const { data } = await site.run(
    graph('a [prompt="echo x >> errs; exec sleep 60", timeout_secs="500ms", max_retries=1]'),
  );
  expect(data.output).toBe("Pipeline failed at node 'a': Shell timed out after 0.5s");
  expect(site.lines('errs')).toHaveLength(2);
});

test.each([
  ['a [prompt="sleep 60", deadline_secs=0.2]', undefined],
  ['a [prompt="sleep 60", deadline_secs=0.2, deadline_action="retry:2"]', undefined],
  ['a [prompt="sleep 60", deadline_secs=0.2, deadline_action=escalate]', true],
  ['timeout_secs=0.2; a [prompt="sleep 60"]', undefined],
])('%s ends the run with no output', async (body, escalated) => {
  const { data } = await site.run(graph(body));
  expect([data.error.kind, data.error.escalated, data.output, data.success]).toEqual([
    'timeout',
    escalated,
    undefined,
    false,
  ]);
});

test('a retry keeps the fails and skips that the run went on from, and runs the node that ended it', async () => {
  const definition =
    graph(`a [prompt="echo a >> kept; false"]; b [prompt="echo b >> kept; sleep 60", deadline_secs=2, deadline_action=skip]
    c [prompt="echo c >> kept"]; d [prompt="cat mended"]; a -> b -> c -> d`);
  const first = await site.run(definition);
  expect(first.data.error.step).toBe('steps[0].nodes.d');
  site.write({ mended: 'now' });
  expect(await site.output({ definition, reuse: { run: first.data.run_id } })).toBe('now');
  expect(site.lines('kept')).toEqual(['a', 'b', 'c']);
});

test("a person chooses among the labels of a human node's edges, and its input is handed on", async () => {
  const run = await site.start(
    graph(`ok [handler=human, prompt="Ship {input}?"]; ship [prompt="printf 'shipped '; cat"]; hold [prompt=false]
      ok -> hold [label=ship]; ok -> ship [label="ship it"]`),
    { input: 'v2' },
  );
  const question = await until(async () => (await run.progress())?.questions[0]);
  expect(question).toMatchObject({ prompt: 'Ship v2?', choices: ['ship', 'ship it'] });
  await run.answer('ship it');
  expect(await run.result()).toMatchObject({ data: { output: 'shipped v2' } });
});

test('a human node without labels is an approval, and no ends the run', async () => {
  const run = await site.start(graph('ok [handler=human]; go [prompt="touch went"]; ok -> go'));
  await until(async () => (await run.progress())?.questions[0]);
  await run.answer('no');
  expect([await run.result(), site.has('went')]).toMatchObject([{ data: { error: { kind: 'rejected' } } }, false]);
});

test('validators judge a node and then the whole run, unless they are not required', async () => {
  const run = async (input: string) =>
    (await site.run('digraph checked { node [handler=noop]; draft -> done }', { input })).data;
  expect((await run('two')).output).toMatch(/^Pipeline failed at node 'draft': .*long/);
  expect(await run('two words')).toMatchObject({
    success: false,
    output: expect.stringMatching(/^Pipeline validator rejected completion: report: .*\n\ntwo words$/s),
  });
  site.write({ 'out dir/a.md': '', 'out dir/b.md': 'ok' });
  expect(await run('two words')).toMatchObject({ success: true, output: 'two words' });
});

test("a stub's error is a fail, whose edges are followed", async () => {
  const definition = graph(`a [prompt=true]; b [handler=noop]; a -> b ${when('outcome.status == "fail"')}`);
  const stubs = [{ tool: 'shell', error: { kind: 'shell' as const, message: 'red' } }];
  expect(await site.output({ definition, stubs, real: [] })).toBe('red');
});

test('a stub stands in for a node by its name or its kind', async () => {
  const definition = graph(
    'a [prompt=false]; b [handler=human]; c [prompt=false]; d [handler=noop]; a -> b; b -> c [label=go]; b -> d [label=stop]',
  );
  const stubs = [
    { step: 'a', result: 'text' },
    { tool: 'ask', result: 'stop' },
  ];
  expect(await site.output({ definition, stubs, real: [] })).toBe('text');
});
