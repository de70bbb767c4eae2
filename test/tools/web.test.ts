import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { isPublic, mayConnect } from '../../src/activities/tools/web/address.ts';
import { evaluate } from '../../src/dsl/expression/compile.ts';
import { bench, fault, removeBenches } from '../support/effects.ts';
import { httpServer } from '../support/http-server.ts';

let site: Awaited<ReturnType<typeof httpServer>>;
let other: typeof site;
const allowing = (...allow_private: string[]) => bench({ config: { web: { allow_private } } });

beforeAll(async () => {
  other = await httpServer((_request, response) => response.end('other'));
  site = await httpServer(({ url = '' }, response) => {
    const { pathname, searchParams } = new URL(url, site.url);
    const hits = [`${site.url}/page`, other.url].map((each) => ({ title: 'T', url: each, content: 'S' }));
    if (pathname === '/to') response.writeHead(302, { location: searchParams.get('url') ?? url }).end();
    else if (pathname === '/gone') response.writeHead(404).end('no such thing');
    else if (pathname === '/huge')
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('x'.repeat(5e6)));
    else if (pathname === '/latin')
      response.writeHead(200, { 'content-type': 'text/plain; charset=latin1' }).end('é', 'latin1');
    else if (pathname === '/bytes')
      response.writeHead(200, { 'content-type': searchParams.get('type')! }).end(searchParams.get('body'), 'latin1');
    else if (pathname === '/search') response.end(JSON.stringify({ results: hits }));
    else if (pathname === '/brave')
      response.end(JSON.stringify({ web: { results: [{ title: 'B', url: 'u', description: 'D' }] } }));
    else response.writeHead(200, { 'content-type': 'text/html' }).end('<script>x</script><p>a &amp; b</p>');
  });
});
afterAll(() => Promise.all([site.close(), other.close(), removeBenches()]));

test('addresses are told apart without connecting to any', () => {
  const closed = `127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.7 100.64.0.1 224.0.0.1 255.255.255.255
    :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fec0::1 ::a00:1`;
  expect(closed.split(/\s+/).filter(isPublic)).toEqual([]);
  expect(['8.8.8.8', '2606:4700::1', '64:ff9b::808:808'].every(isPublic)).toBe(true);
  const may = (entry: string) => mayConnect(new URL('https://wiki.example/'), '10.0.0.5', [entry]);
  expect(['wiki.example', 'WIKI.example:443', '10.0.0.5', '10.0.0.0/8'].filter((entry) => !may(entry))).toEqual([]);
  expect(['example', 'wiki.example:80', '10.0.0.6', '10.1.0.0/16', 'fd00::/8'].filter(may)).toEqual([]);
});

test('a private address is refused however it is written, and behind a name or a redirect', async () => {
  const before = other.requests.length;
  const p = await allowing(site.host);
  const spellings = ['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]'];
  for (const url of [...spellings.map((host) => `http://${host}:${other.port}`), `${site.url}/to?url=${other.url}`])
    await expect(p.tool('web_fetch', { url })).rejects.toMatchObject(fault('denied', 'web.allow_private'));
  await expect(p.tool('web_fetch', { url: `file://${p.root}` })).rejects.toMatchObject(fault('tool', 'not an http'));
  expect(other.requests).toHaveLength(before);
});

