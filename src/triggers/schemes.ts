/** How each sender of webhooks proves who it is, and where it puts the id and the type of a delivery. */
import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import { isMap, type Json, type JsonMap } from '../common/json.ts';
import type { SchemeName } from '../project/config/triggers.ts';

/** The libraries of Slack, Stripe and Standard Webhooks all allow this much. */
const REPLAY_WINDOW_S = 300;

export interface Delivery {
  /** Empty if the header is missing. */
  header(name: string): string;
  body: Buffer;
}

interface Scheme {
  /** What a sender has to do, for the reply that refuses it. */
  expects: string;
  /** What the delivery offers as proof. One match is enough: a sender that changes its secret signs with both. */
  given(delivery: Delivery): string[];
  expected(delivery: Delivery, secret: string): string;
  /** When it was signed, in Unix seconds. */
  timestamp?(delivery: Delivery): string;
  /** The same when it is sent again. With a timestamp it is signed too, so a replay within the window is a repeat. */
  id(delivery: Delivery, payload: JsonMap): Json | undefined;
  event(delivery: Delivery, payload: JsonMap): Json | undefined;
}

const hmac = (key: string | Buffer, prefix: string, body: Buffer, encoding: 'hex' | 'base64' = 'hex') =>
  createHmac('sha256', key).update(prefix).update(body).digest(encoding);

const firstOf =
  (...names: string[]) =>
  ({ header }: Delivery) =>
    names.map(header).find(Boolean);

const stripeValues = ({ header }: Delivery, key: string) =>
  header('stripe-signature')
    .split(/, */)
    .flatMap((item) => (item.startsWith(`${key}=`) ? item.slice(key.length + 1) : []));

export const SCHEMES: Record<SchemeName, Scheme> = {
  github: {
    expects: 'X-Hub-Signature-256 must be sha256= and the HMAC-SHA256 of the body, in hex.',
    given: ({ header }) => [header('x-hub-signature-256').toLowerCase()],
    expected: ({ body }, secret) => `sha256=${hmac(secret, '', body)}`,
    id: firstOf('x-github-delivery', 'x-idempotency-key', 'idempotency-key'),
    event: firstOf('x-github-event', 'x-event-type'),
  },
  gitlab: {
    expects: "X-Gitlab-Token must be the webhook's secret token.",
    given: ({ header }) => [header('x-gitlab-token')],
    expected: (_, secret) => secret,
    // X-Gitlab-Event-UUID is no id: an event that a webhook has caused has the same one.
    id: firstOf('idempotency-key', 'webhook-id'),
    event: firstOf('x-gitlab-event'),
  },
  slack: {
    expects: 'X-Slack-Signature must be v0= and the HMAC-SHA256 of v0:TIMESTAMP:BODY, in hex.',
    given: ({ header }) => [header('x-slack-signature')],
    expected: ({ header, body }, secret) => `v0=${hmac(secret, `v0:${header('x-slack-request-timestamp')}:`, body)}`,
    timestamp: ({ header }) => header('x-slack-request-timestamp'),
    id: ({ header }, { event_id, trigger_id }) => event_id ?? trigger_id ?? header('x-slack-signature'),
    event: (_, { event, command, type }) => (isMap(event) ? event.type : (command ?? type)),
  },
  stripe: {
    expects: 'Stripe-Signature must have t=TIMESTAMP, and v1= with the HMAC-SHA256 of TIMESTAMP.BODY, in hex.',
    given: (delivery) => stripeValues(delivery, 'v1'),
    expected: (delivery, secret) => hmac(secret, `${stripeValues(delivery, 't')[0]}.`, delivery.body),
    timestamp: (delivery) => stripeValues(delivery, 't')[0] ?? '',
    id: ({ body }, { id }) => id ?? sha256(body).toString('hex'),
    event: (_, { type }) => type,
  },
  standard: {
    expects: 'Webhook-Signature must have v1, and the HMAC-SHA256 of ID.TIMESTAMP.BODY, in base64.',
    given: ({ header }) => (header('webhook-id') ? header('webhook-signature').split(' ') : []),
    expected: ({ header, body }, secret) =>
      `v1,${hmac(standardKey(secret), `${header('webhook-id')}.${header('webhook-timestamp')}.`, body, 'base64')}`,
    timestamp: ({ header }) => header('webhook-timestamp'),
    id: firstOf('webhook-id'),
    event: ({ header }, { type }) => header('x-gitlab-event') || type,
  },
  bearer: {
    expects: 'Authorization must be Bearer and the secret.',
    given: ({ header }) => /^bearer +(.+)$/i.exec(header('authorization'))?.slice(1) ?? [],
    expected: (_, secret) => secret,
    id: firstOf('x-idempotency-key', 'idempotency-key'),
    event: firstOf('x-event-type'),
  },
};

const standardKey = (secret: string) => Buffer.from(secret.replace(/^whsec_/, ''), 'base64');

const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest();

/** Why a delivery is not taken for the sender's. Undefined if it is. */
export function refusalOf(name: SchemeName, delivery: Delivery, secret = '', now = Date.now()): string | undefined {
  const { expects, given, expected, timestamp } = SCHEMES[name];
  // Anyone can sign with an empty key.
  if ((name === 'standard' ? standardKey(secret) : secret).length === 0) return expects;
  const wanted = sha256(expected(delivery, secret));
  if (!given(delivery).some((proof) => timingSafeEqual(sha256(proof), wanted))) return expects;
  if (!timestamp || Math.abs(now / 1000 - Number(timestamp(delivery))) <= REPLAY_WINDOW_S) return undefined;
  return `The delivery's timestamp is more than ${REPLAY_WINDOW_S / 60} minutes from this server's time.`;
}
