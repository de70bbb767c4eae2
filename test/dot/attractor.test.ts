import { COMMIT, sh } from '../coding/repository.ts';
import { startFakeModel } from '../support/fake-model.ts';
import { project, until } from '../support/project.ts';

const model = await startFakeModel();
afterAll(() => model.close());
const entry = (name: string) => `  ${name}: {provider: openai-compatible, base_url: "${model.url}", model: ${name}-1}`;
const p = await project({
  'qanat.yaml': `models:\n${['default', 'large'].map(entry).join('\n')}\nidentities: {reader: {tools: [file__read]}}`,
  'prompts/plan.md': '\uFEFFPlan $goal.\r\n',
  '.gitignore': '.qanat\n',
});
sh(p, `git init -q; ${COMMIT}`);
beforeEach(() => void sh(p, 'git reset -q --hard; git clean -qfd'));

const graph = (body: string) =>
  `digraph g { dialect=attractor; start [shape=Mdiamond]; exit [shape=Msquare]\n${body}\n}`;
const log = (name: string, then = '') => `${name} [tool_command="echo ${name} >> log; ${then}"]`;
const write = (path: string, content: unknown) => ({
  calls: [
    { name: 'file__write', args: { path, content: typeof content === 'string' ? content : JSON.stringify(content) } },
  ],
});
const visited = ({ data }: any) => data.node_summaries.map(({ node_id }: any) => node_id).join(' ');
const retry = async (id: string, ...options: string[]) =>
  JSON.parse((await p.cli(['retry', id, '--json', ...options])).stdout);
const question = (run: any, step: string) =>
  until(async () => (await run.questions()).find((each: any) => each.step.endsWith(step)));

const FIX_LOOP = graph(`goal="green tests"; fix [prompt="Reach $goal."]; ok [shape=diamond]
  test [tool_command="test -e fixed || { echo 1 test failed; exit 1; }"]
  start -> test -> ok; ok -> exit [condition="outcome=success"]; ok -> fix -> test`);

test('a loop goes on until the tests pass, and each visit has its record', async () => {
  model.script('Not yet.', write('fixed', 'x'), 'Done.');
  const result = await p.run(FIX_LOOP);
  expect([result.status, visited(result)]).toEqual(['ok', 'start test ok fix test ok fix test ok exit']);
  expect(model.requests[0]!.prompt).toMatch(/^Goal: green tests\n.*- test: fail.*1 test failed.*Reach green tests\.$/s);
  expect(model.requests[0]!.tools).toEqual(expect.arrayContaining(['file__edit', 'shell']));

  const { run_id: id } = result.data;
  const steps = await (await p.qanat.latest(id)).steps();
  expect(steps.filter(({ step }) => step.includes('.test')).map(({ step, state }) => `${step} ${state}`)).toEqual([
    'steps[0].nodes.test failed',
    'steps[0].nodes.test@2 failed',
    'steps[0].nodes.test@3 ok',
  ]);
  expect((await p.cli(['logs', id, '--step', 'test'])).stdout.match(/1 test failed/g)).toHaveLength(2);
  expect((await p.cli(['graph', '--run', id, '--format', 'mermaid'])).stdout).toMatch(/test: command.*ok, 3 visits/);
});

test('a node that has had its visits fails the run, and a retry with a higher limit repeats none of them', async () => {
  const loop = (limit: string) =>
    graph(`${limit}; ${log('a', 'test $(wc -l < log) = 27')}; start -> a -> exit; a -> a [condition="outcome=fail"]`);
  p.write({ 'loop.dot': loop('label=x') });
  const { data } = JSON.parse((await p.cli(['run', 'loop.dot', '--json'])).stdout);
  expect(data.error).toMatchObject({ kind: 'exhausted', step: 'steps[0].nodes.a@25' });
  expect(p.lines('log')).toHaveLength(25);
  p.write({ 'loop.dot': loop('max_node_visits=30') });
  expect((await retry(data.run_id)).status).toBe('ok');
  expect(p.lines('log')).toHaveLength(27);
});

test('a retry reuses the finished visits of a loop and their reports, and goes on at the visit that failed', async () => {
  const more = (value: boolean) => [write('status.json', { context_updates: { more: value } }), 'Written.'];
  model.script(...more(true), ...more(false));
  const first = await p.run(
    graph(`plan [prompt=Plan]; ${log('work')}; ship [tool_command="test -e ready"]; start -> plan -> work
      work -> plan [condition="context.more=true"]; work -> ship; ship -> exit [condition="outcome=success"]`),
  );
  expect(first.data.error).toMatchObject({ kind: 'shell', step: 'steps[0].nodes.ship' });
  p.write({ ready: '' });
  expect(visited(await retry(first.data.run_id))).toBe('start plan work plan work ship exit');
  expect([model.requests.length, p.lines('log').length]).toEqual([4, 2]);
});

