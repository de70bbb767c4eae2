import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { messageOf, QanatError } from '../common/errors.ts';
import { isMap, type JsonMap, own } from '../common/json.ts';
import { formatBytes, LIMITS } from '../common/limits.ts';
import { parseJson } from '../common/parse-json.ts';
import { clip } from '../common/text.ts';
import type { Settings } from '../project/settings.ts';
import { decodeText } from '../system/files.ts';
import { fire, type TriggerClient } from './fire.ts';

const DELIVERY_HEADERS = ['x-github-delivery', 'x-idempotency-key', 'idempotency-key'];
const EVENT_HEADERS = ['x-github-event', 'x-event-type'];
/** GitHub waits ten seconds for a reply. */
const START_TIMEOUT_MS = 5_000;

/** `POST /webhooks/NAME`, with the settings as they are at each request. */
export function webhookApp(
  temporal: TriggerClient,
  settings: () => Promise<Settings>,
  warn: (message: string) => void,
) {
  const refuse = (c: Context, status: 400 | 401 | 404 | 413 | 503, error: string) => c.json({ error }, status);
  const app = new Hono<{ Bindings: HttpBindings }>({ strict: false });
  app.notFound((c) => refuse(c, 404, 'There is no such webhook. A delivery is a POST to /webhooks/NAME.'));
  app.onError((error, c) => {
    if (error instanceof QanatError && error.kind !== 'setup') return refuse(c, 400, error.message);
    warn(`A delivery to ${c.req.path} was not accepted: ${messageOf(error.cause ?? error)}`);
    c.header('Retry-After', '5');
    return refuse(c, 503, 'The delivery could not be stored in Temporal. Send it again, with the same delivery id.');
  });

  return app.post('/webhooks/:name', async (c) => {
    const { config, env } = await settings();
    const named = config.triggers.filter(({ enabled, webhook }) => enabled && webhook === c.req.param('name'));
    if (named.length === 0) return c.notFound();
    const body = await bodyOf(c.env.incoming);
    if (!body) return refuse(c, 413, `The body is over the limit of ${formatBytes(LIMITS.webhookBytes)}.`);
    const signature = c.req.header('x-hub-signature-256') ?? '';
    const triggers = named.filter(({ secret_env = '' }) => isSigned(body, signature, own(env, secret_env)));
    if (triggers.length === 0)
      return refuse(c, 401, 'X-Hub-Signature-256 must be sha256= and the HMAC-SHA256 of the body, in hex.');
    if (c.req.header('x-github-event') === 'ping') return c.json({ run_id: null, run_ids: [], duplicate: false });

    const header = (names: string[]) => names.map((name) => c.req.header(name)).find(Boolean);
    const payload = payloadOf(body, c.req.header('content-type'));
    const facts = { event: header(EVENT_HEADERS) ?? null };
    const occurrence = {
      id: header(DELIVERY_HEADERS) ?? randomUUID(),
      at: Date.now(),
      facts,
      payloadFor: () => payload,
    };
    const { failures, ...fired } = await temporal.client.withDeadline(Date.now() + START_TIMEOUT_MS, () =>
      fire(temporal, triggers, occurrence),
    );
    const error = failures.map((failure) => failure.error.message).join('\n') || undefined;
    if (error) warn(error);
    const [run_id = null] = fired.run_ids;
    return c.json({ run_id, ...fired, error }, run_id ? 202 : error ? 400 : 200);
  });
}

/** Undefined once it is over the limit. The rest is then read and dropped: many senders read no reply until then. */
async function bodyOf(request: IncomingMessage): Promise<Buffer | undefined> {
  if (Number(request.headers['content-length']) > LIMITS.webhookBytes) return undefined;
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    if (bytes > LIMITS.webhookBytes) break;
    chunks.push(chunk);
  }
  request.resume();
  return bytes > LIMITS.webhookBytes ? undefined : Buffer.concat(chunks);
}

function isSigned(body: Buffer, signature: string, secret: string | undefined): boolean {
  const [, hex] = /^sha256=([\da-f]{64})$/i.exec(signature) ?? [];
  if (!hex || !secret) return false;
  return timingSafeEqual(Buffer.from(hex, 'hex'), createHmac('sha256', secret).update(body).digest());
}

function payloadOf(body: Buffer, type = ''): JsonMap {
  const text = decodeText(body, 'the body');
  // curl calls any body a form unless it is told otherwise.
  const isForm = /^application\/x-www-form-urlencoded/i.test(type) && !/^\s*\{/.test(text);
  let payload: unknown;
  try {
    payload = parseJson(isForm ? (new URLSearchParams(text).get('payload') ?? '') : text);
  } catch (error) {
    const what = isForm ? "The form's field 'payload'" : 'The body';
    throw new QanatError('invalid', `${what} is not valid JSON: ${clip(messageOf(error), 200)}`);
  }
  if (isMap(payload)) return payload;
  throw new QanatError('invalid', 'The body must be a JSON object.');
}
