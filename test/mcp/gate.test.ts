import { execFileSync } from 'node:child_process';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { CLI, pipeline, project, type TestProject, until } from '../support/project.ts';
import { GREET, ok, refused, type Session, session } from './session.ts';

const registered = (name: string, step: string) => ({
  [`pipelines/${name}.yaml`]: `pipeline: ${name}\nsteps: [${step}]`,
});

let model: FakeModel;
let p: TestProject;
let owner: Session;
let noShell: Session;
beforeAll(async () => {
  model = await startFakeModel();
  const config = {
    models: { default: { provider: 'openai-compatible', base_url: model.url, model: 'fake' } },
    identities: {
      admin: { instructions: 'You are the admin.', tools: ['*'] },
      no_shell: { tools: ['run_pipeline*', 'pipeline__*', 'file__read'] },
      no_launch: { tools: ['shell', 'file__*'] },
      greeter: { tools: ['pipeline__greet'] },
      writer: { tools: ['run_pipeline_inline_async'] },
    },
    shell: { env: ['TOKEN'] },
    mcp_servers: { self: { command: process.execPath, args: [CLI, 'mcp'] } },
    tool_aliases: { go: 'self__run_pipeline' },
  };
  p = await project({
    'qanat.yaml': JSON.stringify(config),
    '.env': 'TOKEN=hush-hush\n',
    'pipelines/greet.yaml': GREET,
    ...registered('token', `{shell: {command: 'echo "[$TOKEN]" | wc -c'}}`),
    ...registered('touch', '{shell: {command: touch touched}}'),
    ...registered('relay', '{call: {pipeline: touch}}'),
    ...registered('as_admin', '{agent: {prompt: Hi, identity: admin}}'),
    ...registered('chat', '{agent: {prompt: Private, conversation: shared}}'),
    ...registered('launches', '{tool: {name: run_pipeline, args: {name: greet}}}'),
  });
  [owner, noShell] = await Promise.all([session(p), session(p, 'no_shell')]);
});
afterAll(() => model.close());

const ONE = '{transform: {value: 1}}';
/** A definition for each place where a step can stand. */
const everywhere = (step: string) => [
  ...[
    step,
    `{steps: [{steps: [${step}]}]}`,
    `{fold: {items: [1], init: 0, output: n, do: ${step}}}`,
    `{for_each: {items: [1], on_error: continue, do: ${step}, collect: ${ONE}}}`,
    `{for_each: {items: [1], on_error: abort, do: ${ONE}, collect: ${step}}}`,
    `{parallel: {branches: {a: ${step}}, collect: ${ONE}}}`,
    `{parallel: {branches: {a: ${ONE}}, collect: ${step}}}`,
    `{graph: {nodes: {a: {do: ${step}}}}}`,
    `{repeat: {do: ${step}, until: "true", max: 1}}`,
    `{steps: [{transform: {value: 1, undo: ${step}}}]}`,
  ].map((each) => pipeline(`- ${each}`)),
  pipeline(`- ${ONE}`, `finally: [${step}]`),
];