test("status.json is taken once, and a project's own is left alone", async () => {
  const routed = graph(
    `node [prompt=p]; start -> a; a -> b [condition="outcome=needs_review"]; b -> c [condition="outcome=success"]`,
  );
  model.script(write('status.json', { status: 'needs_review' }), 'Done.', 'Fine.', 'Last.');
  expect(visited(await p.run(routed))).toBe('start a b c');
  expect(p.has('status.json')).toBe(false);

  p.write({ 'status.json': '{"status": "needs_review"}' });
  model.script('Done.');
  expect(visited(await p.run(routed))).toBe('start a');
  expect(p.has('status.json')).toBe(true);

  model.script(write('status.json', 'outcome=fail'), 'Done.');
  expect((await p.run(routed)).data.error.message).toContain('status.json that is not JSON');
});

test('an agent is told the words that its edges look for, and its label picks an edge', async () => {
  model.script('{"preferred_next_label": "redo"}');
  const result = await p.run(
    graph(`a [prompt=p]; d [shape=diamond]; ${log('b')}; start -> a -> d; d -> exit [label=Ship, weight=5]
      d -> b [label="[R] Redo"]; d -> exit [condition="outcome=blocked || context.risk=high"]`),
  );
  expect(visited(result)).toBe('start a d b');
  expect(model.requests[0]!.system).toMatch(/"blocked".*"Ship", "\[R\] Redo".*"risk"/s);
});

test('a goal gate sends the walk back from the exit, and fails the run if it has no target', async () => {
  const gated = (target: string) =>
    graph(
      `${target}; ${log('a', 'test $(wc -l < log) -gt 2')}; a [goal_gate=true]; ${log('b')}; start -> a -> b -> exit`,
    );
  const failed = await p.run(gated('label=x'));
  expect(failed.data.error).toMatchObject({ kind: 'rejected', step: 'steps[0].nodes.a' });
  sh(p, 'rm log');
  expect(visited(await p.run(gated('fallback_retry_target=a')))).toBe('start a b exit a b exit');
});

test("a failure with no edge takes the node's retry target, and loop_restart empties the context", async () => {
  model.script('{"outcome": "fail", "context_updates": {"tried": "yes"}}', '{"outcome": "success"}');
  const result = await p.run(
    graph(`a [prompt=p, retry_target=reset]; ${log('reset')}; start -> a; a -> exit [condition="outcome=success && !tried"]
      reset -> a [loop_restart=true, condition="tried=yes"]`),
  );
  expect(visited(result)).toBe('start a reset a exit');
  expect(model.requests[1]!.prompt).toBe('p');
});

test('retry takes further attempts and then fails, or is a partial success if that is allowed', async () => {
  model.respond(() => '{"outcome": "retry"}');
  const once = (more: string) => graph(`a [prompt=p, max_retries=1, ${more}]; start -> a`);
  expect((await p.run(once('label=x'))).data.error.message).toContain('max_retries allows no more');
  expect(model.requests).toHaveLength(2);
  expect((await p.run(once('allow_partial=true, goal_gate=true'))).status).toBe('ok');
});

test('the advice after a reported failure asks the agent again', async () => {
  p.write({ 'a.fabro': 'digraph a { a [prompt=p]; start -> a }' });
  model.script('{"outcome": "failed", "failure_reason": "no disk"}', 'Fine.');
  const { stderr } = await p.cli(['run', 'a.fabro', '--id', 'reported']);
  expect(stderr).toMatch(/no disk.*qanat retry reported --from 'steps\[0\]\.nodes\.a'/s);
  expect((await retry('reported', '--from', 'steps[0].nodes.a')).data.output).toBe('Fine.');
});

test('an error is routed as a failure, and a run that ends well lists it as dropped', async () => {
  const result = await p.run(
    graph(`a [tool_command="sleep 60", timeout=200ms]; ${log('b')}; start -> a; a -> b [condition="outcome=fail"]`),
  );
  expect([result.status, visited(result)]).toEqual(['ok', 'start a b']);
  expect(result.data.dropped).toMatchObject([{ step: 'steps[0].nodes.a', error: { kind: 'timeout' } }]);
});

