import { createHmac } from 'node:crypto';
import { beforeAll, expect, test } from '@jest/globals';
import { freePort, startServer } from '../../src/embedded/server.ts';
import { endProcess } from '../../src/system/processes.ts';
import { findTemporal } from '../../src/system/programs/find.ts';
import { project, type TestProject, until } from '../support/project.ts';
import { config, isListening, notes, PIPELINES, post, registered, resultOf, SECRET, sign } from './support.ts';

const WHSEC = 'whsec_c2VjcmV0IG9mIHRoZSB0ZXN0';

const TRIGGERS = [
  '{pipeline: show, webhook: show, secret_env: HOOK}',
  '{pipeline: note, webhook: note, secret_env: HOOK}',
  '{pipeline: broken, webhook: broken, secret_env: HOOK}',
  '{pipeline: size, webhook: size, secret_env: HOOK}',
  '{pipeline: show, webhook: off, secret_env: UNSET, enabled: false}',
  `{pipeline: show, webhook: pr, name: opened, secret_env: HOOK, if: "ctx.action == 'opened'", input: {n: !expr ctx.pr.number, fixed: [1]}}`,
  `{pipeline: show, webhook: pr, name: pushed, secret_env: HOOK, if: "run.trigger.event == 'push'"}`,
  '{pipeline: show, webhook: pr, name: other, secret_env: OTHER}',
  '{emit: Purged, key: !expr ctx.id, webhook: cdn, secret_env: HOOK, input: {zone: !expr ctx.zone}}',
  ...['gitlab', 'slack', 'stripe', 'standard', 'bearer'].map(
    (scheme) => `{pipeline: show, webhook: ${scheme}, scheme: ${scheme}, secret_env: WHSEC}`,
  ),
];

let p: TestProject;
let port: number;
const settings = (triggers: string[]) => ({
  'qanat.yaml': config(triggers, `webhooks: {listen: "127.0.0.1:${port}"}`),
});
const outputOf = async ({ run_id }: any) => (await resultOf(p, run_id)).data.output;

beforeAll(async () => {
  port = await freePort();
  const size = registered('size', '[{transform: {value: count(ctx.lines)}}]');
  p = await project({
    ...PIPELINES,
    ...size,
    ...settings(TRIGGERS),
    '.env': `HOOK="${SECRET}"\nOTHER=another\nWHSEC=${WHSEC}`,
  });
  await until(() => isListening(port));
});

test('the body is the input, with long integers kept, and the run sees its trigger', async () => {
  const reply = await post(port, 'show', '{"id": 12345678901234567890, "name": "قنات"}', {
    'x-github-event': 'issues',
  });
  expect(reply).toMatchObject({ status: 202, run_ids: [reply.run_id], duplicate: false });
  expect(await outputOf(reply)).toEqual({
    input: { id: '12345678901234567890', name: 'قنات' },
    trigger: { kind: 'webhook', name: 'show', event: 'issues' },
  });
});

test('a webhook with emit wakes a wait, and a delivery that is sent again wakes no second one', async () => {
  const wait = (output: string) => `{wait: {event: Purged, key: 7, output: ${output}}}`;
  const run = await p.start(`pipeline: main\nsteps: [${wait('a')}, ${wait('b')}, {transform: {value: "[a, b]"}}]`);
  const send = (id: string, body: object) => post(port, 'cdn', JSON.stringify(body), { 'x-github-delivery': id });
  const first = await send('first', { id: 7, zone: 'eu' });
  expect(first).toMatchObject({ status: 202, run_ids: [], event_ids: [expect.stringMatching(/^event/)] });
  await send('first', { id: 7, zone: 'eu' });
  expect(await send('bad', { id: null, zone: 'eu' })).toMatchObject({
    status: 400,
    error: expect.stringContaining('`key` must be'),
  });
  await send('second', { id: 7, zone: 'us' });
  expect((await run.result()).data.output).toEqual([{ zone: 'eu' }, { zone: 'us' }]);
});

