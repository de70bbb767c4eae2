import { readFileSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { startFakeModel } from '../support/fake-model.ts';
import { httpServer } from '../support/http-server.ts';
import { project, REPO, until } from '../support/project.ts';

const model = await startFakeModel();
const web = await httpServer(({ url }, response) =>
  response.end(url === '/page' ? 'page' : JSON.stringify({ results: [{ title: 'T', url: `${web.url}/page` }] })),
);
afterAll(() => Promise.all([model.close(), web.close()]));
const entry = (name: string) =>
  `  ${name}: {provider: openai-compatible, base_url: "${model.url}", model: ${name}, price: {input: 1000, output: 0}}`;
const site = await project({
  'qanat.yaml': `models:\n${['default', 'cheap', 'strong'].map(entry).join('\n')}
web: {allow_private: ["${web.host}"], search: {backend: searxng, url: "${web.url}"}}
tool_aliases: {look: file__read}
safety: {spawn: {max_pipeline_spawns: 0}}`,
});
const tasks = (count: number) =>
  JSON.stringify(Array.from({ length: count }, (_, n) => ({ task: `t${n}`, label: `L${n}` })));
const isPlanning = ({ system }: { system: string }) => system.includes('JSON array');

test('the prompt is the system text, the input is the task, and inputs are filled in once', async () => {
  model.script('first', 'second');
  const output = await site.output(
    `digraph { a [prompt="Be {tone}, {n} {unknown}. {input} ", tools="look, spawn"]; b [tools=""]; c [prompt=x]; a -> b -> c }`,
    { input: 'question', tone: '{n}', n: [1] },
  );
  expect(output).toBe('second');
  expect(model.requests.map(({ system, prompt, tools }) => [system, prompt, tools.length])).toEqual([
    ['Be {n}, [1] {unknown}.', 'question', 1],
    ['', 'first', 0],
    ['x', 'second', expect.any(Number)],
  ]);
  expect(model.requests[2]!.tools.join()).toMatch(/^(?!.*write).*read/);
});

test("a node's cwd and temperature are used", async () => {
  site.write({ 'inner/note.txt': 'inside' });
  model.script({ calls: [{ name: 'file__read', args: { path: 'note.txt' } }] }, 'read');
  const output = await site.output(`digraph { model_stylesheet="* {temperature: 1}"; node [cwd=inner]
    a [prompt=p, temperature=0]; b [handler=shell, prompt="cat note.txt"]; a -> b }`);
  expect([output, model.requests[0]!.body.temperature]).toEqual(['inside', 0]);
  expect(model.requests[1]!.messages.at(-1)!.text).toContain('inside');
});

test("a node's model beats the stylesheet, whose particular rules beat its general ones and the default", async () => {
  model.script();
  await site.output(`digraph {
    graph [default_model=default, model_stylesheet="node:b {model: strong; temperature: 0.5}
      handler:codergen {max_tokens: 77} * {model: default, max_tokens: 1} * {model: cheap}"]
    node [prompt=p]; c [model=default, max_output_tokens=9]; a -> b -> c }`);
  expect(model.requests.map(({ model, maxTokens, body }) => [model, maxTokens, body.temperature])).toEqual([
    ['cheap', 77, undefined],
    ['strong', 77, 0.5],
    ['default', 9, undefined],
  ]);
});

test('an agent that crashes errs and is tried again, and one that runs out of turns fails and is routed', async () => {
  model.script({ status: 400, text: 'bad day' }, 'recovered');
  expect(await site.output('digraph { a [prompt=p, max_retries=1] }')).toBe('recovered');

  model.respond(() => ({ calls: [{ name: 'file__list', args: { path: '.' } }] }));
  const routed = String.raw`digraph { a [prompt=p, max_retries=1]; b [handler=shell, prompt="printf rescued"]
    a -> b [condition="outcome.status == \"fail\""] }`;
  expect(await site.output(routed)).toBe('rescued');
  expect(model.requests).toHaveLength(30);
});

test('workers take their models from the pool in turn, and one that errs does not end the run', async () => {
  model.respond((request) => {
    if (isPlanning(request)) return `Here you are:\n\`\`\`json\n${tasks(5)}\n\`\`\``;
    return request.system === 'Do t1'
      ? { status: 400, text: 'no' }
      : `${request.model} did ${request.system} on ${request.prompt}`;
  });
  const { data } = await site.run(
    `digraph { plan [handler=dynamic_parallel, prompt=Split, worker_prompt="Do {task}", model="cheap, strong", max_tasks=3, converge=end]
      end [handler=noop]; plan -> end }`,
    { input: 'Q' },
  );
  expect(data.output.split('\n\n---\n\n')).toEqual([
    '## L0\n\ncheap did Do t0 on Q',
    expect.stringMatching(/^## L1\n\nAgent error: /),
    '## L2\n\ncheap did Do t2 on Q',
  ]);
  expect(data.node_summaries.map(({ node_id, model, success }: any) => [node_id, model, success])).toEqual([
    ['plan_task_0', 'cheap', true],
    ['plan_task_1', 'strong', false],
    ['plan_task_2', 'cheap', true],
    ['plan', 'cheap', false],
    ['end', null, true],
  ]);
  expect(data).toMatchObject({ success: true, dropped: [{ item: 'plan_task_1' }] });
});

const FAN = (max: number) =>
  `digraph { plan [handler=dynamic_parallel, prompt=p, max_tasks=${max}, converge=end]; end [handler=noop]; plan -> end }`;

test('a planner whose reply cannot be read is asked again, and then fails the run', async () => {
  model.script('I would rather not.', '[{"query": "q", "name": "N"}]', 'found');
  expect(await site.output(FAN(8))).toBe('## N\n\nfound');

  model.respond(() => '[]');
  const { data } = await site.run(FAN(8));
  expect(data).toMatchObject({
    success: false,
    error: { kind: 'schema' },
    output: expect.stringMatching(/^Pipeline failed at node 'plan'/),
  });
  expect(model.requests).toHaveLength(3);
});

test('a batch that would pass 500 is refused before any worker starts', async () => {
  model.respond(() => tasks(501));
  expect((await site.run(FAN(600))).data.error).toMatchObject({
    kind: 'limit',
    message: expect.stringContaining('500'),
  });
  expect(model.requests).toHaveLength(1);
});

test('search results that a worker mentions are appended to the merged text', async () => {
  site.write({ 'research/a/_search_results.md': 'sources' });
  model.script(tasks(1), 'See `research/a/_search_results.md`, not gone/_search_results.md.');
  expect(await site.output(FAN(8))).toMatch(/\n\n---\n\n## research\/a\/_search_results.md\n\nsources$/);

  site.write({ 'research/b/_search_results.md': 'later' });
  utimesSync(join(site.root, 'research/a/_search_results.md'), 1, 1);
  model.script(tasks(1), 'No file is named.');
  expect((await site.output(FAN(8))).match(/later|sources/g)).toEqual(['later', 'sources']);
  rmSync(join(site.root, 'research'), { recursive: true });
});

test('an unknown tool is refused with the nearest names, at its place', async () => {
  const { data } = await site.run('digraph {\n  a [prompt=p, tools="read_file, deep_serach"]\n}');
  expect(data.error.diagnostics).toMatchObject([
    { line: 2, column: 34, message: expect.stringContaining("'deep_search'") },
  ]);
});

test('the deep-research example survives a kill -9 in its fan-out, and reports on its nodes', async () => {
  let release = () => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  model.respond(async (request) => {
    const task = /inquiry: (t\d)/.exec(request.system)?.[1];
    if (isPlanning(request)) return tasks(4);
    if (task && request.turn === 1) return { calls: [{ name: 'deep_search', args: { query: task } }] };
    if (task === 't3') await held;
    if (task) return `finding ${task}`;
    if (request.tools.length === 0) return request.prompt;
    return request.turn > 1
      ? 'summary'
      : { calls: [{ name: request.tools[0]!, args: { path: 'report.md', content: request.prompt } }] };
  });
  const run = await site.start(readFileSync(join(REPO, 'examples/deep-research.dot'), 'utf8'), { input: 'Why?' });
  const finished = async () =>
    (await run.progress())?.steps.filter(({ step, state }) => step.includes('_task_') && state === 'ok');
  await until(async () => model.requests.length === 9 && (await finished())?.length === 3);
  await site.killWorker();
  release();
  site.startWorker();

  const { data } = (await run.result()) as any;
  expect(site.read('report.md').match(/finding t\d/g)).toEqual([
    'finding t0',
    'finding t1',
    'finding t2',
    'finding t3',
  ]);
  const asked = model.requests.map(({ system }) => /inquiry: (t\d)/.exec(system)?.[1]).filter(Boolean);
  expect(asked.sort()).toEqual(['t0', 't0', 't1', 't1', 't2', 't2', 't3', 't3', 't3']);
  expect(model.requests[1]!.tools).toEqual(['deep_search']);
  const fetched = web.requests.map(({ url }) => /t\d|page/.exec(url!)?.[0]);
  expect(fetched.sort()).toEqual(['page', 'page', 'page', 'page', 't0', 't1', 't2', 't3']);
  expect(data).toMatchObject({
    output: 'summary',
    success: true,
    files_modified: ['report.md'],
    token_usage: { input_tokens: 120, output_tokens: 60 },
  });
  expect(data.node_costs).toHaveLength(7);
  expect(data.node_costs.at(-1)).toMatchObject({ node_id: 'write', model: 'strong', tokens_in: 20, actual_usd: 0.02 });
});
