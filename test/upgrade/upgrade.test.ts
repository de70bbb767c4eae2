// Opens a project as release 0.1.0 left it after `kill -9`. scripts/record-project.js made it from the folder `project`.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { EmbeddedProject } from '../embedded/embedded-project.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { REPO } from '../support/project.ts';

let p: EmbeddedProject;
let model: FakeModel;
/** What the release gave for each run that it closed. */
let results: Record<string, any>;

beforeAll(async () => {
  model = await startFakeModel({
    respond: ({ prompt, messages }) =>
      prompt === 'Spend a lot.'
        ? { text: 'spent', usage: { input: 210_000, output: 0 } }
        : messages.map(({ role }) => role).join(),
  });
  p = new EmbeddedProject({});
  execFileSync('tar', ['-xzf', join(REPO, 'test/upgrade/0.1.0.tar.gz'), '--no-same-owner'], { cwd: p.root });
  p.write({ 'qanat.yaml': p.read('qanat.yaml').replace('MODEL_URL', model.url) });
  results = JSON.parse(p.read('results.json'));
  await text('up');
});
afterAll(() => model.close());

const json = async (...args: string[]) => JSON.parse((await p.cli([...args, '--json'])).stdout);
const effects = (name: string) => p.lines(`effects/${name}`);
const requests = (words: string) => model.requests.filter(({ prompt }) => prompt.includes(words));

async function text(...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await p.cli(args);
  if (code !== 0) throw new Error(`qanat ${args.join(' ')} exited with ${code}: ${stderr}`);
  return stdout;
}

describe('closed runs', () => {
  test('are listed', async () => {
    const { runs } = (await json('runs')).data;
    expect(Object.fromEntries(runs.map(({ run_id, status }: any) => [run_id, status]))).toMatchObject({
      closed: 'ok',
      drawn: 'ok',
      failed: 'error',
      race: 'error',
      cancelled: 'cancelled',
      question: 'waiting',
    });
  });

  test.each(['closed', 'drawn', 'failed', 'cancelled'])('%s has the result that it had', async (id) => {
    expect(await json('attach', id)).toMatchObject(results[id]);
    expect(await json('status', id)).toMatchObject(results[id]);
  });

  test('keep their large values', async () => {
    expect((await json('attach', 'closed')).data.named_stores.large).toHaveLength(2_000_000);
    expect(await text('status', 'closed', '--step', 'steps[1]')).toContain('stored');
  });

  test('show their steps', async () => {
    expect(await text('status', 'closed')).toMatch(/sh effect closed first/);
    expect(await text('status', 'closed', '--step', 'steps[0]')).toMatch(/sh effect closed first.*first.*a warning/s);
    expect(await text('status', 'failed', '--step', 'steps[1]')).toMatch(/Use a tool.*sh effect failed tool.*used/s);
    expect(await text('status', 'failed', '--step', 'steps[3]')).toMatch(/test -e fixed.*not yet/s);
  });

  test('can be exported and drawn', async () => {
    await text('status', 'drawn', '--export', 'exported');
    expect(p.read('exported/steps/steps[0].nodes.start/output.txt')).toBe('start');
    expect(p.read('exported/steps/steps[0].nodes.end/conversation.txt')).toContain('start');
    expect(await text('graph', 'drawn')).toMatch(/start.*end/s);
  });

  test('wait in the inbox until they are acknowledged', async () => {
    const inbox = async () => (await json('inbox')).data.items;
    expect(await inbox()).toMatchObject([results.closed, results.failed, results.race, results.cancelled]);
    await text('inbox', '--ack', 'closed');
    expect(await inbox()).toMatchObject([results.failed, results.race, results.cancelled]);
  });
});

describe('a retry', () => {
  test('repeats no command, model call or tool call, and keeps a missed deadline', async () => {
    expect(await json('retry', 'failed', '--id', 'failed-again')).toMatchObject({
      data: { error: { kind: 'shell', step: 'steps[3]' } },
    });
    p.write({ fixed: '' });
    expect(await json('retry', 'failed-again')).toMatchObject({
      status: 'ok',
      data: { output: [['a', 'b', 'c'], 'used'] },
    });
    expect(effects('failed').sort()).toEqual(['a', 'b', 'c', 'late', 'skipped', 'tool']);
    expect(requests('failed')).toEqual([]);
  });

  test('keeps the winner of a `join: any`, and what an `end` cut short', async () => {
    p.write({ fixed: '' });
    expect(await json('retry', 'race')).toMatchObject({ status: 'ok', data: { output: 'after-quick' } });
    expect(effects('race')).toEqual(['quick', 'after-quick', 'slow', 'endless', 'last', 'past']);
  });
});

describe('open runs', () => {
  test('a question takes its answer', async () => {
    expect(await json('status', 'question')).toMatchObject({
      status: 'waiting',
      data: { questions: [{ step: 'steps[1]', prompt: 'When?', choices: ['now', 'later'] }] },
    });
    await text('answer', 'question', 'later');
    expect(await text('attach', 'question')).toBe('later\n');
    expect(effects('question')).toEqual(['before', 'later']);
  });

  test('so do the questions of a child workflow', async () => {
    await text('answer', 'questions', 'now', '--step', 'steps[0].do[1].steps[0]');
    await text('answer', 'questions', 'later');
    expect(await json('attach', 'questions')).toMatchObject({ status: 'ok', data: { output: ['a-later', 'b-now'] } });
    expect(effects('questions').sort()).toEqual(['a-later', 'b-now']);
  });

  test('a fan-out with commands in flight in three slices does each item once', async () => {
    const names = Array.from({ length: 25 }, (_, index) => `i${index * 100}`);
    expect(await json('attach', 'slices')).toMatchObject({ status: 'ok', data: { output: names } });
    expect(effects('slices').sort()).toEqual(names.toSorted());
  });

  test('a DOT walk goes on from the node in flight', async () => {
    const { status, data } = await json('attach', 'walk');
    expect([status, data.output]).toEqual(['ok', 'end after held\n']);
    expect(data.node_summaries).toMatchObject([
      { node_id: 'start', success: false },
      { node_id: 'held', success: true },
      { node_id: 'end', success: true },
    ]);
    expect(effects('walk')).toEqual(['start', 'held', 'end']);
  });

  test('so does one inside a fan-out node', async () => {
    expect(await text('attach', 'branches')).toMatch(/^quick\n\n---\n\nheld/);
    expect(effects('branches').sort()).toEqual(['end', 'held', 'quick', 'start']);
  });

  test('an agent repeats only the call that was cut off, and what it had spent counts towards the cap', async () => {
    const { data } = await json('attach', 'capped');
    expect(data.error).toMatchObject({ kind: 'limit', step: 'steps[2]' });
    expect(data.usage.input_tokens).toBe(300_000 + 10 + 210_000);
    expect(requests('capped').map(({ messages }) => messages.map(({ role }) => role))).toEqual([
      ['user', 'assistant', 'tool'],
    ]);
    expect(effects('capped')).toEqual(['tool']);
  });
});