test('a request that is unsigned, unknown or malformed starts nothing', async () => {
  const before = (await p.qanat.runs({ limit: 100 })).length;
  const signed = (signature: string) => ({ 'x-hub-signature-256': signature });
  const replies = await Promise.all([
    post(port, 'show', '{}', signed('')),
    post(port, 'show', '{}', signed('sha256=abc')),
    post(port, 'show', '{} ', signed(sign('{}'))),
    post(port, 'show', 'not json', signed(sign('not json', 'wrong'))),
    post(port, 'unknown', '{}'),
    post(port, 'off', '{}'),
    post(port, 'show', 'not json'),
    post(port, 'show', '[1]'),
    post(port, 'show', '{}', { 'x-github-event': 'ping' }),
  ]);
  expect(replies.map(({ status }) => status)).toEqual([401, 401, 401, 401, 404, 404, 400, 400, 200]);
  expect(await p.qanat.runs({ limit: 100 })).toHaveLength(before);
});

test("GitHub's form encoding gives the same input", async () => {
  const body = new URLSearchParams({ payload: '{"a": "x + y & z"}' }).toString();
  const reply = await post(port, 'show', body, { 'content-type': 'application/x-www-form-urlencoded' });
  expect((await outputOf(reply)).input).toEqual({ a: 'x + y & z' });
});

test('a repeated delivery, at the same moment or after the run has ended, is the first run', async () => {
  const send = () => post(port, 'note', '{}', { 'x-github-delivery': 'one' });
  const replies = await Promise.all(Array.from({ length: 8 }, send));
  await resultOf(p, replies[0].run_id);
  replies.push(await send());
  expect(new Set(replies.map(({ status, run_id }) => `${status} ${run_id}`))).toEqual(
    new Set([`202 ${replies[0].run_id}`]),
  );
  expect(replies.filter(({ duplicate }) => !duplicate)).toHaveLength(1);
  expect(notes(p)).toHaveLength(1);
  expect((await post(port, 'show', '{}')).run_id).not.toBe((await post(port, 'show', '{}')).run_id);
});

test('triggers that share a webhook each apply their own secret, condition and mapping', async () => {
  const both = await post(port, 'pr', '{"action": "opened", "pr": {"number": 7}}', { 'x-event-type': 'push' });
  const outputs = await Promise.all(both.run_ids.map((run_id: string) => outputOf({ run_id })));
  expect(outputs.map(({ trigger }) => trigger.name)).toEqual(['opened', 'pushed']);
  expect(outputs[0].input).toEqual({ n: 7, fixed: [1] });
  expect(await post(port, 'pr', '{"action": "closed"}')).toMatchObject({ status: 200, run_ids: [] });
  expect(await post(port, 'pr', '{}')).toMatchObject({ status: 400, error: expect.stringMatching(/'opened'.*action/) });
});

const hmac = (key: string | Buffer, text: string) => createHmac('sha256', key).update(text);
const slackHeaders = (body: string, at: number, secret = WHSEC) => ({
  'x-slack-request-timestamp': `${at}`,
  'x-slack-signature': `v0=${hmac(secret, `v0:${at}:${body}`).digest('hex')}`,
});
const seconds = () => Math.floor(Date.now() / 1000);

type Sender = (body: string, at: number, secret: string) => Record<string, string>;
test.each<[string, string, boolean, Sender]>([
  [
    'gitlab',
    'Push Hook',
    false,
    (_, __, secret) => ({ 'x-gitlab-token': secret, 'x-gitlab-event': 'Push Hook', 'idempotency-key': 'a' }),
  ],
  [
    'bearer',
    'built',
    false,
    (_, __, secret) => ({ authorization: `Bearer ${secret}`, 'x-event-type': 'built', 'idempotency-key': 'a' }),
  ],
  ['slack', 'app_mention', true, slackHeaders],
  [
    'stripe',
    'invoice.paid',
    true,
    (body, at, secret) => ({
      'stripe-signature': `t=${at},v1=00,v1=${hmac(secret, `${at}.${body}`).digest('hex')},v0=00`,
    }),
  ],
  [
    'standard',
    'invoice.paid',
    true,
    (body, at, secret) => ({
      'webhook-id': 'msg_1',
      'webhook-timestamp': `${at}`,
      'webhook-signature': `v1,AA== v1,${hmac(Buffer.from(secret.slice(6), 'base64'), `msg_1.${at}.${body}`).digest('base64')}`,
    }),
  ],
])('the scheme %s takes its sender once, and nobody else', async (scheme, event, hasWindow, headers) => {
  const body = '{"id": "evt_1", "event_id": "Ev1", "type": "invoice.paid", "event": {"type": "app_mention"}}';
  const send = (ago: number, secret = WHSEC) => post(port, scheme, body, headers(body, seconds() - ago, secret));
  const first = await send(10);
  expect((await outputOf(first)).trigger.event).toBe(event);
  expect(await send(0)).toMatchObject({ status: 202, run_id: first.run_id, duplicate: true });
  const others = await Promise.all([send(0, 'whsec_b3RoZXI='), post(port, scheme, body), send(310), send(-310)]);
  expect(others.map(({ status }) => status)).toEqual([401, 401, ...(hasWindow ? [401, 401] : [202, 202])]);
});

