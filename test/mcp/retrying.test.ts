import { beforeAll, expect, test } from '@jest/globals';
import type { RunRequest } from '../../src/protocol/request.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';
import { ok, refused, type Session, session } from './session.ts';

const job = (name: string, word = 'paid') => `pipeline: ${name}
steps:
  - shell: {command: echo ${word} >> ${name}.log}
  - shell: {command: cat ${name}.ready}`;

let p: TestProject;
let owner: Session;
let narrow: Session;
beforeAll(async () => {
  p = await project({
    'qanat.yaml': 'identities: {narrow: {tools: [pipeline__own, pipeline_retry, shell]}}',
    ...Object.fromEntries(['pay', 'own', 'other'].map((name) => [`pipelines/${name}.yaml`, job(name)])),
    'pipelines/deploy.yaml': `pipeline: deploy
steps:
  - shell: {command: echo built >> deploy.log}
  - ask: {prompt: Deploy?, label: approval}
  - shell: {command: echo deployed >> deploy.log}`,
  });
  [owner, narrow] = await Promise.all([session(p), session(p, 'narrow')]);
});

const retry = (on: Session, { data }: any, more = {}) => on.call('pipeline_retry', { run_id: data.run_id, ...more });

test.concurrent('a retry reuses what finished, and a stale step takes either choice', async () => {
  const first = await owner.call('pipeline__pay');
  p.write({ 'pipelines/pay.yaml': job('pay', 'changed') });
  const stale = await retry(owner, first);
  expect(stale.data).toMatchObject({
    error: { kind: 'stale', stale: { from: 'steps[0]', keep: 'steps[0]' } },
    notice: expect.stringContaining('from: "steps[0]"'),
  });
  p.write({ 'pay.ready': 'done' });
  expect(await retry(owner, stale, { keep: 'steps[0]' })).toMatchObject({ data: { output: 'done', reused: 1 } });
  expect(p.lines('pay.log')).toEqual(['paid']);
  expect(await retry(owner, first, { from: 'steps[0]' })).toMatchObject(ok('done'));
  expect(p.lines('pay.log')).toEqual(['paid', 'changed']);
  expect(await retry(owner, first, { set: { 'steps[0]': 1 } })).toMatchObject(refused('invalid', /no argument 'set'/));
});

test('a caller retries only what it could have launched', async () => {
  const sent = { definition: pipeline('- shell: {command: exit 1}'), origin: 'mcp' as const };
  const cases: [Session, RunRequest, RegExp][] = [
    [narrow, { pipeline: 'other' }, /launched no run/],
    [narrow, { pipeline: 'other', identity: 'narrow' }, /may not launch "other"/],
    [narrow, { ...sent, identity: 'narrow' }, /may not send definitions/],
    [owner, { pipeline: 'other', identity: 'narrow' }, /as the identity "narrow"/],
    [owner, { definition: sent.definition }, /not registered/],
    [owner, { ...sent, allow_writes: true }, /without --allow-writes/],
    [owner, { pipeline: 'other', trigger: { kind: 'webhook' } }, /a trigger/],
    [owner, { pipeline: 'other', stubs: [{ step: 'steps[0]', result: 1 }] }, /results were given/],
  ];
  for (const [on, request, reason] of cases) {
    const result = await retry(on, await p.run(request));
    expect({ request, ...result }).toMatchObject({ request, ...refused('denied', reason) });
  }
  const waits = await p.run({ ...sent, definition: pipeline('- shell: {command: exit 1}\n- wait: {event: Approved}') });
  expect(await retry(owner, waits, { from: 'steps[0]' })).toMatchObject(refused('denied', /count twice/));
  const [byName, byFile] = [await narrow.call('pipeline__own'), await p.run({ file: 'pipelines/own.yaml' })];
  p.write({ 'own.ready': 'done' });
  expect(await retry(narrow, byName)).toMatchObject(ok('done'));
  expect(await retry(owner, byFile)).toMatchObject(ok('done'));
});

test.concurrent('a server that allows writes does not give them to the retry of a run that had none', async () => {
  const first = await owner.call('run_pipeline_inline', { definition: pipeline('- shell: {command: touch written}') });
  const writing = await session(p, undefined, undefined, ['--allow-writes']);
  expect(await retry(writing, first)).toMatchObject(refused('shell', /./));
  expect(p.has('written')).toBe(false);
});

test.concurrent("no choice makes one person's approval count twice", async () => {
  const first = await owner.call('pipeline__deploy');
  const run = await p.qanat.handle(first.data.run_id);
  await run.answer('yes');
  await run.result();
  for (const choice of [{ from: 'steps[2]' }, { from: 'steps[0]', keep: ['approval'] }])
    expect(await retry(owner, first, choice)).toMatchObject(
      refused('denied', /person's answer.*qanat retry .* --from/),
    );
  const again = await retry(owner, first, { from: 'steps[0]' });
  expect(again.status).toBe('waiting');
  await until(() => p.lines('deploy.log').length === 3);
  expect(p.lines('deploy.log')).toEqual(['built', 'deployed', 'built']);
});
