import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { mayLaunch } from '../../src/activities/tools/grants.ts';
import { configSchema } from '../../src/project/config/schema.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, REPO, type TestProject, until } from '../support/project.ts';

const identities = {
  reader: { tools: ['read_file', 'file__g*'] },
  writer: { tools: ['file__*', 'run_pipeline'] },
  open: {},
};
let model: FakeModel;
let p: TestProject;

const configure = (more: object = {}) =>
  p.write({
    'qanat.yaml': JSON.stringify({
      models: { default: { provider: 'openai-compatible', model: 'm', base_url: model.url } },
      mcp_servers: { s: { command: process.execPath, args: [`${REPO}/test/tools/unsteady-server.mjs`] } },
      identities,
      ...more,
    }),
  });
const runAs = (identity: string, steps: string, more = {}) => p.run({ definition: pipeline(steps), identity, ...more });

beforeAll(async () => {
  model = await startFakeModel();
  p = await project({
    '.env': 'TOKEN=s3cret"value\n',
    'pipelines/deep.yaml': 'pipeline: deep\nsteps:\n  - steps: [{shell: {command: touch ran}}]\n',
  });
  configure();
});
afterAll(() => model.close());

test('a step that the launcher may not take is denied before any runs, however deep it is', async () => {
  const { data } = await runAs(
    'writer',
    '- tool: {name: write_file, args: {path: ran, content: ""}}\n- call: {pipeline: deep}',
  );
  expect(data.error).toMatchObject({ kind: 'denied', file: 'pipelines/deep.yaml', line: 3 });
  expect(data.error.message).toContain('identities.writer.tools');
  expect(p.has('ran')).toBe(false);
});

test('either name of a tool counts, and an unknown launcher is a mistake', async () => {
  const read = '- tool: {name: file__read, args: {path: qanat.yaml}}';
  expect((await runAs('reader', read)).status).toBe('ok');
  expect((await runAs('raeder', read)).data.error).toMatchObject({
    kind: 'invalid',
    message: expect.stringContaining("'reader'"),
  });
});

test.each([
  ['default', '', 'file__glob file__grep file__list file__read'],
  ['default', 'identity: reader', 'file__glob file__grep file__read'],
  ['default', 'capabilities: {tools: [shell, s__fail]}', 's__fail shell'],
  ['default', 'capabilities: {tools: []}', ''],
  ['reader', 'identity: writer', 'file__glob file__grep file__read'],
  ['reader', 'identity: open, capabilities: {tools: ["*"]}', 'file__glob file__grep file__read'],
])('launched as %s, an agent with {%s} is offered [%s]', async (launcher, keys, offered) => {
  model.script('done');
  expect((await runAs(launcher, `- agent: {prompt: go, ${keys}}`)).status).toBe('ok');
  expect(model.requests[0].tools.sort().join(' ')).toBe(offered);
});

test('capabilities cannot name a tool that the identity lacks', async () => {
  const { data } = await runAs('default', '- agent: {prompt: go, identity: reader, capabilities: {tools: [shell]}}');
  expect(data.error.kind).toBe('denied');
});

test('a model that calls a tool it was not given, or reads a key, is told no', async () => {
  const calls = [
    { name: 'shell', args: { command: 'touch ran' } },
    { name: 'read_file', args: { path: '.env' } },
  ];
  model.script({ calls }, 'done');
  expect(await p.output(pipeline('- agent: {prompt: go}'))).toBe('done');
  const told = model.requests[1].messages.filter(({ role }) => role === 'tool').map(({ text }) => text);
  expect(told).toEqual([expect.stringContaining('not given'), expect.stringContaining('.env*')]);
  expect(p.has('ran')).toBe(false);
});

test("a definition sent over MCP keeps its launcher's identity and gets no secret", async () => {
  for (const step of ['agent: {prompt: go, identity: writer}', 'shell: {command: "true", env: {T: !secret TOKEN}}'])
    expect((await runAs('open', `- ${step}`, { origin: 'mcp' })).data.error.kind).toBe('invalid');
});

test('a run that is denied before its first step exits with 2, and one that is denied in a step with 1', async () => {
  p.write({
    'before.yaml': pipeline('- shell: {command: "true"}'),
    'during.yaml': pipeline('- tool: {name: file__read, args: {path: ../outside}}'),
  });
  for (const [file, code] of [
    ['before.yaml', 2],
    ['during.yaml', 1],
  ] as const) {
    const ended = await p.cli(['run', file, '--as', 'writer', '--json']);
    expect(ended).toMatchObject({ code, stdout: expect.stringContaining('"kind":"denied"') });
  }
});

test('a tool that is taken away while a run is under way stays with that run, and is denied to the next', async () => {
  const wait = '- shell: {command: "touch began; until [ -e go ]; do sleep 0.05; done"}';
  const write = '- tool: {name: write_file, args: {path: kept, content: ""}}';
  const running = runAs('open', `${wait}\n${write}`);
  await until(() => p.has('began'));
  configure({ identities: { open: { tools: ['shell'] } } });
  p.write({ go: '' });
  const [{ status }, next] = [await running, await runAs('open', write)];
  configure();
  expect([status, p.has('kept'), next.data.error.kind]).toEqual(['ok', true, 'denied']);
});

test('a program that data names is untrusted, and one that the pipeline names is not', async () => {
  const writes = (argv: string) =>
    p.output(pipeline(`- tool: {name: sandboxed_exec, args: {argv: !expr "${argv}"}}`), {
      argv: ['touch', 'qanat.yaml'],
    });
  expect(await writes('ctx.argv')).toMatchObject({ returncode: 1 });
  expect(await writes("['touch', 'qanat.yaml']")).toMatchObject({ returncode: 0 });
});

test('untrusted code that times out leaves no stand-in behind', async () => {
  const { data } = await runAs('default', '- shell: {command: sleep 60, untrusted: true, timeout: 1}');
  expect(data.error.kind).toBe('timeout');
  await until(() => !readdirSync(p.root).includes('.git'));
});

test('a secret reaches its command, and is masked in the result and in the error', async () => {
  const step = (command: string) => `- shell: {command: '${command}', env: {T: !secret TOKEN}}`;
  expect(await p.output(pipeline(step('echo ${#T} $T')))).toBe('12 ***\n');
  const failed = await p.run(pipeline(step('echo $T >&2; exit 1')));
  expect(failed.data.error).toMatchObject({ kind: 'shell', code: 1, stderr: '***' });
  expect(JSON.stringify(failed)).not.toContain('s3cret');
});

test("validate takes a server's tools and those of worker_tools on trust, and no other unknown name", async () => {
  const codeFor = async (name: string) => {
    p.write({ 'one.yaml': pipeline(`- tool: {name: ${name}}`) });
    return (await p.cli(['validate', 'one.yaml'])).code;
  };
  configure({ worker_tools: ['mine'] });
  expect([await codeFor('s__other'), await codeFor('mine'), await codeFor('run_pipeline')]).toEqual([0, 0, 2]);
  expect((await runAs('default', '- tool: {name: s__other}')).data.error.kind).toBe('invalid');
});

test('an identity with a list of tools launches over MCP only with the launch tools in it', () => {
  const settings = { config: configSchema.parse({ identities }), env: {} };
  expect(['default', 'open', 'writer', 'reader'].map((name) => mayLaunch(settings, name))).toEqual([
    true,
    true,
    true,
    false,
  ]);
  expect(mayLaunch(settings, 'writer', 'run_pipeline_inline')).toBe(false);
});