test('a person chooses by key, text or label, and their comment reaches the next agent', async () => {
  model.script('Draft 1.', 'Draft 2.');
  const run = await p.start(
    graph(`draft [prompt=Write]; gate [shape=hexagon, label="Ship $goal?"]; ${log('ship', 'echo $context.human.gate.selected')}
      start -> draft -> gate; gate -> ship [label="[A] Approve"]; gate -> draft [label="R) Revise"]`),
    { goal: 'it' },
  );
  expect(await question(run, 'gate')).toMatchObject({ prompt: 'Ship it?', choices: ['[A] Approve', 'R) Revise'] });
  expect((await p.cli(['answer', run.id, 'maybe'])).code).toBe(2);
  await p.cli(['answer', run.id, 'revise', '--step', 'gate', '--comment', 'Shorter.']);
  await question(run, 'gate@2');
  await run.answer('a');
  expect((await run.result()).data.output).toBe('A\n');
  expect(model.requests[1]!.prompt).toContain('A person answered: R) Revise\nShorter.');
});

test('a free answer is plain text', async () => {
  const run = await p.start(
    graph(`q [shape=hexagon, mode=freeform]; a [tool_command="echo $context.human.gate.text"]; start -> q -> a`),
  );
  await question(run, 'q');
  await p.cli(['answer', run.id, 'a; $(b)']);
  expect((await run.result()).data.output).toBe('a; $(b)\n');
});

test('a question that nobody answers takes its default or an edge for failure, and no other edge', async () => {
  const gate = (more: string) =>
    graph(`q [shape=hexagon, timeout=200ms]; ${log('ship')}; start -> q; q -> ship [label=Yes]; ${more}`);
  expect((await p.run(gate('q -> ship [label=Also, condition="preferred_label!=No"]'))).data.error.kind).toBe(
    'timeout',
  );
  expect(visited(await p.run(gate('q -> exit [condition="outcome=fail"]')))).toBe('start q exit');
  expect(visited(await p.run(gate('q ["human.default_choice"=exit]; q -> exit [label=No]')))).toBe('start q exit');
  expect(p.has('log')).toBe(false);
});

test('variables stay text in a command, and an input that is not declared replaces nothing there', async () => {
  const output = await p.output(
    graph(
      `vars="who, n=1"; goal="greet $who"; a [tool_command="f=own; printf '%s|' $goal \\"$who\\" {{ inputs.n }} $f {who}"]; start -> a`,
    ),
    { who: '$(touch hit) *', f: 'forged' },
  );
  expect(output).toBe('greet $(touch hit) *|$(touch hit) *|1|own|{who}|');
});

test('fidelity decides what an agent is told, and a thread goes on with its conversation', async () => {
  model.script('one', 'two', 'three');
  await p.output(
    graph(`goal=G; node [prompt=Task, shape=tab]; {node [fidelity=full, thread_id=t] a c}; b [fidelity=compact]
      start -> a; a -> b [fidelity=truncate]; b -> c`),
  );
  const [, b, c] = model.requests;
  expect([b!.prompt, b!.tools]).toEqual(['Goal: G\n\nYour task:\nTask', []]);
  expect(c!.messages.map(({ text }) => text)).toEqual([
    'Goal: G\n\nYour task:\nTask',
    'one',
    'Steps since your last reply:\n- b: success\n\nResult of b:\ntwo\n\nYour task:\nTask',
  ]);
});

test('a model id needs an entry or --model, a prompt can be a file, and an agent has no tool that its launcher lacks', async () => {
  p.write({
    'm.dot': graph(
      'goal=G; a [prompt="@prompts/plan.md", llm_model="large-1"]; b [label=B, model="gpt-9"]; start -> a -> b',
    ),
  });
  const refused = await p.cli(['run', 'm.dot']);
  expect([refused.code, refused.stderr]).toEqual([
    2,
    expect.stringContaining('gpt-9: {provider: openai, model: gpt-9}'),
  ]);
  model.script();
  expect((await p.cli(['run', 'm.dot', '--model', 'default', '--as', 'reader'])).code).toBe(0);
  expect(model.requests.map(({ model, tools }) => [model, tools])).toEqual([
    ['large-1', ['file__read']],
    ['default-1', ['file__read']],
  ]);
  expect(model.requests[0]!.prompt).toMatch(/\nPlan G\.$/);
});

