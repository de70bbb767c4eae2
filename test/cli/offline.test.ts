import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import { freePort } from '../../src/embedded/server.ts';
import { pipeline, project, type TestProject } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  const files = {
    'pipelines/ok.yaml': pipeline('  - shell: {command: "touch ran"}', 'description: "Bell \\a here"'),
    'needy.yaml': pipeline('  - tool: {name: file__raed, args: {path: a}}', 'inputs: {who: {type: string}}'),
    'broken.yaml': pipeline(`  - transform: {value: "'日本\t語' + cont(pipe)"}\n  - shel: {command: ls}`),
  };
  // With no binary, anything that tried to start a server would exit 3.
  p = await project(files, { worker: false });
  Object.assign(p.env, { TEMPORAL_ADDRESS: undefined, QANAT_TEMPORAL_BIN: p.path('absent') });
});

test.each([
  [['rnu'], /Did you mean .*run/],
  [['run'], /missing required argument/],
  [['run', 'main', '--detatch'], /Did you mean --detach/],
  [['runs', '--limit', '0'], /whole number/],
  [['run', 'main', '-i', 'name'], /key=value/],
  [['run', 'main', '--input-json', '{a'], /not valid JSON/],
  [['run', 'main', '--input-json', '[1]'], /must be an object/],
  [['run', 'main', '--id', ''], /A run id/],
  [['broken.yaml'], /To run it: qanat run broken.yaml/],
  [['run', 'main', '-i', 'a=1', 'b=2'], /its own -i, as in: -i '?b=2/],
  [['run', 'broken'], /Did you mean the file broken.yaml/],
  [['run', 'ok.yaml'], /Did you mean the file pipelines.ok.yaml/],
  [['run', 'needy.yaml'], /Give it with -i who=.*Did you mean 'file__read'/s],
  [['run', 'absent.yaml'], /no such file/],
  [['run', 'broken.yaml'], /broken.yaml:5:5/],
])('%j exits 2 with one JSON object, and starts no server', async (args, message) => {
  const { code, stdout, stderr } = await p.cli([...args, '--json']);
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({
    code: 2,
    status: 'error',
    data: { error: { kind: 'invalid', message: expect.stringMatching(message) } },
  });
  expect(stderr).not.toMatch(/^\s+at /m);
});

test('a missing binary and a server that does not answer exit 3', async () => {
  const env = { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
  const [embedded, external] = await Promise.all([p.cli(['run', 'main']), p.cli(['runs'], { env })]);
  expect(embedded).toMatchObject({ code: 3, stderr: expect.stringContaining('QANAT_TEMPORAL_BIN') });
  expect(external).toMatchObject({ code: 3, stderr: expect.stringContaining('does not answer') });
});

test('every command has an example in its help', async () => {
  const commands = [...(await p.cli(['--help'])).stdout.matchAll(/^ {2}(?!help|qanat)([a-z]+) /gm)].map(
    ([, name]) => name,
  );
  expect(commands).toContain('doctor');
  const helps = await Promise.all(commands.map((name) => p.cli([name, '--help'])));
  for (const [at, name] of commands.entries()) expect(helps[at].stdout).toMatch(RegExp(`Examples:\n.*qanat ${name}`));
});

test('validate shows every mistake, with the caret in place after wide characters and a tab', async () => {
  const { code, stderr } = await p.cli(['validate', 'broken.yaml']);
  expect(code).toBe(2);
  expect(stderr.split('\n').slice(1, 4)).toEqual([
    `   4 |   - transform: {value: "'日本    語' + cont(pipe)"}`,
    `     | ${' '.repeat(39)}^`,
    expect.stringMatching(/^broken.yaml:5:5: error: .*'shell'/),
  ]);
  const { data } = JSON.parse((await p.cli(['validate', 'broken.yaml', '--json'])).stdout);
  expect(data.diagnostics).toMatchObject([{ line: 4, column: 34 }, { line: 5 }]);
});

test('validate clips a long line around the mistake', async () => {
  p.write({
    'long.yaml': pipeline(`  - transform: {value: "'${'a'.repeat(900)}' + cont(pipe) + '${'b'.repeat(900)}'"}`),
  });
  const [, source, caret] = (await p.cli(['validate', 'long.yaml'])).stderr.split('\n');
  expect(source.length).toBeLessThan(120);
  expect(source.slice(caret.indexOf('^'))).toMatch(/^cont\(/);
});

test('validate loads no Temporal code, even to check tools', async () => {
  p.write({ 'tool.yaml': pipeline('  - tool: {name: file__read, args: {path: a}}') });
  const { code, stderr } = await p.cli(['validate', 'tool.yaml'], { env: { NODE_DEBUG: 'esm,module' } });
  expect(code).toBe(0);
  const chunks = new Set(stderr.match(/file:\S*\/dist\/bundle\/[\w-]+\.js/g));
  expect(chunks.size).toBeGreaterThan(1);
  expect([...chunks].filter((url) => readFileSync(new URL(url), 'utf8').includes('temporal.api.'))).toEqual([]);
  expect(stderr).not.toContain('@temporalio');
});

test('list shows pipelines and tools, and passes no control character on', async () => {
  expect((await p.cli(['list'])).stdout).toMatch(/^main +pipelines\/ok.yaml +Bell \\u0007 here$/m);
  expect((await p.cli(['list', '--tools'])).stdout).toMatch(/^file__read +read_file +yes/m);
});

test('a dry run lists the effects, the tools and the most agent steps, and runs nothing', async () => {
  p.write({
    'plan.yaml': pipeline(`  - shell: {command: "touch ran"}
  - for_each:
      items: [1, 2, 3]
      on_error: retry(1)
      do: {agent: {prompt: "Judge {item}", capabilities: {tools: [web__fetch]}}}
      collect: {tool: {name: file__write, args: {path: ran, content: x}}}`),
  });
  expect(JSON.parse((await p.cli(['run', 'plan.yaml', '--dry-run', '--json'])).stdout).data).toMatchObject({
    effects: [{ kind: 'shell', line: 4 }, { kind: 'agent' }, { kind: 'tool' }],
    tools: ['file__write', 'shell', 'web__fetch'],
    max_agent_steps: 6,
  });
  expect(p.has('ran')).toBe(false);
});

test('an MCP server that does not start is reported, and hides no other tool', async () => {
  const other = await project({ 'qanat.yaml': 'mcp_servers: {gone: {command: ./missing}}' }, { worker: false });
  expect(await other.cli(['list', '--tools'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('file__read'),
    stderr: expect.stringContaining('gone did not start'),
  });
});
