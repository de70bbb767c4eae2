import { z } from 'zod';
import { defineTool } from '../define.ts';
import { encodingArgument } from '../files/content.ts';
import { fetchPatiently } from '../web/fetch.ts';

const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'] as const;
const reads = (method: string) => method === 'GET' || method === 'HEAD';
const headerValue = z.string().regex(/^[\t\x20-\x7e\x80-\xff]*$/, 'a header holds one line of Latin-1 text');
const parameter = z.union([z.string(), z.number(), z.boolean(), z.null()]);

const input = z
  .strictObject({
    url: z.string().min(1),
    query: z
      .record(z.string(), parameter.or(z.array(parameter)))
      .optional()
      .describe('Parameters for the URL, not yet encoded. A list repeats its name'),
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
  returnsJson: true,
  async run({ url, query, method, headers, bearer, body, json, ok_status, encoding }, call) {
    const all = {
      ...(json === undefined ? {} : { 'content-type': 'application/json' }),
      ...(reads(method) ? {} : { 'idempotency-key': call.idempotencyKey }),
      ...headers,
      ...(bearer ? { authorization: `Bearer ${bearer}` } : {}),
    };
    const allowed = call.settings.config.web.allow_private;
    const response = await fetchPatiently(
      { url, query, method, headers: all, body, encoding, allowed },
      call,
      ok_status,
    );
    if (!call.byModel) return (await import('../web/result.ts')).stepResult(response, call.maxBytes);
    // A model would pay for the body twice, and for headers that make each of its requests a new one.
    const { headers: _, ...text } = response;
    return text;
  },
});
