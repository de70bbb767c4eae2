import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { messageOf, QanatError } from '../common/errors.ts';
import { isMap, type JsonMap, own } from '../common/json.ts';
import { formatBytes, LIMITS } from '../common/limits.ts';
import { parseJson } from '../common/parse-json.ts';
import { clip } from '../common/text.ts';
import { toText } from '../dsl/expression/values.ts';
import type { Settings } from '../project/settings.ts';
import { decodeText } from '../system/files.ts';
import { fire, type TriggerClient } from './fire.ts';
import { type Delivery, refusalOf, SCHEMES } from './schemes.ts';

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
    const id = c.req.header('x-github-delivery');
    const advice = id
      ? ` GitHub does not send it again by itself: redeliver ${clip(id, 60)} in the webhook's settings.`
      : '';
    warn(`A delivery to ${c.req.path} was not accepted: ${messageOf(error.cause ?? error)}${advice}`);
    c.header('Retry-After', '5');
    return refuse(c, 503, 'The delivery could not be stored in Temporal. Send it again, with the same delivery id.');
  });

  return app.post('/webhooks/:name', async (c) => {
    const { config, env } = await settings();
    const named = config.triggers.filter(({ enabled, webhook }) => enabled && webhook === c.req.param('name'));
    if (named.length === 0) return c.notFound();
    const body = await bodyOf(c.env.incoming);
    if (!body) return refuse(c, 413, `The body is over the limit of ${formatBytes(LIMITS.webhookBytes)}.`);
    const delivery = { body, header: (name: string) => c.req.header(name) ?? '' };
    const scheme = named[0]?.scheme ?? 'github';
    const refusals = named.map(({ secret_env = '' }) => refusalOf(scheme, delivery, own(env, secret_env)));
    const triggers = named.filter((_, index) => refusals[index] === undefined);
    if (triggers.length === 0) return refuse(c, 401, [...new Set(refusals)].join(' '));
    if (delivery.header('x-github-event') === 'ping') return c.json({ run_id: null, run_ids: [], duplicate: false });

    const form = formOf(delivery);
    const payload = scheme === 'slack' ? slackPayloadOf(body, form) : payloadOf(body, form);
    if (scheme === 'slack' && (payload.type === 'url_verification' || payload.ssl_check))
      return c.json({ challenge: payload.challenge ?? null });
    const [id, event] = [SCHEMES[scheme].id(delivery, payload), SCHEMES[scheme].event(delivery, payload)];
    const occurrence = {
      id: id ? toText(id) : randomUUID(),
      at: Date.now(),
      facts: { event: typeof event === 'string' ? event : null },
      payloadFor: () => payload,
    };
    const { failures, ...fired } = await temporal.client.withDeadline(Date.now() + START_TIMEOUT_MS, () =>
      fire(temporal, triggers, occurrence),
    );
    const error = failures.map((failure) => failure.error.message).join('\n') || undefined;
    if (error) warn(error);
    const [run_id = null] = fired.run_ids;
    // Slack shows its user any other reply to a command or a button, or takes it for an error.
    if (scheme === 'slack' && form && !error) return c.body(null, 200);
    return c.json({ run_id, ...fired, error }, run_id || fired.event_ids ? 202 : error ? 400 : 200);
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

function formOf({ body, header }: Delivery): URLSearchParams | undefined {
  if (!/^application\/x-www-form-urlencoded/i.test(header('content-type'))) return undefined;
  const text = decodeText(body, 'the body');
  // curl calls any body a form unless it is told otherwise.
  return /^\s*\{/.test(text) ? undefined : new URLSearchParams(text);
}

/** A slash command is a plain form. `token` is the app's old shared secret, which must not enter a history. */
function slackPayloadOf(body: Buffer, form: URLSearchParams | undefined): JsonMap {
  const { token: _, ...payload } = form && !form.has('payload') ? Object.fromEntries(form) : payloadOf(body, form);
  return payload;
}

function payloadOf(body: Buffer, form: URLSearchParams | undefined): JsonMap {
  const text = form ? (form.get('payload') ?? '') : decodeText(body, 'the body');
  let payload: unknown;
  try {
    payload = parseJson(text);
  } catch (error) {
    const what = form ? "The form's field 'payload'" : 'The body';
    throw new QanatError('invalid', `${what} is not valid JSON: ${clip(messageOf(error), 200)}`);
  }
  if (isMap(payload)) return payload;
  throw new QanatError('invalid', 'The body must be a JSON object.');
}
