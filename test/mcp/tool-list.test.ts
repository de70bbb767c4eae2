import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as OldTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import fc from 'fast-check';
import { safeName } from '../../src/mcp/names.ts';
import { CLI, project, REPO, until } from '../support/project.ts';
import { GREET, refused, session } from './session.ts';

const FIXED = [
  ...['run_pipeline', 'run_pipeline_async', 'run_pipeline_inline', 'run_pipeline_inline_async'],
  ...['pipeline_validate', 'pipeline_status', 'pipeline_cancel', 'pipeline_inbox', 'pipeline_retry'],
];

/** A project that would have to start its embedded server. */
async function unstarted(files = {}) {
  const p = await project(files, { worker: false });
  Object.assign(p.env, { TEMPORAL_ADDRESS: '', QANAT_TASK_QUEUE: '' });
  return p;
}

test('tools are listed, and mistakes answered, without starting Temporal', async () => {
  const p = await unstarted({ 'pipelines/greet.yaml': GREET, 'pipelines/broken.yaml': 'pipeline: broken\nsteps: 1' });
  const s = await session(p);
  const { tools } = await s.client.listTools();
  expect(tools.map(({ name }) => name)).toEqual([...FIXED, 'pipeline__greet']);
  expect(Object.keys(tools[0].inputSchema.properties!)).toEqual([
    'name',
    'definition',
    'input',
    'collect',
    'on_settle',
  ]);
  expect(tools.at(-1)).toMatchObject({
    description: 'Greets someone.',
    inputSchema: { required: ['who'], properties: { who: { description: 'A name' }, times: { default: 1 } } },
  });

  const mistakes: [string, object, RegExp][] = [
    ['run_pipeline', {}, /exactly one of 'name'/],
    ['run_pipeline', { name: 'greet', definition: GREET }, /exactly one of 'name'/],
    ['run_pipeline', { name: 'greet', collect: 'later', input: [] }, /input: .*collect: .*attached/],
    ['run_pipeline', { name: 'gret' }, /Did you mean 'greet'/],
    ['run_pipeline', { name: 'pipelines/greet.yaml' }, /no pipeline named/],
    ['run_pipeline', { name: p.path('pipelines/greet.yaml') }, /no pipeline named/],
    ['run_pipeline_async', { name: 'greet', input: { who: 'a' }, on_settle: 'delivr' }, /Did you mean 'deliver'/],
    ['run_pipeline_async', { definition: GREET }, /no argument 'definition'/],
    ['pipeline__greet', {}, /'who' is missing/],
    ['pipeline__greet', { who: 1 }, /expected a string/],
    ['pipeline__greet', { who: 'a', time: 2 }, /Did you mean 'times'/],
    ['pipeline__broken', {}, /broken.yaml:2/],
    ['pipeline_status', {}, /run_id/],
    ['pipeline_answer', {}, /no tool 'pipeline_answer'/],
    ...['file', 'files', 'identity', 'origin', 'stubs', 'real', 'reuse', 'trigger'].map(
      (key): [string, object, RegExp] => ['run_pipeline', { definition: GREET, [key]: 'x' }, /There is no argument/],
    ),
  ];
  for (const [tool, args, message] of mistakes)
    expect({ args, ...(await s.call(tool, args)) }).toMatchObject({ args, ...refused('invalid', message) });
  expect(p.has('.qanat')).toBe(false);
});

test('--project names the folder, and the tools name its models and nothing else of them', async () => {
  const models = {
    fast: { provider: 'openai-compatible', base_url: 'http://models.example/v1', model: 'qwen3' },
    coder: { provider: 'codex' },
  };
  const [elsewhere, p] = [
    await unstarted(),
    await unstarted({ 'qanat.yaml': JSON.stringify({ models }), 'pipelines/greet.yaml': GREET }),
  ];
  const { tools } = await (await session(elsewhere, undefined, undefined, ['--project', p.root])).client.listTools();
  expect(tools.at(-1)!.name).toBe('pipeline__greet');
  const inline = tools.find(({ name }) => name === 'run_pipeline_inline')!;
  expect(JSON.stringify(inline.inputSchema)).toContain('fast (qwen3). Each agent step must name one.');
  expect(JSON.stringify(tools)).not.toMatch(/models\.example|coder/);
  expect(await elsewhere.cli(['mcp', '--project', 'missing'])).toMatchObject({ code: 2, stdout: '' });
});

