import { promises as dns } from 'node:dns';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { bench, fault, removeBenches } from '../support/effects.ts';
import { httpServer } from '../support/http-server.ts';

let api: Awaited<ReturnType<typeof httpServer>>;
let p: Awaited<ReturnType<typeof bench>>;
const callsOf = (path: string) => api.requests.filter(({ url }) => url?.startsWith(path));

beforeAll(async () => {
  api = await httpServer(({ url = '' }, response) => {
    const { pathname, searchParams } = new URL(url, api.url);
    const isBusy = callsOf(pathname).length <= Number(searchParams.get('busy'));
    response.writeHead(isBusy ? 429 : 200, JSON.parse(searchParams.get('headers') ?? '{}'));
    response.end(searchParams.get('body') ?? '');
  });
  p = await bench({ config: { web: { allow_private: [api.host] } } });
});
afterAll(() => Promise.all([api.close(), removeBenches()]));

const fetch = (path: string, { headers = {}, ...query }: Record<string, unknown>, args = {}, more = {}) =>
  p.tool('web_fetch', { url: api.url + path, query: { headers: JSON.stringify(headers), ...query }, ...args }, more);

test('a query is encoded, and the rest of the URL stays as it is written', async () => {
  const query = { email: 'a+b@c.d&e', page: 2, tag: ['é', 'x y'], cursor: null };
  await p.tool('web_fetch', { url: `${api.url}/query?sig=a%20b~&page=1`, query });
  expect(callsOf('/query')[0]!.url).toBe('/query?sig=a%20b~&email=a%2Bb%40c.d%26e&page=2&tag=%C3%A9&tag=x%20y');
});

test('the result has the headers but no cookie, the data of JSON, and the next page', async () => {
  const link = '<http://x/1>; rel="prev", </items?ids=1,2>; title="a, b"; rel="last next"';
  const headers = { 'Content-Type': 'application/problem+json', 'X-Total': '7', 'Set-Cookie': 'session=1', link };
  const result = await fetch('/page', { headers, body: '{"id": 12345678901234567890}' });
  expect(result).toMatchObject({ headers: { 'x-total': '7' }, data: { id: '12345678901234567890' } });
  expect(result.next).toBe(`${api.url}/items?ids=1,2`);
  expect(JSON.stringify(result.headers)).not.toContain('session');
  for (const [type, body] of [
    ['text/plain', '1'],
    ['application/json', '{'],
  ]) {
    const { data, next, content } = await fetch('/page', { headers: { 'content-type': type }, body });
    expect([data, next, content]).toEqual([undefined, null, body]);
  }
  const forModel = await fetch('/page', { headers, body: '1' }, {}, { grant: { tools: ['web_fetch'] } });
  expect(Object.keys(forModel)).toEqual(['url', 'status_code', 'content_type', 'content']);
});

test('a 429 is waited out, with the same idempotency key', async () => {
  const past = { 'retry-after': 'Mon, 01 Jan 2001 00:00:00 GMT' };
  const results = await Promise.all([
    fetch('/seconds', { busy: 1, headers: { 'retry-after': '1' } }, { json: 1 }),
    fetch('/date', { busy: 2, headers: past }),
    fetch('/silent', { busy: 1 }),
    fetch('/accepted', { busy: 1 }, { ok_status: [429] }),
  ]);
  expect(results.map(({ status_code }) => status_code)).toEqual([200, 200, 200, 429]);
  expect(callsOf('/seconds').map(({ headers }) => headers['idempotency-key'])).toEqual(['key-1', 'key-1']);
  const long = fetch('/long', { busy: 1, headers: { 'retry-after': '3600' } });
  await expect(long).rejects.toMatchObject({ ...fault('tool', 'a wait of 3600 s'), details: { status_code: 429 } });
});

test('a proxy is used, after the address of the target is checked', async () => {
  const proxy = await httpServer((_request, response) => response.end('by proxy'));
  const lookup = jest.spyOn(dns, 'lookup');
  const get = async (url: string, more = {}) => (await q.tool('web_fetch', { url }, more)).content;
  const q = await bench({ env: { HTTP_PROXY: proxy.url } });
  try {
    for (const url of [api.url, `http://localhost:${api.port}`])
      await expect(get(url)).rejects.toMatchObject(fault('denied', 'web.allow_private'));
    lookup.mockRejectedValue(new Error('ENOTFOUND'));
    await expect(get('http://wiki.internal/')).rejects.toMatchObject(fault('denied', 'cannot resolve'));
    await expect(get('http://api.test/', { untrusted: true })).rejects.toMatchObject(fault('denied', 'cannot resolve'));
    expect(proxy.requests).toEqual([]);
    expect(await get('http://api.test/a')).toBe('by proxy');
    expect(proxy.requests[0]!.url).toBe('http://api.test/a');
    lookup.mockRestore();

    q.configure({ web: { allow_private: [api.host] } });
    expect(await get(`${api.url}/?body=direct`)).toBe('by proxy');
    q.configure({ web: { allow_private: [api.host] } }, { no_proxy: 'example.test, 127.0.0.1' });
    expect(await get(`${api.url}/?body=direct`)).toBe('direct');
  } finally {
    lookup.mockRestore();
    await proxy.close();
  }
});
