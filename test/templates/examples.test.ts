/** The files in examples/, run with real commands and with the settings that their opening comments give. */
import { createHmac } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { httpServer } from '../support/http-server.ts';
import { project, REPO, until } from '../support/project.ts';
import { HOSTILE, modelAt, type Repository, repository } from './github.ts';

const FILES = readdirSync(`${REPO}/examples`).filter((name) => name.endsWith('.yaml'));
const textOf = (file: string) => readFileSync(`${REPO}/examples/${file}`, 'utf8');
const settingsOf = (file: string) => /^# {3}\w+:\n(# {5}.*\n)+/m.exec(textOf(file))![0].replace(/^# {3}/gm, '');

let model: FakeModel;
let p: Repository;
const configure = (more = '') => p.write({ 'qanat.yaml': modelAt(model.url) + more });
beforeAll(async () => {
  model = await startFakeModel();
  p = await repository(Object.fromEntries(FILES.map((file) => [`pipelines/${file}`, textOf(file)])));
});
beforeEach(() => {
  configure();
  model.respond(() => undefined);
});
afterAll(() => model.close());

test('they are valid without a warning', async () => {
  configure(settingsOf('nightly-backup.yaml'));
  expect(await p.cli(['validate'])).toMatchObject({ code: 0, stderr: '' });
});

test('repo_report names the file that changes most', async () => {
  for (const text of ['one\n', 'one\ntwo\n']) {
    p.write({ 'my notes.txt': text });
    p.git('add', 'my notes.txt');
    p.git('commit', '--quiet', '--message=Note');
  }
  expect(await p.output({ pipeline: 'repo_report' }, { top: 1 })).toBe(
    '3 commits. The files that change most often:\n  my notes.txt  (commits: 2, authors: 1, lines: 2)',
  );
});

test('review_and_report prints the verdict with the notes as text', async () => {
  model.script({ json: { passed: false, notes: HOSTILE } });
  expect(await p.output({ pipeline: 'review_and_report' }, { doc: 'A draft' })).toBe(`NEEDS WORK: ${HOSTILE}`);
});

test('reviewers passes a document only if every reviewer does', async () => {
  model.respond(({ prompt }) => ({ json: { passed: !prompt.includes('security'), notes: '' } }));
  const { passed, reviews } = await p.output({ pipeline: 'reviewers' }, { doc: 'A draft' });
  expect([passed, reviews.map((review: any) => review.passed)]).toEqual([false, [true, false, true]]);
});

test('pull_request_review reviews each file on its own and posts once', async () => {
  p.github({ 'pr diff': 'diff --git a/a b/a\n+diff --git inside\ndiff --git a/b b/b\n+bug' });
  model.respond(({ prompt }) => ({ json: { problems: prompt.includes('+bug') ? [HOSTILE] : [] } }));
  expect(await p.output({ pipeline: 'pull_request_review' }, { pr: 7 })).toEqual([HOSTILE]);
  expect(model.requests).toHaveLength(2);
  expect(p.calls('pr comment')).toMatchObject([{ target: '7', body: `- ${HOSTILE}` }]);
});

test('classify_tickets needs its own caps, outlasts a bad ticket, and stops at its budget', async () => {
  const tickets = Array.from({ length: 110 }, (_, id) => ({ id, text: `Ticket ${id}.` }));
  const classify = () => p.run({ pipeline: 'classify_tickets' }, { tickets });
  expect((await classify()).data.error.kind).toBe('limit');

  configure(settingsOf('classify-tickets.yaml'));
  model.respond(({ prompt }) => (prompt.endsWith('Ticket 9.') ? { status: 400, text: 'refused' } : undefined));
  expect((await classify()).data.output).toEqual({ classified: 109, failed: [9] });
  expect(JSON.parse(p.read('classified.json'))[9]).toEqual({ id: 10, team: 'billing', urgent: true });

  configure(settingsOf('classify-tickets.yaml').replace('max_cost_usd: 40', 'max_cost_usd: 0.004'));
  model.respond(() => ({ usage: { input: 200, output: 100 } }));
  const { error, usage } = (await classify()).data;
  expect(error.kind).toBe('limit');
  expect(usage.cost_usd).toBeLessThanOrEqual(0.004);
});

test('test_and_fix stops as soon as the tests pass, and gives up after three rounds', async () => {
  const fix = (word: string) => {
    model.respond(({ turn, prompt }) => {
      const args = { path: 'code.txt', content: /round \d/.exec(prompt)![0] };
      return turn === 1 ? { calls: [{ name: 'file__write', args }] } : 'Done.';
    });
    return p.run({ pipeline: 'test_and_fix' }, { command: `grep '${word}' code.txt` });
  };
  expect([(await fix('round 2')).data.output, model.requests.length]).toEqual(['The tests pass.', 4]);
  expect([(await fix('round 2')).data.output, model.requests.length]).toEqual(['The tests pass.', 0]);
  expect([(await fix('round 4')).data.error.kind, model.requests.length]).toEqual(['rejected', 6]);
});

test('nightly_backup deletes old archives only after a good one, and leaves no part of a bad one', async () => {
  const old = ['backup-2001.tar.gz', 'backup-2002.tar.gz', 'other.txt'];
  p.write({ 'data/a': 'a', ...Object.fromEntries(old.map((name) => [`backups/${name}`, ''])) });
  expect((await p.run({ pipeline: 'nightly_backup' }, { folder: 'missing', keep: 1 })).data.error.kind).toBe('shell');
  expect(readdirSync(p.path('backups'))).toEqual(old);

  const { archive, deleted } = await p.output({ pipeline: 'nightly_backup' }, { folder: 'data', keep: 2 });
  expect(deleted).toEqual(['backups/backup-2001.tar.gz']);
  expect(readdirSync(p.path('backups'))).toEqual([old[1], archive.replace('backups/', ''), old[2]]);
});

test('ship_order takes a signed delivery to the API with the token, and tries again after a 503', async () => {
  const api = await httpServer((_, response) =>
    response.writeHead(api.requests.length > 1 ? 201 : 503, { 'content-type': 'application/json' }).end('{"id": 5}'),
  );
  const free = await httpServer(() => {});
  await free.close();
  const triggers = settingsOf('webhook-to-api.yaml').replace('https://shipping.example.com', api.url);
  const shop = await project({
    'pipelines/ship.yaml': textOf('webhook-to-api.yaml'),
    'qanat.yaml': `${triggers}webhooks: {listen: "${free.host}"}\nweb: {allow_private: ["${api.host}"]}`,
    '.env': 'SHIPPING_TOKEN=shipping-token\nSHOP_SECRET=shop-secret',
  });
  try {
    const body = JSON.stringify({ id: 42, status: 'paid', address: '1 Canal Street' });
    const signature = `sha256=${createHmac('sha256', 'shop-secret').update(body).digest('hex')}`;
    const headers = { 'content-type': 'application/json', 'x-hub-signature-256': signature };
    const reply = await until(() =>
      fetch(`${free.url}/webhooks/orders`, { method: 'POST', headers, body }).catch(() => {}),
    );
    const { run_id } = (await reply.json()) as any;
    expect((await (await shop.qanat.handle(run_id)).result()).data.output).toEqual({ order: 42, shipment: { id: 5 } });
    const [, second] = api.requests;
    expect(second.headers.authorization).toBe('Bearer shipping-token');
    expect(api.requests.map(({ headers }) => headers['idempotency-key'])).toEqual(['order-42', 'order-42']);
    expect(JSON.parse(second.body)).toEqual({ reference: 42, address: '1 Canal Street' });
  } finally {
    await api.close();
  }
});
