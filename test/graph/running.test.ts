import { pipeline, project, until } from '../support/project.ts';

const site = await project();
const graph = (nodes: string, keys = '', after = '') =>
  pipeline(`- graph:\n    ${keys}\n    nodes:${nodes.replace(/\n/g, '\n  ')}\n${after}`);
const value = (expression: string) => `do: {transform: {value: ${JSON.stringify(expression)}}}`;
const shell = (command: string) => `do: {shell: {command: ${JSON.stringify(command)}, parse: text}}`;
const waitFor = (file: string) => `until [ -e ${file} ]; do sleep 0.05; done`;

test('a route leaves a dead branch, and a join goes on from the live one', async () => {
  const definition = graph(
    `
    triage: {${value('{kind: ctx.kind}')}}
    fix:    {needs: [triage], if: "triage.kind == 'bug'", ${value("'fixed'")}, into: notes, reducer: append}
    verify: {needs: [fix], ${value("pipe + '!'")}, into: notes, reducer: append}
    reply:  {needs: [triage], if: "triage.kind != 'bug'", ${value("'replied'")}, into: notes, reducer: append}
    close:  {needs: [verify, reply], ${value('{notes: notes, pipe: pipe}')}}`,
    'output: handled',
  );
  expect(await site.output(definition, { kind: 'bug' })).toEqual({
    notes: ['fixed', 'fixed!'],
    pipe: { verify: 'fixed!' },
  });
  const { data } = await site.run(definition, { kind: 'question' });
  expect(data.named_stores).toEqual({ kind: 'question', handled: { notes: ['replied'], pipe: { reply: 'replied' } } });
});

test('start nodes choose by trigger, and a graph in which nothing runs passes its pipe on', async () => {
  const definition = graph(`
    nightly: {if: "run.trigger.kind == 'schedule'", ${value("'night'")}}
    hook:    {if: "run.trigger.kind == 'webhook'", ${value("'hook'")}}
    work:    {needs: [nightly, hook], ${value('keys(pipe)')}}`);
  expect(await site.output({ definition, trigger: { kind: 'schedule' } })).toEqual(['nightly']);
  expect(await site.output(definition)).toBeNull();
});

test('writes are merged in the order of declaration, whichever ends first, and only ancestors are seen', async () => {
  const output = await site.output(
    graph(
      `
    slow:  {${shell(`${waitFor('order')}; echo slow`)}, into: log, reducer: append}
    quick: {${shell('echo quick')}, into: log, reducer: append}
    next:  {needs: [quick], ${shell('touch order')}}
    late:  {needs: [slow], ${value('log')}}
    one:   {${value('{a: 1, b: 1}')}, into: map, reducer: merge}
    two:   {${value('{b: 2}')}, into: map, reducer: merge}
    three: {${value('3')}, into: total, reducer: sum}
    four:  {${value('4')}, into: total, reducer: sum}`,
      'result: "{log: log, late: late, map: map, total: total}"',
    ),
    { total: 10 },
  );
  expect(output).toEqual({ log: ['slow', 'quick'], late: ['slow'], map: { a: 1, b: 2 }, total: 17 });
});

test('a value that a reducer cannot take fails its node', async () => {
  const { data } = await site.run(graph(`\n    a: {${value("'x'")}, into: total, reducer: sum}`));
  expect(data.error).toMatchObject({
    kind: 'expression',
    step: 'steps[0].nodes.a',
    message: expect.stringContaining('takes numbers'),
  });
});

test('with continue_on_fail a node counts as run, and its error can be read', async () => {
  const output = await site.output(
    graph(`
    a: {${shell('exit 3')}, continue_on_fail: true, into: notes, reducer: append}
    b: {needs: [a], ${value('[a, pipe, errors.a.kind, errors.a.code, notes]')}}`),
  );
  expect(output).toEqual([null, null, 'shell', 3, []]);
});

test('a failure lets a command in flight finish, and begins nothing after it', async () => {
  const { data } = await site.run(
    graph(`
    busy:  {${shell(`touch began; ${waitFor('failed')}; sleep 1; touch finished`)}}
    after: {needs: [busy], ${shell('touch after')}}
    bad:   {${shell(`${waitFor('began')}; touch failed; exit 1`)}}`),
  );
  expect(data.error).toMatchObject({ kind: 'shell', step: 'steps[0].nodes.bad' });
  expect([site.has('finished'), site.has('after')]).toEqual([true, false]);
});

