import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { refused, session } from '../mcp/session.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, REPO, type TestProject } from '../support/project.ts';

let model: FakeModel;
let p: TestProject;

const configure = (more: object = {}) =>
  p.write({
    'qanat.yaml': JSON.stringify({
      models: { default: { provider: 'openai-compatible', model: 'm', base_url: model.url } },
      mcp_servers: { s: { command: process.execPath, args: [`${REPO}/test/tools/unsteady-server.mjs`] } },
      ...more,
    }),
  });
const agent = (tools: string) => `- agent: {prompt: Fix it., capabilities: {tools: [${tools}]}}`;
const WRITER = agent('file__write');
/** Only the operator's commands can read the env file. */
const PROBE = 'cat .env >/dev/null 2>&1 && printf trusted || printf untrusted';

beforeAll(async () => {
  model = await startFakeModel();
  p = await project({
    '.env': 'TOKEN=made-up-token\n',
    'pipelines/probe.yaml': `pipeline: probe\nsteps:\n  - shell: {command: "${PROBE}"}\n`,
  });
  configure();
});
afterAll(() => model.close());

test('a pipeline that is called before and after a write is trusted only before it', async () => {
  const steps = `- call: {pipeline: probe, output: a}
${WRITER}
- call: {pipeline: probe, output: b}
- tool: {name: sandboxed_exec, args: {argv: [sh, -c, "${PROBE}"]}, output: c}
- shell: {command: "${PROBE}", untrusted: false}
- transform: {value: "[a, b, c.stdout, pipe]"}`;
  expect(await p.output(pipeline(steps))).toEqual(['trusted', 'untrusted', 'untrusted', 'trusted']);
});

test.each([
  ['file__read, web_fetch', 'trusted'],
  ['"file__*"', 'untrusted'],
  ['shell', 'untrusted'],
  ['"s__*"', 'untrusted'],
])('after an agent with %s, a command is %s', async (tools, expected) => {
  expect(await p.output(pipeline(`${agent(tools)}\n- call: {pipeline: probe}`))).toBe(expected);
});

test('the error of such a command says why it is untrusted, and a dry run shows it', async () => {
  p.write({ 'fix.yaml': pipeline(`- shell: {command: "true"}\n${WRITER}\n- shell: {command: exit 3}`) });
  expect((await p.cli(['run', 'fix.yaml'])).stderr).toMatch(/untrusted, because it can run after fix\.yaml:5/);
  const { effects } = JSON.parse((await p.cli(['run', 'fix.yaml', '--dry-run', '--json'])).stdout).data;
  expect(effects.map(({ untrusted, after }: any) => untrusted && after)).toEqual([undefined, undefined, 'fix.yaml:5']);
});

test.each([
  ['a secret', {}, 'env: {T: !secret TOKEN}', 'invalid', '!secret TOKEN'],
  ['shell.env', { shell: { env: ['TOKEN'] } }, '', 'invalid', 'shell.env (TOKEN)'],
  ['its sandbox', { shell: { sandbox: 'off' } }, '', 'denied', 'shell.sandbox is off'],
])(
  'a launch in which it would lack %s is refused before the model is called',
  async (_what, config, keys, kind, words) => {
    configure(config);
    const calls = model.requests.length;
    const definition = (header = '') => pipeline(`${WRITER}\n- shell: {command: "${PROBE}", ${keys}}`, header);
    expect((await p.run(definition())).data.error).toMatchObject({ kind, message: expect.stringContaining(words) });
    expect(model.requests).toHaveLength(calls);
    expect(await p.output(definition('untrusted: false'))).toBe('trusted');
    if (kind === 'invalid') {
      expect(await p.output(definition('untrusted: true'))).toBe('untrusted');
      p.write({ 'fix.yaml': definition() });
      expect((await p.cli(['validate', 'fix.yaml'])).stderr).toContain(words);
    }
    configure();
  },
);

test('in a retry, a command before the model is untrusted once the model has written', async () => {
  const first = `- shell: {command: "${PROBE}", output: first}`;
  const steps = `${first}\n${WRITER}\n- shell: {command: test -e fixed, untrusted: false}\n- transform: {value: first}`;
  const retry = async (id: string, changes = {}) => (await (await p.qanat.retry(id, changes)).result()).data as any;
  const fromStart = { from: 'steps[0]' };
  const idle = (await p.run(pipeline(steps))).data.run_id;
  model.script({ calls: [{ name: 'file__write', args: { path: 'Makefile', content: 'x' } }] }, 'Done.');
  const wrote = (await p.run(pipeline(steps))).data.run_id;
  p.write({ fixed: '' });
  expect((await retry(idle, fromStart)).output).toBe('trusted');

  configure({ shell: { env: ['TOKEN'] } });
  expect((await retry(wrote, fromStart)).error.message).toMatch(/in an earlier run.*would lose shell\.env/);
  expect((await retry(wrote)).output).toBe('trusted');
  configure();
  for (const _ of ['after the write', 'after a run without one'])
    expect((await retry(wrote, fromStart)).output).toBe('untrusted');
});

test('`untrusted: false` does not make data trusted code', async () => {
  expect(await p.output(pipeline('- shell: {command: !expr cmd, untrusted: false}'), { cmd: PROBE })).toBe('untrusted');
});

test('the validators of a DOT graph follow the rule', async () => {
  const definition = 'digraph fix { w [prompt="Fix it.", tools=file__write] }';
  const validator = { id: 'reads', kind: 'command', cmd: 'cat .env' };
  configure({ validators: [validator] });
  expect((await p.run(definition)).data.error.message).toContain('This command is untrusted');
  configure({ validators: [{ ...validator, untrusted: false }] });
  expect((await p.run(definition)).status).toBe('ok');
  configure();
});

test('a definition sent over MCP may not say `untrusted: false`', async () => {
  const { call } = await session(p);
  for (const definition of [
    pipeline('- shell: {command: ls, untrusted: false}'),
    pipeline('- shell: {command: ls}', 'untrusted: false'),
    'digraph { a [handler=shell, prompt=ls, untrusted=false] }',
    'digraph { untrusted=false; a [handler=shell, prompt=ls] }',
  ])
    expect(await call('run_pipeline_inline', { definition })).toMatchObject(refused('invalid', /untrusted: false/));
});

test('a definition sent over MCP writes only in run.dir, also in a retry, unless the server allows writes', async () => {
  const [strict, open] = [await session(p), await session(p, undefined, undefined, ['--allow-writes'])];
  const write = (path: string) => `- tool: {name: file__write, args: {path: ${path}, content: x}}`;
  const inRunDir = `${write(`!expr "run.dir + '/a'"`)}\n- shell: {command: cp a b, cwd: !expr run.dir}`;
  expect((await strict.call('run_pipeline_inline', { definition: pipeline(inRunDir) })).status).toBe('ok');

  const inProject = { tool: write('tool'), command: '- shell: {command: touch command}', model: WRITER };
  for (const [file, steps] of Object.entries(inProject))
    for (const server of [strict, open]) {
      if (file === 'model')
        model.script({ calls: [{ name: 'file__write', args: { path: file, content: 'x' } }] }, 'Done.');
      const { status, data } = await server.call('run_pipeline_inline', { definition: pipeline(steps) });
      if (status === 'error') expect((await p.cli(['retry', data.run_id])).stderr).toContain('--allow-writes');
      expect([file, p.has(file)]).toEqual([file, server === open]);
    }
});