test.each([
  ['a step that does not parse', '{transform: {value: "1 +"}}', 'invalid', /definition>:\d+:\d+/],
  ['an unknown schema', '{agent: {prompt: Hi, schema: Nope}}', 'invalid', /Nope/],
  ['an unknown tool', '{tool: {name: file__raed}}', 'invalid', /Unknown tool/],
  ['a tool that the caller lacks', '{tool: {name: write_file, args: {path: a, content: b}}}', 'denied', /file__write/],
  ['a command', '{shell: {command: touch touched}}', 'denied', /may not use the tool shell/],
  ['a command by argv', '{tool: {name: sandboxed_exec, args: {argv: [ls]}}}', 'denied', /sandboxed_exec/],
  ['a command for an agent', '{agent: {prompt: Hi, capabilities: {tools: [shell]}}}', 'denied', /tool shell/],
  ['a command two calls away', '{call: {pipeline: relay}}', 'denied', /touch.yaml.*tool shell/],
  ['a command behind a match', '{match: {on: "1", cases: {"2": {pipeline: touch}}}}', 'denied', /tool shell/],
  ['a launch', '{tool: {name: run_pipeline_async}}', 'invalid', /No tool may launch/],
  ['a launch in a callee', '{call: {pipeline: launches}}', 'invalid', /launches.yaml.*No tool may launch/],
  ['another identity', '{agent: {prompt: Hi, identity: admin}}', 'invalid', /identity 'admin'/],
  ['a secret', '{tool: {name: file__read, args: {path: !secret TOKEN}}}', 'invalid', /!secret/],
  ['a file as a prompt', '{agent: {prompt: !file qanat.yaml}}', 'invalid', /!file/],
  ['lifting the sandbox', '{shell: {command: ls, untrusted: false}}', 'invalid', /untrusted: false/],
  ['a workflow', '{workflow: {type: pay, queue: own}}', 'invalid', /another task queue/],
  ['an activity', '{activity: {name: pay, queue: own}}', 'invalid', /another task queue/],
  ['a call on another queue', '{call: {pipeline: greet, queue: own}}', 'invalid', /another task queue/],
  ["a provider's options", '{agent: {prompt: Hi, provider_options: {a: {b: 1}}}}', 'invalid', /provider_options/],
  ['a link to a question', '{ask: {prompt: Go?, notify: {transform: {value: question.url}}}}', 'invalid', /notify/],
  ['moving a callee', '{call: {pipeline: as_admin, cwd: pipelines}}', 'invalid', /Remove 'cwd'/],
])('%s is refused at every depth, by a launch and by validation alike', async (_, step, kind, message) => {
  for (const definition of everywhere(step)) {
    const result = await noShell.call('run_pipeline_inline_async', { definition, on_settle: 'greet' });
    expect({ definition, ...result }).toMatchObject({ definition, ...refused(kind, message) });
    expect(result.data).not.toHaveProperty('run_id');
    expect(await noShell.call('pipeline_validate', { definition })).toEqual(result);
  }
  // The worker does not rely on the door.
  const order = { definition: everywhere(step)[3], origin: 'mcp' as const, identity: 'no_shell' };
  expect((await p.run(order)).data.error.kind).toBe(kind);
  expect(p.has('touched')).toBe(false);
});

test('validation tells of every mistake at once, and needs an input only if it is given one', async () => {
  const definition = pipeline('- tool: {name: nope}\n- shell: {command: ls}\n- transform: {value: "1 +"}');
  const { diagnostics } = (await noShell.call('pipeline_validate', { definition })).data.error;
  expect(diagnostics.map(({ line }: any) => line)).toEqual([4, 5, 6]);
  expect(await noShell.call('pipeline_validate', { definition: GREET })).toMatchObject({ status: 'ok' });
  expect(await noShell.call('pipeline_validate', { name: 'greet', input: {} })).toMatchObject(
    refused('invalid', /who/),
  );
});

test('the commands of a definition are untrusted code, and those of a registered callee are not', async () => {
  const probe = `{shell: {command: 'echo "[$TOKEN]$(grep hush .env)" >> seen; (echo > pipelines/new.yaml) 2> /dev/null; true'}}`;
  const dot = 'digraph { start [handler=shell, prompt="echo [$TOKEN]$(grep hush .env) >> seen"] }';
  // An `undo` runs only after a failure.
  const definitions = [...everywhere(probe).filter((definition) => !definition.includes('undo')), dot];
  const writing = await session(p, undefined, undefined, ['--allow-writes']);
  for (const { status } of await Promise.all(
    definitions.map((definition) => writing.call('run_pipeline', { definition })),
  ))
    expect(status).toBe('ok');
  expect(p.lines('seen')).toEqual(definitions.map(() => '[]'));
  expect(p.has('pipelines/new.yaml')).toBe(false);

  const run = (step: string) => owner.call('run_pipeline_inline', { definition: pipeline(`- ${step}`) });
  expect(await run('{call: {pipeline: token}}')).toMatchObject(ok('[hush-hush]\n'.length));
  expect(await run('{tool: {name: file__read, args: {path: .env}}}')).toMatchObject(refused('denied', /\.env/));
  expect(await noShell.call('run_pipeline', { definition: dot })).toMatchObject(refused('denied', /tool shell/));
});

test("a registered pipeline may take another identity, but its agent keeps to the caller's tools", async () => {
  model.script('done');
  const definition = pipeline('- call: {pipeline: as_admin}');
  expect(await noShell.call('run_pipeline_inline', { definition })).toMatchObject(ok('done'));
  expect(model.requests).toMatchObject([{ system: expect.stringContaining('the admin'), tools: ['file__read'] }]);
});

