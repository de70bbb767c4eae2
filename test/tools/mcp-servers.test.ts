import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { bench, fault, removeBenches } from '../support/effects.ts';

afterEach(removeBenches);

const node = (script: string, ...args: string[]) => ({ command: process.execPath, args: [resolve(script), ...args] });
const reference = (name: string, ...args: string[]) =>
  node(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, ...args);
const unsteady = node('test/tools/unsteady-server.mjs');

test('the tools of server-everything give text, structured content and other blocks', async () => {
  const p = await bench({
    config: { mcp_servers: { all: { ...reference('everything'), env: ['GIVEN'] } } },
    env: { GIVEN: 'yes', KEPT_BACK: 'no' },
  });
  expect(await p.tool('all__echo', { message: 'hi' })).toBe('Echo: hi');
  expect(await p.tool('all__get-structured-content', { location: 'Chicago' })).toHaveProperty('temperature');
  expect((await p.tool('all__get-tiny-image')).content).toContainEqual(expect.objectContaining({ type: 'image' }));
  await expect(p.tool('all__echo', { message: 1 })).rejects.toMatchObject(fault('tool', /Wrong arguments.*message/));
  const env = await p.tool('all__get-env');
  expect([env.GIVEN, env.KEPT_BACK]).toEqual(['yes', undefined]);
});

test("server-filesystem's errors fail the step, and its hints decide what may run again", async () => {
  const p = await bench({ files: { 'a.txt': 'text' }, config: { mcp_servers: { fs: reference('filesystem', '.') } } });
  expect(await p.tool('fs__read_text_file', { path: `${p.root}/a.txt` })).toEqual({ content: 'text' });
  await expect(p.tool('fs__read_text_file', { path: `${p.root}/b.txt` })).rejects.toMatchObject(
    fault('tool', 'ENOENT'),
  );
  expect(await p.repeatOf('fs__read_text_file', { path: 'a' })).toBe('safe');
  expect(await p.repeatOf('fs__write_file', { path: 'a', content: '' })).toBe('safe');
  expect(await p.repeatOf('fs__edit_file', { path: 'a', edits: [] })).toBe('never');
});

test('every page of tools is listed, and only the servers that are needed start', async () => {
  const p = await bench({ config: { mcp_servers: { s: unsteady, file: { command: 'no-such-server' } } } });
  const listed = await p.context.tools.list(p.context.settings, ['s__*', 'file__read']);
  expect(listed.map(({ name }) => name)).toEqual(['file__read', 's__die', 's__die_once', 's__who_am_i', 's__fail']);
  await expect(p.tool('s__fail')).rejects.toMatchObject(fault('tool', 's__fail failed'));
  await expect(p.tool('file__x')).rejects.toMatchObject(fault('setup', 'mcp_servers.file'));
});

const long = { json: '{"id": 1234567890123456789, "sum": [0.1234567890123456789, 2]}' };
const exact = { id: '1234567890123456789', sum: ['0.1234567890123456789', 2] };

test('long numbers in structured content keep their digits, and still fit the output schema', async () => {
  const p = await bench({ config: { mcp_servers: { s: unsteady } } });
  expect(await p.tool('s__die', long)).toEqual(exact);
});

test('a server that exits at once is a set-up fault that quotes it', async () => {
  const p = await bench({
    config: { mcp_servers: { s: { command: 'sh', args: ['-c', 'echo no token >&2; exit 1'] } } },
  });
  await expect(p.tool('s__x')).rejects.toMatchObject(fault('setup', 'no token'));
});

test('a call cut off by death is in doubt unless it is idempotent, and the server is started again', async () => {
  const p = await bench({ config: { mcp_servers: { s: unsteady } } });
  await expect(p.tool('s__die')).rejects.toMatchObject(fault('in_doubt'));
  expect(await p.tool('s__die_once')).toHaveProperty('pid');
  expect(p.read('calls')).toBe('die\ndie_once\ndie_once\n');
  await expect(p.tool('s__die', {}, { idempotent: true })).rejects.toMatchObject(fault('tool', 'was lost'));
});

test('a server is kept between calls, and replaced when its settings change', async () => {
  const config = { mcp_servers: { s: { ...unsteady, env: ['WORD'] } }, tool_aliases: { who: 's__who_am_i' } };
  const p = await bench({ config, env: { WORD: 'old' } });
  const first = await p.tool('who');
  expect(await p.tool('who')).toEqual(first);
  p.configure(config, { WORD: 'new' });
  expect(await p.tool('who')).toMatchObject({ word: 'new' });
  // A run that has the old value keeps its process, and whatever that process remembers.
  p.configure(config, { WORD: 'old' });
  expect(await p.tool('who')).toEqual(first);
});

test('over HTTP, a restarted server is reached again and a cut stream is in doubt', async () => {
  const p = await bench({ env: { TOKEN: 'open-sesame' } });
  const serve = (port: string) => spawn(unsteady.command, [...unsteady.args, port], { cwd: p.root });
  let server = serve('0');
  try {
    const port = String(await once(server.stdout, 'data')).trim();
    const url = `http://127.0.0.1:${port}/mcp`;
    p.configure({ mcp_servers: { s: { url } } });
    await expect(p.tool('s__who_am_i')).rejects.toMatchObject(fault('setup'));
    p.configure({ mcp_servers: { s: { url, bearer_env: 'TOKEN' } } });
    expect(await p.tool('s__who_am_i')).toEqual({ pid: server.pid });
    expect(await p.tool('s__die', long)).toEqual(exact);

    server.kill();
    await once(server, 'exit');
    server = serve(port);
    await once(server.stdout, 'data');
    expect(await p.tool('s__who_am_i')).toEqual({ pid: server.pid });
    await expect(p.tool('s__die')).rejects.toMatchObject(fault('in_doubt'));
  } finally {
    server.kill();
  }
});