test("Slack's URL verification starts no run, and a slash command gets an empty reply and keeps no token", async () => {
  const verification = '{"type": "url_verification", "challenge": "abc", "token": "old"}';
  expect(await post(port, 'slack', verification, slackHeaders(verification, seconds()))).toEqual({
    status: 200,
    challenge: 'abc',
  });
  expect((await post(port, 'slack', verification)).status).toBe(401);

  const body = 'token=old&command=%2Fdeploy&text=to+prod';
  const headers = { ...slackHeaders(body, seconds()), 'content-type': 'application/x-www-form-urlencoded' };
  const known = new Set((await p.qanat.runs({ limit: 100 })).map(({ run_id }) => run_id));
  const reply = await fetch(`http://127.0.0.1:${port}/webhooks/slack`, { method: 'POST', body, headers });
  expect([reply.status, await reply.text()]).toEqual([200, '']);
  const commands = async () => {
    const added = (await p.qanat.runs({ limit: 100 })).filter(({ run_id }) => !known.has(run_id));
    return (await Promise.all(added.map(outputOf))).find(({ trigger }) => trigger.event === '/deploy');
  };
  expect((await until(commands)).input).toEqual({ command: '/deploy', text: 'to prod' });
});

test('a body larger than a Temporal payload runs, and one over the limit is refused while it streams', async () => {
  expect(await outputOf(await post(port, 'size', JSON.stringify({ lines: Array(5000).fill('x'.repeat(1000)) })))).toBe(
    5000,
  );
  const url = `http://127.0.0.1:${port}/webhooks/size`;
  const body = new Blob([new Uint8Array(26 * 2 ** 20)]);
  expect((await fetch(url, { method: 'POST', body: body.stream(), duplex: 'half' })).status).toBe(413);
  expect((await fetch(url, { method: 'POST', body })).status).toBe(413);
});

test('only the failures of triggered runs reach the inbox', async () => {
  const { run_id } = await post(port, 'broken', '{}');
  await until(async () => (await p.qanat.inbox()).length);
  expect(await p.qanat.inbox()).toMatchObject([{ status: 'error', data: { run_id } }]);
});

test('a changed qanat.yaml takes effect at once, and a broken one leaves the last good one in force', async () => {
  p.write(settings([...TRIGGERS, '{pipeline: show, webhook: added, secret_env: HOOK}']));
  expect((await post(port, 'added', '{}')).status).toBe(202);
  p.write({ 'qanat.yaml': 'triggers: [' });
  await until(() => p.worker.output.stderr.includes('has a mistake'));
  expect((await post(port, 'added', '{}')).status).toBe(202);
  p.write(settings(TRIGGERS));
  expect((await post(port, 'added', '{}')).status).toBe(404);
});

test('a second worker says that the port is held, and takes it over when the first dies', async () => {
  const first = p.worker;
  const second = p.startWorker();
  await until(() => second.output.stderr.includes('Another process holds'));
  await p.killWorker(first);
  await until(() => isListening(port));
  expect((await outputOf(await post(port, 'show', '{"a": 1}'))).input).toEqual({ a: 1 });
  second.kill('SIGTERM');
  expect((await second.finished).code).toBe(0);
});

test('while Temporal is away the reply is 503', async () => {
  const [temporalPort, own] = [await freePort(), await freePort()];
  const folder = p.path('server');
  p.write({ 'server/log': '' });
  const server = await startServer({
    binary: await findTemporal(process.env),
    folder,
    log: `${folder}/log`,
    port: temporalPort,
  });
  try {
    const files = {
      ...PIPELINES,
      'qanat.yaml': config(TRIGGERS.slice(0, 1), `webhooks: {listen: "127.0.0.1:${own}"}`),
    };
    await project(files, { env: { TEMPORAL_ADDRESS: `127.0.0.1:${temporalPort}`, HOOK: SECRET } });
    await until(() => isListening(own));
    expect((await post(own, 'show', '{}')).status).toBe(202);
  } finally {
    await endProcess(server, 0);
  }
  expect((await post(own, 'show', '{}')).status).toBe(503);
});