test('no more than max_parallel nodes run at a time', async () => {
  // No node ends until two have started, so a graph that ran them one by one would hang.
  const command =
    'echo + >> width; until [ $(grep -c + width) -ge 2 ]; do sleep 0.05; done; sleep 0.1; echo - >> width';
  const nodes = [1, 2, 3, 4, 5].map((n) => `\n    n${n}: {${shell(command)}}`);
  await site.output(graph(nodes.join(''), 'max_parallel: 2'));
  let open = 0;
  expect(Math.max(...site.lines('width').map((mark) => (mark === '+' ? ++open : --open)))).toBe(2);
});

test('a question in one node holds up no other', async () => {
  const run = await site.start(
    graph(`
    other: {${shell('echo 1')}}
    then:  {needs: [other], ${shell('touch meanwhile')}}
    gate:  {do: {ask: {prompt: Ship?, choices: [now, later]}}}`),
  );
  await until(() => site.has('meanwhile'));
  await until(async () => (await site.cli(['answer', run.id, 'later'])).code === 0);
  expect(await run.result()).toMatchObject({ data: { output: 'later' } });
});

describe('what timing decides', () => {
  const retried = async (definition: string, mended: string) => {
    const first = await site.run(definition);
    expect(first.status).toBe('error');
    site.write({ [mended]: '' });
    return site.output({ definition, reuse: { run: first.data.run_id } });
  };

  test('join: any starts once, on the first need, and on the same one in a retry', async () => {
    const definition = graph(
      `
    slow:  {${shell(`${waitFor('won')}; echo slow`)}}
    early: {${shell('true')}}
    quick: {needs: [early], ${shell('echo quick')}}
    first: {needs: [slow, quick], join: any, ${shell('cat >> won; echo >> won')}}`,
      '',
      '- shell: {command: test -e any-mended && echo ok, parse: text}',
    );
    expect(await retried(definition, 'any-mended')).toBe('ok');
    expect(site.lines('won')).toEqual(['{"quick":"quick"}']);
  });

  test('end kills the other nodes, and a retry does not begin them again', async () => {
    const definition = graph(
      `
    endless: {${shell('echo x >> endless; sleep 600')}}
    never:   {needs: [endless], ${shell('touch never')}}
    wait:    {${shell(waitFor('endless'))}}
    done:    {needs: [wait], end: true, ${shell('echo done')}}`,
      'output: ended',
      '- shell: {command: echo x >> once}\n- shell: {command: test -e end-mended}\n- transform: {value: ended}',
    );
    expect(await retried(definition, 'end-mended')).toBe('done');
    expect([site.lines('endless'), site.lines('once'), site.has('never')]).toEqual([['x'], ['x'], false]);
  });

  test('a retry runs a graph again that the run had dropped', async () => {
    const inner = `{graph: {nodes: {a: {${shell('echo a >> dropped; false')}}}}}`;
    const definition =
      pipeline(`- parallel: {on_error: continue, branches: {g: ${inner}}, collect: {shell: {command: echo b >> dropped, idempotent: true}}}
- shell: {command: test -e drop-mended && cat dropped, parse: lines}`);
    expect(await retried(definition, 'drop-mended')).toEqual(['a', 'b', 'a', 'b']);
  });

  test('a retry runs the node that failed and those after it, and no other', async () => {
    const definition = graph(`
    a: {${shell('echo a >> reran')}}
    b: {needs: [a], ${shell('test -e b-mended')}}
    c: {needs: [b], ${shell('echo c >> reran; cat reran')}}`);
    expect(await retried(definition, 'b-mended')).toBe('a\nc');
  });
});

test('a graph too long for one history goes on in child workflows, with what its nodes wrote', async () => {
  const count = 2000;
  site.write({ one: '1' });
  const nodes = Array.from({ length: count }, (_, n) => {
    const needs = n < 8 ? '' : `needs: [n${n - 8}], `;
    return `\n    n${n}: {${needs}do: {tool: {name: read_file, args: {path: one}}}, into: all, reducer: append}`;
  });
  const { data } = await site.run(graph(nodes.join(''), 'result: "[count(all), n0.content]"'));
  expect(data.output).toEqual([count, '1']);
  const { client } = await site.qanat.link.connected();
  const child = await client.workflow.getHandle(`${data.run_id}/1`).describe();
  expect(child.type).toBe('graph');
});