test('a pipeline that declares no inputs offers what it reads', async () => {
  const p = await unstarted({
    'pipelines/a.yaml':
      'pipeline: a\nsteps: [{transform: {value: ctx.doc, output: x}}, {agent: {prompt: "{ctx.x}{ctx.tone}"}}]',
    'pipelines/b.dot': 'digraph b { start [handler=noop] }',
  });
  const tools = (await (await session(p)).client.listTools()).tools.slice(-2);
  expect(tools.map(({ inputSchema }) => Object.keys(inputSchema.properties!))).toEqual([['doc', 'tone'], ['input']]);
});

test.each([
  ['an initialize handshake', undefined],
  ['the newest revision', { mode: 'auto' as const }],
])('the list follows the folder and qanat.yaml, with %s', async (_, versionNegotiation) => {
  const p = await unstarted();
  let names: string[] = [];
  const onChanged = (_error: unknown, tools: { name: string }[] | null) => {
    names = tools?.map(({ name }) => name) ?? [];
  };
  const s = await session(p, undefined, { versionNegotiation, listChanged: { tools: { onChanged, debounceMs: 0 } } });
  expect(s.client.getProtocolEra()).toBe(versionNegotiation ? 'modern' : 'legacy');
  expect(await s.names()).toEqual(FIXED);

  p.write({ 'pipelines/deep/er/greet.yaml': GREET });
  await until(() => names.includes('pipeline__greet'));
  rmSync(p.path('pipelines'), { recursive: true });
  await until(() => names.length === FIXED.length);
  p.write({ 'qanat.yaml': 'identities: {default: {tools: [pipeline_validate]}}' });
  await until(() => names.join() === 'pipeline_validate');
});

test('any two names become different names that every API takes', () => {
  const name = fc.oneof(fc.string({ unit: 'grapheme', minLength: 1 }), fc.stringMatching(/^a{0,70}[a._ ]$/));
  const distinct = fc.property(name, name, (a, b) => {
    expect(safeName(a)).toMatch(/^[\w-]{1,64}$/);
    expect(safeName(a) === safeName(b)).toBe(a === b);
    expect(safeName(safeName(a)) === safeName(a)).toBe(a === safeName(a));
  });
  fc.assert(distinct, { seed: 4 });
});

test('an unknown identity, or --json, ends the command before it speaks the protocol', async () => {
  const p = await unstarted({ 'qanat.yaml': 'identities: {reader: {}}' });
  expect(await p.cli(['mcp', '--as', 'raeder'])).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/'reader'/),
  });
  expect(await p.cli(['mcp', '--json'])).toMatchObject({ code: 2 });
});

test('the configurations in the docs start a server that a client of the first SDK can use', async () => {
  const p = await unstarted({ 'pipelines/greet.yaml': GREET });
  mkdirSync(p.path('bin'));
  symlinkSync(CLI, p.path('bin/qanat'));
  const page = readFileSync(join(REPO, 'docs/mcp.md'), 'utf8');
  for (const [, script] of page.matchAll(/^```sh\n([^`]*mcp\.json[^`]*)```/gm))
    execFileSync('sh', ['-ec', script], { cwd: p.root });
  const servers = [JSON.parse(p.read('.mcp.json')).mcpServers, JSON.parse(p.read('.vscode/mcp.json')).servers];
  for (const { command, args } of servers.map(({ qanat }) => qanat)) {
    const client = new OldClient({ name: 'test', version: '1' });
    const env = { PATH: `${p.path('bin')}:${process.env.PATH}` };
    await client.connect(new OldTransport({ command, args, cwd: p.root, env }));
    const result = await client.callTool({ name: 'pipeline_validate', arguments: { name: 'greet' } });
    await client.close();
    expect(result.structuredContent).toEqual({ status: 'ok', data: { pipeline: 'greet', diagnostics: [] } });
  }
});
