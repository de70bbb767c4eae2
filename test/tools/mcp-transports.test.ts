import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { secretValues } from '../../src/activities/secrets.ts';
import { mayBeSecret } from '../../src/activities/settings/names.ts';
import { resultOf } from '../../src/activities/tools/mcp/result.ts';
import { readConfig } from '../../src/project/config/read.ts';
import { bench, fault, removeBenches } from '../support/effects.ts';
import { until } from '../support/project.ts';

afterEach(removeBenches);

const SERVER = resolve('test/tools/sdk-server.mjs');

test('a server on stdio that speaks only the newest revision is used, and its blocks of JSON are a list', async () => {
  const p = await bench({ config: { mcp_servers: { s: { command: process.execPath, args: [SERVER, 'stdio'] } } } });
  const cases: [string[], unknown][] = [
    [
      ['{"id": 1}', '{"id": 12345678901234567890}'],
      [{ id: 1 }, { id: '12345678901234567890' }],
    ],
    [
      ['1', '2', 'null', '"a"'],
      [1, 2, null, 'a'],
    ],
    [['{"id": 1}'], { id: 1 }],
    [['Found:', '{"id": 1}'], 'Found:\n{"id": 1}'],
    [['{"id":', '1}'], { id: 1 }],
    [['2.10', '2.20'], '2.10\n2.20'],
    [[], ''],
  ];
  for (const [texts, result] of cases) expect(await p.tool('s__blocks', { texts })).toEqual(result);
  await p.tool('s__add_tool');
  expect(await until(() => p.tool('s__added').catch(() => undefined), 10_000)).toBe('new');
});

test.each(['http', 'sse'])(
  'over %s, headers are sent, a wrong key stays secret, and a cut call is in doubt',
  async (mode) => {
    const server = spawn(process.execPath, [SERVER, mode]);
    try {
      const url = `http://127.0.0.1:${String(await once(server.stdout, 'data')).trim()}/mcp`;
      const config = { mcp_servers: { s: { url, headers: { 'X-Team': 'ops', 'X-Api-Key': { value_env: 'DOCS' } } } } };
      const p = await bench({ config });
      await expect(p.tool('s__headers')).rejects.toMatchObject(fault('setup', 'The secret DOCS is not set'));
      p.configure(config, { DOCS: 'wrong-password' });
      await expect(p.tool('s__headers')).rejects.toMatchObject(fault('setup', /Unknown key \*\*\*.*HTTP 401/));

      p.configure(config, { DOCS: 'open-sesame' });
      expect(await p.tool('s__headers')).toMatchObject({ 'x-team': 'ops' });
      await expect(p.tool('s__hang_up')).rejects.toMatchObject(fault('in_doubt'));
      expect(await p.tool('s__blocks', { texts: ['again'] })).toBe('again');
    } finally {
      server.kill();
    }
  },
);

test('a model gets every image as an image and no other bytes, while a step gets the result as it is', () => {
  const image = { type: 'image' as const, mimeType: 'image/png', data: 'aW1n' };
  const embedded = { type: 'resource' as const, resource: { uri: 'file:///a', mimeType: 'image/png', blob: 'aW1n' } };
  const audio = { type: 'audio' as const, mimeType: 'audio/wav', data: 'c291bmQ=' };
  const result = { content: [image, embedded, audio], structuredContent: { width: 1 } };
  expect(resultOf('t', result, true)).toEqual({
    content: [image, image, { type: 'text', text: '[5 bytes of audio/wav, not shown]' }],
    structured: { width: 1 },
  });
  expect(resultOf('t', result, false)).toEqual({ width: 1 });
  expect(resultOf('t', { content: [image], structuredContent: { png: image.data } }, true)).toEqual({
    content: [image],
  });
  expect(() => resultOf('t', { content: [image], isError: true }, true)).toThrow('3 bytes of image/png');
});

test('a server that stays silent is ended at its startup_timeout', async () => {
  const silent = { command: 'sh', args: ['-c', 'echo $$ > pid; while read x; do :; done'], startup_timeout: 0.5 };
  const p = await bench({ config: { mcp_servers: { s: silent } } });
  await expect(p.tool('s__x')).rejects.toMatchObject(fault('setup', 'startup_timeout of 0.5 s'));
  expect(() => process.kill(Number(p.read('pid')), 0)).toThrow('ESRCH');
});

test('keys in headers are secrets, whether they are written out or named', () => {
  const headers = { Authorization: 'Bearer written-out', 'X-Team': 'operations', 'X-Tenant': { value_env: 'TENANT' } };
  const config = readConfig(JSON.stringify({ mcp_servers: { s: { url: 'https://docs.example/mcp', headers } } }));
  expect(secretValues({ config, env: { TENANT: 'from-a-variable' } }, []).sort()).toEqual([
    'from-a-variable',
    'written-out',
  ]);
  expect(mayBeSecret('mcp_servers', JSON.stringify(config.mcp_servers))).toBe(true);
});

test.each([
  ['{command: x, headers: {A: b}}', /only with url/],
  ['{url: "https://a.example", bearer_env: T, headers: {Authorization: b}}', /either bearer_env or/],
  ['{url: "https://a.example", headers: {"A B": c}}', /A B|name of an HTTP header/],
  ['{url: "https://a.example", headers: {A: {env: B}}}', /value_env/],
  ['{url: "https://a.example", headers: {A: "$\u007bKEY}"}}', /does not expand/],
])('the server %s is refused', (server, message) => {
  expect(() => readConfig(`mcp_servers: {s: ${server}}`)).toThrow(message);
});