describe('a fan-out', () => {
  const attempt = (name: string, then = '') =>
    `${name} [tool_command="test ! -e mine; echo ${name} > mine; echo ${name} > ${name}; ${then}"]`;
  const fanOut = (body: string) => graph(`fork [shape=component]; join [shape=tripleoctagon]; start -> fork; ${body}`);

  test('gives each branch a worktree, and keeps the changes of the best', async () => {
    const result = await p.run(
      fanOut(`${attempt('a', 'exit 1')}; ${attempt('b')}; ${attempt('c')}; b2 [tool_command="cat mine"]
        best [tool_command="echo $context.parallel.fan_in.best_id"]; fork -> {a b c}; b -> b2; {a b2 c} -> join -> best`),
    );
    expect(result.data.error).toBeUndefined();
    expect([result.data.output, visited(result)]).toEqual(['b\n', 'start a b b2 c fork join best']);
    expect([p.read('mine'), p.has('a'), p.has('c')]).toEqual(['b\n', false, false]);
    const steps = await (await p.qanat.latest(result.data.run_id)).steps();
    expect(steps.find(({ step }) => step.endsWith('branches.c'))?.output).toMatchObject({ files: ['c', 'mine'] });
  });

  test("lets the fan-in's model choose, and a retry repeats neither a branch nor the choice", async () => {
    model.script('{"best_id": "b"}');
    const first = await p.run(
      fanOut(
        `${attempt('a')}; ${attempt('b')}; join [prompt=Judge]; last [tool_command="cat ready mine"]; fork -> {a b} -> join -> last`,
      ),
    );
    expect(model.requests[0]!.prompt).toMatch(/Changes of a:.*\+a.*Changes of b:.*Judge$/s);
    p.write({ ready: '' });
    expect((await retry(first.data.run_id)).data.output).toBe('b\n');
    expect(model.requests).toHaveLength(1);
  });

  test('without a fan-in keeps the changes of all, or of none if they clash', async () => {
    const both = (a: string, b: string) =>
      p.run(graph(`fork [shape=component]; ${a}; ${b}; start -> fork -> {a b} -> exit`));
    expect((await both(attempt('a'), attempt('b'))).data.error.message).toContain('both changed mine');
    expect(sh(p, 'git status --porcelain')).toBe('');
    await both('a [tool_command="touch a"]', 'b [tool_command="touch b"]');
    expect([p.has('a'), p.has('b')]).toEqual([true, true]);
  });

  test('with first_success ends the other branches', async () => {
    const race = fanOut(
      `fork [join_policy=first_success]; ${attempt('a', 'sleep 300')}; ${attempt('b')}; fork -> {a b} -> join`,
    );
    expect((await p.run(race)).status).toBe('ok');
    expect(p.read('mine')).toBe('b\n');
  });

  test('fails when every branch has, and branches that only read share no context', async () => {
    model.respond(() => '{"outcome": "fail", "failure_reason": "no idea", "context_updates": {"leak": "yes"}}');
    const result = await p.run(
      fanOut(`a, b [shape=tab, prompt=p]; fork -> {a b} -> join; join -> exit [condition="leak=yes"]`),
    );
    expect(result.data.error.message).toMatch(/Every branch before 'join' failed.*no idea/);
  });
});

test('a long loop goes on in child workflows with its context and its count of visits', async () => {
  const run = await p.start(
    graph(`max_node_visits=2100; a [tool_command="echo $(( $context.tool.output + 1 ))"]; zero [tool_command="echo 0"]
      start -> zero -> a -> a`),
  );
  const { data } = (await run.result()) as any;
  expect([data.error.kind, data.output, data.node_summaries.length]).toEqual(['exhausted', '2100\n', 2102]);
  const { events } = await (await p.temporal()).workflow.getHandle(run.id).fetchHistory();
  expect(events!.some((event) => event.childWorkflowExecutionStartedEventAttributes)).toBe(true);
});

test('stubs stand in for agents, commands and people in a test', async () => {
  p.write({
    'fix.dot': graph(`fix [prompt=p]; test [tool_command=false]; q [shape=hexagon]; start -> fix -> test
      test -> fix [condition="outcome=fail"]; test -> q [condition="tool.output=green"]; q -> exit [label="[Y] Yes"]`),
    'fix.test.yaml': `tests:
  - name: twice
    stubs:
      - {step: fix, result: Done.}
      - {step: test, calls: [{error: {kind: shell, message: red}}, {result: green}]}
      - {step: q, result: "y"}
    expect: {output: green}`,
  });
  const { code, stdout, stderr } = await p.cli(['test', 'fix.test.yaml']);
  expect([code, stdout + stderr]).toEqual([0, expect.stringContaining('1 test passed')]);
});
