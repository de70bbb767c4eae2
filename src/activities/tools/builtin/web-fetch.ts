import { z } from 'zod';
import { defineTool } from '../define.ts';
import { encodingArgument } from '../files/content.ts';
import { fetchOk } from '../web/fetch.ts';

const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'] as const;
const reads = (method: string) => method === 'GET' || method === 'HEAD';
const headerValue = z.string().regex(/^[\t\x20-\x7e\x80-\xff]*$/, 'a header holds one line of Latin-1 text');

const input = z
  .strictObject({
    url: z.string().min(1),
    method: z
      .preprocess((value) => (typeof value === 'string' ? value.toUpperCase() : value), z.enum(METHODS))
      .optional()
      .describe('GET, or POST if there is a body'),
    headers: z.record(z.string(), headerValue).optional(),
    bearer: z.string().trim().pipe(headerValue).optional().describe('A token for the Authorization header'),
    body: z.string().optional(),
    json: z.unknown().optional().describe('A body to send as JSON'),
    ok_status: z.array(z.int()).min(1).optional().describe('The statuses that are a success; 2xx if left out'),
    encoding: encodingArgument,
  })
  .refine(({ body, json }) => body === undefined || json === undefined, 'give body or json, not both')
  .transform((args) => {
    const body = args.json === undefined ? args.body : JSON.stringify(args.json);
    return { ...args, body, method: args.method ?? (body === undefined ? 'GET' : 'POST') };
  })
  .refine(({ method, body }) => body === undefined || !reads(method), 'a GET or HEAD request has no body');

export const webFetch = defineTool({
  name: 'web__fetch',
  aliases: ['web_fetch'],
  description: 'Makes an HTTP request, follows redirects, and gives the body as text. Private addresses are refused.',
  input,
  idempotent: ({ method }) => reads(method),
  access: ({ method }) => (reads(method) ? 'read' : 'request'),
  run({ url, method, headers, bearer, body, json, ok_status, encoding }, call) {
    const all = {
      ...(json === undefined ? {} : { 'content-type': 'application/json' }),
      ...(reads(method) ? {} : { 'idempotency-key': call.idempotencyKey }),
      ...headers,
      ...(bearer ? { authorization: `Bearer ${bearer}` } : {}),
    };
    return fetchOk(
      { url, method, headers: all, body, encoding, allowed: call.settings.config.web.allow_private },
      call,
      ok_status,
    );
  },
});