test('a body is decoded by its mark, its header, its own text or the step, and is never garbled', async () => {
  const p = await allowing(site.host);
  const read = async (type: string, body: string, encoding?: string) =>
    (await p.tool('web_fetch', { url: `${site.url}/bytes?${new URLSearchParams({ type, body })}`, encoding })).content;
  expect(await read('text/html', '<meta charset="windows-1252">\x80\xe9')).toMatch(/>€é$/);
  const late = `<head>${' '.repeat(2000)}<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS">`;
  expect(await read('text/html', `${late}\x90\x85`)).toMatch(/>水$/);
  expect(await read('application/xml', '<?xml version="1.0" encoding="ISO-8859-1"?>\xe9')).toMatch(/>é$/);
  expect(await read('text/html; charset=utf-8', '<meta charset="latin1">\xc3\xa9')).toMatch(/>é$/);
  expect(await read('application/json', '"<meta charset=latin1>\xc3\xa9"')).toMatch(/>é"$/);
  expect(await read('text/plain', '\xff\xfeo\0k\0')).toBe('ok');
  expect(await read('text/csv', '\xe9', 'latin1')).toBe('é');
  const pipe = await read('text/csv', '\xe9');
  expect(() => evaluate('pipe', { pipe })).toThrow('`encoding`');
});

test('a host that the operator lists is fetched', async () => {
  const p = await allowing('localhost');
  const url = `http://localhost:${site.port}/latin`;
  expect(await p.tool('web__fetch', { url })).toMatchObject({
    url,
    status_code: 200,
    content_type: 'text/plain; charset=latin1',
    content: 'é',
  });
});

test('credentials follow a redirect only within the origin', async () => {
  const p = await allowing('127.0.0.1');
  const credentials = { bearer: 'token', headers: { 'X-Api-Key': 'key' } };
  await p.tool('web_fetch', { url: `${site.url}/to?url=/page`, ...credentials });
  expect(site.requests.at(-1)?.headers).toMatchObject({ authorization: 'Bearer token', 'x-api-key': 'key' });
  await p.tool('web_fetch', { url: `${site.url}/to?url=${other.url}`, ...credentials });
  expect(JSON.stringify(other.requests.at(-1))).not.toMatch(/token|key/);
});

test('a write carries the idempotency key, and only a read may be repeated', async () => {
  const p = await allowing(site.host);
  await p.tool('web_fetch', { url: site.url, json: { a: 1 }, headers: { 'Content-Type': 'application/x+json' } });
  expect(site.requests.at(-1)).toMatchObject({
    method: 'POST',
    body: '{"a":1}',
    headers: { 'idempotency-key': 'key-1', 'content-type': 'application/x+json' },
  });
  const repeats = ['get', 'HEAD', 'POST', 'PUT'].map((method) => p.repeatOf('web_fetch', { url: site.url, method }));
  expect(await Promise.all(repeats)).toEqual(['safe', 'safe', 'never', 'never']);
});

test('a wrong status, a body over the limit and endless redirects are errors', async () => {
  const p = await allowing(site.host);
  const get = (path: string, more = {}) => p.tool('web_fetch', { url: site.url + path, ...more });
  await expect(get('/gone')).rejects.toMatchObject(fault('tool', '404: no such thing'));
  expect(await get('/gone', { ok_status: [404] })).toMatchObject({ status_code: 404 });
  await expect(get('/huge')).rejects.toMatchObject(fault('limit', '1 MiB'));
  await expect(get('/to')).rejects.toMatchObject(fault('tool', 'redirects'));
});

test('web_search asks the backend of qanat.yaml', async () => {
  const p = await bench({ env: { BRAVE_API_KEY: 'brave-key' } });
  await expect(p.tool('web_search', { query: 'q' })).rejects.toMatchObject(fault('setup', 'web.search'));
  p.configure({ web: { search: { backend: 'searxng', url: site.url } } });
  expect(await p.tool('web_search', { query: 'a&b', limit: 1 })).toEqual({
    results: [{ title: 'T', url: `${site.url}/page`, snippet: 'S' }],
  });
  expect(site.requests.at(-1)?.url).toBe('/search?q=a%26b&format=json');
  p.configure({ web: { search: { backend: 'brave', url: `${site.url}/brave` } } });
  expect((await p.tool('web__search', { query: 'q' })).results).toEqual([{ title: 'B', url: 'u', snippet: 'D' }]);
  expect(site.requests.at(-1)?.headers['x-subscription-token']).toBe('brave-key');
});

test('deep_search reads the results that web_fetch could', async () => {
  const p = await bench({
    config: { web: { allow_private: [site.host], search: { backend: 'searxng', url: site.url } } },
  });
  expect((await p.tool('deep_search', { query: 'q' })).results).toMatchObject([
    { content: 'a & b', truncated: false },
    { content: null, error: expect.stringContaining('private') },
  ]);
});