test('the later keys give a definition no secret, no write and no conversation of a callee', async () => {
  const run = (steps: string, header?: string) =>
    owner.call('run_pipeline_inline', { definition: pipeline(steps, header) });
  const diff = JSON.stringify(
    'diff --git a/made b/made\nnew file mode 100644\n--- /dev/null\n+++ b/made\n@@ -0,0 +1 @@\n+x\n',
  );
  execFileSync('git', ['init', '-q'], { cwd: p.root });
  const [env, attached, sources, applied, written, undone] = await Promise.all([
    run('- shell: {command: echo $T}', 'env: {T: !secret TOKEN}'),
    run('- agent: {prompt: Hi, attach: .env}'),
    run('- shell: {command: echo 1, cache: {sources: .env}}'),
    run(`- tool: {name: git__apply, args: {diff: ${diff}}}`),
    run('- tool: {name: file__write, args: {path: made, data: [1], format: json}}'),
    run('- transform: {value: 1, undo: {shell: {command: touch made}}}\n- fail: {message: stop}'),
  ]);
  expect(env).toMatchObject(refused('invalid', /!secret/));
  for (const result of [attached, sources]) expect(result).toMatchObject(refused('denied', /\.env/));
  for (const result of [applied, written]) expect(result).toMatchObject(refused('denied', /--allow-writes/));
  expect(undone.data.error.message).toMatch(/undo failed too/);
  expect(p.has('made')).toBe(false);

  model.script('one', 'two', 'three');
  const own = '- agent: {prompt: Mine, conversation: shared}';
  expect(await run(`${own}\n- call: {pipeline: chat}\n${own}`)).toMatchObject(ok('three'));
  const said = model.requests.map(({ messages }) => messages.map(({ text }) => text));
  expect(said).toEqual([['Mine'], ['Private'], ['Mine', 'one', 'Mine']]);
});

test("no alias and no pattern reaches the launch tools of a project's MCP server", async () => {
  const aliased = { definition: pipeline('- tool: {name: go, args: {name: touch}}') };
  for (const tool of ['pipeline_validate', 'run_pipeline_inline'])
    expect(await owner.call(tool, aliased)).toMatchObject(refused('invalid', /Unknown tool 'go'/));
  model.script('done');
  const definition = pipeline('- agent: {prompt: Hi, capabilities: {tools: ["self__*"]}}');
  expect(await owner.call('run_pipeline_inline', { definition })).toMatchObject(ok('done'));
  expect(model.requests[0].tools).toContain('self__pipeline_validate');
  expect(model.requests[0].tools.filter((name) => /run_pipeline|pipeline__|pipeline_retry/.test(name))).toEqual([]);
});

test('an identity sees and may call only the launch tools that it was given', async () => {
  const [noLaunch, greeter] = await Promise.all([session(p, 'no_launch'), session(p, 'greeter')]);
  expect(await noLaunch.names()).toEqual([]);
  expect(await greeter.names()).toEqual(['pipeline__greet']);
  expect(await greeter.call('pipeline__greet', { who: 'Ada' })).toMatchObject(ok('Hello, Ada'));
  for (const tool of await owner.names()) {
    expect(await noLaunch.call(tool)).toMatchObject(refused('denied', /"no_launch" may not use/));
    if (tool !== 'pipeline__greet') expect(await greeter.call(tool)).toMatchObject(refused('denied', /may not use/));
  }
});

test("on_settle cannot widen the caller's rights", async () => {
  const definition = pipeline(`- ${ONE}`);
  const launch = (on: Session, on_settle: string) => on.call('run_pipeline_inline_async', { definition, on_settle });
  expect(await launch(noShell, 'relay')).toMatchObject(refused('denied', /tool shell/));
  expect(await launch(await session(p, 'writer'), 'as_admin')).toMatchObject(refused('denied', /may not launch/));

  // Nor by a follower that changes while the run is under way.
  p.write(registered('next', ONE));
  const asking = { definition: pipeline('- ask: {prompt: Go?}'), on_settle: 'next' };
  const { data } = await noShell.call('run_pipeline_inline_async', asking);
  await until(async () => (await noShell.call('pipeline_status', data)).status === 'waiting');
  p.write(registered('next', '{shell: {command: touch touched}}'));
  await (await p.qanat.handle(data.run_id)).answer('yes');
  const item = await until(async () => (await noShell.call('pipeline_inbox')).data.items[0]);
  expect(item).toMatchObject(refused('denied', /tool shell/));
  expect(p.has('touched')).toBe(false);
});

test('a narrowed caller reaches only its own runs', async () => {
  const { run_id } = (await owner.call('run_pipeline_async', { name: 'token' })).data;
  const sees = async (on: Session) => JSON.stringify(await on.call('pipeline_inbox')).includes(run_id);
  await until(() => sees(owner));
  expect(await sees(noShell)).toBe(false);
  const denied = refused('denied', /launched no run/);
  expect(await noShell.call('pipeline_status', { run_id })).toMatchObject(denied);
  expect(await noShell.call('pipeline_cancel', { run_id })).toMatchObject(denied);
  expect(await noShell.call('pipeline_inbox', { ack: [run_id] })).toMatchObject(denied);
});
