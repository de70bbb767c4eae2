import { httpServer } from './http-server.ts';

const PAGE_SIZE = 2;
const ORDERS = [1, 2, 3, 4, 5].map((id) => ({ id }));

/**
 * The API that the docs call. `/orders` has pages by `Link` and `/events` by a cursor. The first request for each
 * customer gets a 429 or a 503, and a request that repeats one that succeeded gets a 409.
 */
export async function startFakeApi() {
  const saved = new Set<string>();
  const api = await httpServer(({ method, url = '', headers }, response, body) => {
    const { pathname, searchParams } = new URL(url, api.url);
    const send = (status: number, value: unknown, more = {}) =>
      response.writeHead(status, { 'content-type': 'application/json', ...more }).end(JSON.stringify(value));
    const start = Number(searchParams.get('cursor') ?? 0);
    const [page, next] = [
      ORDERS.slice(start, start + PAGE_SIZE),
      start + PAGE_SIZE < ORDERS.length && start + PAGE_SIZE,
    ];
    if (pathname === '/orders') return send(200, page, next ? { link: `</orders?cursor=${next}>; rel="next"` } : {});
    if (pathname === '/events') return send(200, { events: page, cursor: next || null });

    if (method !== 'PUT' || !/^\/customers\/[\w.%-]+$/.test(pathname)) return send(404, 'no such thing');
    if (!headers.authorization) return send(401, 'no token');
    if (api.requests.filter((request) => request.url === url).length === 1)
      return send(pathname.includes('%2B') ? 429 : 503, 'try again', { 'retry-after': '1' });
    return send(saved.size < saved.add(url + body).size ? 200 : 409, {});
  });
  return api;
}
