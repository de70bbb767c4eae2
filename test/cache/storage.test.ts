import { readdirSync, rmSync, utimesSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { pipeline, project, REPO, type TestProject, until } from '../support/project.ts';

const step = (command: string, keys = 'cache: true') => pipeline(`  - shell: {command: "${command}", ${keys}}`);
const entries = (p: TestProject, folder = '.qanat/step-cache') =>
  readdirSync(p.path(folder)).filter((name) => !name.includes('.'));

test.concurrent('after a kill, a loop of hits goes on, and a command gets its entry unless its files have changed since', async () => {
  const names = ['kept', 'source', 'created'];
  const p = await project(Object.fromEntries(names.map((name) => [`${name}.in`, 'old'])));
  const convert = (name: string) =>
    step(
      `echo x >> ${name}.log; cp ${name}.in ${name}.out; until test -e go; do sleep 0.05; done; touch ${name}.ended`,
      `cache: {sources: ${name}.in, creates: ${name}.out}`,
    );
  const runs = await Promise.all(names.map((name) => p.start(convert(name))));
  await until(() => names.every((name) => p.has(`${name}.out`)));
  const equal = await p.start(convert('kept'));
  await until(async () => (await equal.steps()).length > 0);
  const loop = (items: string) =>
    pipeline(`  - for_each:
      over: "${items}"
      max_parallel: 2
      on_error: abort
      do: {shell: {command: "echo $N >> items; until test $N -lt 100 -o -e go; do sleep 0.05; done", env: {N: !expr item}, cache: true}}
      collect: {transform: {value: count(pipe)}}`);
  await p.output(loop('range(30)'));
  const lookingAhead = await p.start(loop('flatten([range(20), range(100, 105), range(20, 30)])'));
  await until(() => p.lines('items').length === 32);
  await sleep(500);
  await p.killWorker();
  p.write({ go: '' });
  await until(() => names.every((name) => p.has(`${name}.ended`)));
  await sleep(500);
  p.write({ 'source.in': 'new', 'created.out': 'edited' });
  p.startWorker();
  for (const run of [...runs, equal]) expect((await run.result()).status).toBe('ok');

  expect((await lookingAhead.result()).data).toMatchObject({ output: 35, cached: 30 });
  expect(p.lines('items').length).toBe(35);

  await Promise.all(names.map((name) => p.output(convert(name))));
  expect(names.map((name) => [p.lines(`${name}.log`).length, p.read(`${name}.out`)])).toEqual([
    [1, 'old'],
    [2, 'new'],
    [2, 'old'],
  ]);
});

test.concurrent('the workers of a task queue share the cache through storage, but not through a folder in the project', async () => {
  const outside = await project({}, { worker: false });
  const files = { 'qanat.yaml': `storage: {folder: ${outside.root}}`, in: 'text' };
  const first = await project(files);
  const [copy, where] = [
    step('echo x >> log; cat in', 'cache: {sources: in}'),
    step('pwd', 'cache: true, parse: text'),
  ];
  await first.output(copy);
  await first.output(where);
  first.worker.kill('SIGTERM');
  await first.worker.finished;

  const second = await project(files, { taskQueue: first.taskQueue });
  expect((await second.run(copy)).data).toMatchObject({ output: 'text', cached: 1 });
  expect(await second.output(where)).toBe(second.root);
  second.write({ 'qanat.yaml': 'storage: {folder: inside}' });
  await second.output(copy);
  expect([second.lines('log'), entries(second).length, second.has('inside')]).toEqual([['x'], 1, false]);
});

test.concurrent('an MCP tool is cached for the script that its server was started with', async () => {
  const script = (answer: string) => `
    import { McpServer } from '${REPO}node_modules/@modelcontextprotocol/sdk/dist/esm/server/mcp.js';
    import { StdioServerTransport } from '${REPO}node_modules/@modelcontextprotocol/sdk/dist/esm/server/stdio.js';
    import { appendFileSync } from 'node:fs';
    const server = new McpServer({ name: 'own', version: '1' });
    server.registerTool('ask', {}, () => (appendFileSync(process.argv[2], 'x\\n'), { content: [{ type: 'text', text: '${answer}' }] }));
    await server.connect(new StdioServerTransport());`;
  const settings = 'mcp_servers: {own: {command: node, args: [server.mjs, log]}}';
  const p = await project({ 'qanat.yaml': settings, 'server.mjs': script('old') });
  const ask = async () => (await p.run(pipeline('  - tool: {name: own__ask, cache: true}'))).data;
  await ask();
  expect([await ask(), p.lines('log')]).toMatchObject([{ output: 'old', cached: 1 }, ['x']]);
  p.write({ 'server.mjs': script('new') });
  expect(await ask()).toMatchObject({ output: 'old', not_cached: { reason: expect.stringContaining('server.mjs') } });
});

test.concurrent('variables and secrets are in the key, and the size limit and `qanat clean` remove what was used longest ago', async () => {
  const p = await project({ 'qanat.yaml': 'shell: {env: [REGION]}\ncache: {max_size_mb: 0.1}' });
  const both = step('echo $REGION; echo $T | cksum', 'env: {T: !secret TOKEN}, cache: true');
  const hits = [];
  for (const [region, token] of ['aa', 'aa', 'ba', 'ab']) {
    p.write({ '.env': `REGION=${region}\nTOKEN=secret-${token}\n` });
    hits.push((await p.run(both)).data.cached);
  }
  expect(hits).toEqual([undefined, 1, undefined, undefined]);

  rmSync(p.path('.qanat/step-cache'), { recursive: true });
  const large = (name: string) => p.run(step(`printf %20000s ${name}`));
  for (const name of 'abcda') await large(name);
  await large('e');
  await until(() => entries(p).length === 4);
  expect([(await large('a')).data.cached, (await large('b')).data.cached]).toEqual([1, undefined]);
  expect((await p.run(step('yes | head -c 100000'))).data.not_cached.reason).toContain('cache.max_size_mb');

  const clean = async (age: string) => (await p.cli(['clean', '--older-than', age])).stdout;
  const [old] = entries(p);
  utimesSync(p.path(`.qanat/step-cache/${old}`), 1000, 1000);
  expect(await clean('30d')).toContain('Removed 1 file from the cache.');
  expect([entries(p).length, entries(p).includes(old!)]).toEqual([3, false]);
});
