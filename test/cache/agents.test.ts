import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { type FakeModel, type FakeRequest, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, type TestProject } from '../support/project.ts';

let model: FakeModel;
let p: TestProject;
const config = (name = 'fake', more = '') =>
  `models: {default: {provider: openai-compatible, base_url: "${model.url}", model: ${name}, price: {input: 1000, output: 2000}}}\n${more}`;
beforeAll(async () => {
  model = await startFakeModel();
  p = await project({ 'qanat.yaml': config() });
});
afterAll(() => model.close());

const agent = (prompt: string, keys = 'cache: true') => pipeline(`  - agent: {prompt: ${prompt}, ${keys}}`);
const reading = (path: string) => (request: FakeRequest) =>
  request.turn === 1 ? { calls: [{ name: 'file__read', args: { path } }] } : request.messages.at(-1)!.text;

test('a hit costs nothing, and the run says what it saved', async () => {
  model.respond(() => 'answer');
  p.write({ 'cost.yaml': agent('cost') });
  expect((await p.run({ file: 'cost.yaml' })).data.usage.cost_usd).toBe(0.02);
  const { stderr } = await p.cli(['run', 'cost.yaml', '--id', 'cost']);
  expect(stderr).toContain('1 step cached.\nSaved by the cache: 10 tokens in, 5 out, $0.0200');
  const run = await p.qanat.handle('cost');
  expect((await run.result()).data).toMatchObject({
    output: 'answer',
    usage: { cost_usd: 0 },
    saved: { cost_usd: 0.02 },
  });
  expect(await run.steps()).toMatchObject([{ cached: true }]);
  expect(model.requests.length).toBe(1);
});

test('the model, the instructions and the tools are part of the request', async () => {
  model.respond(() => 'answer');
  const calls = async (settings: string, keys?: string) => {
    const before = model.requests.length;
    p.write({ 'qanat.yaml': settings });
    await p.output(agent('request', keys));
    return model.requests.length - before;
  };
  expect(await calls(config())).toBe(1);
  expect(await calls(config('other'))).toBe(1);
  expect(await calls(config('fake', 'identities: {default: {instructions: Be brief.}}'))).toBe(1);
  expect(await calls(config('fake', 'identities: {default: {tools: [file__read]}}'))).toBe(1);
  expect(await calls(config(), 'cache: true, capabilities: {tools: []}')).toBe(1);
  expect(await calls(config().replace('1000', '5'))).toBe(0);
  expect(await calls(config())).toBe(0);
});

test('the tools run again, so a changed file costs the calls after its read', async () => {
  model.respond(reading('notes'));
  p.write({ notes: 'first' });
  await p.output(agent('notes'));
  expect((await p.run(agent('notes'))).data).toMatchObject({ cached: 1, saved: { input_tokens: 20 } });
  p.write({ 'notes.yaml': agent('notes') });
  const forecast = async () => (await p.cli(['run', 'notes.yaml', '--dry-run'])).stdout;
  expect(await forecast()).toContain('agent, cached');
  p.write({ notes: 'second' });
  expect(await forecast()).toContain('agent, cache miss');
  const { data } = await p.run(agent('notes'));
  expect(data).toMatchObject({ output: expect.stringContaining('second'), saved: { input_tokens: 10 } });
  expect(data.cached).toBeUndefined();
  expect((await p.run(agent('notes'))).data).toMatchObject({ output: data.output, cached: 1 });
  expect(model.requests.map(({ turn }) => turn)).toEqual([1, 2, 2]);
});

test('no call of a step that failed is kept', async () => {
  const step = `${agent('broken', 'schema: Verdict, cache: true')}---\nschema: Verdict\nfields: {ok: {type: bool}}`;
  model.respond(() => 'not JSON');
  for (const total of [3, 6]) {
    expect((await p.run(step)).data.error.kind).toBe('schema');
    expect(model.requests.length).toBe(total);
  }
  model.script('not JSON', { json: { ok: true } });
  expect([await p.output(step), await p.output(step), model.requests.length]).toEqual([{ ok: true }, { ok: true }, 2]);
});

test('equal agents at one time call the model once for each turn', async () => {
  p.write({ shared: 'text' });
  model.respond(async (request) => sleep(300, reading('shared')(request)));
  const step = '{agent: {prompt: together, cache: true}}';
  await p.output(
    pipeline(`  - for_each: {over: range(4), on_error: abort, do: ${step}, collect: {transform: {value: pipe}}}`),
  );
  expect(model.requests.map(({ turn }) => turn)).toEqual([1, 2]);
});

test('a conversation goes on after a hit', async () => {
  model.respond(({ messages }) => `${messages.length} messages`);
  const talk = (last: string) =>
    pipeline(
      ['first', last].map((prompt) => `  - agent: {prompt: ${prompt}, conversation: c, cache: true}`).join('\n'),
    );
  await p.output(talk('second'));
  expect((await p.run(talk('second'))).data.cached).toBe(2);
  expect((await p.run(talk('other'))).data).toMatchObject({ output: '3 messages', cached: 1 });
  expect(model.requests.length).toBe(3);
});

test('an agent may remove its own source', async () => {
  model.script({ calls: [{ name: 'file__delete', args: { path: 'inbox' } }] }, 'done');
  p.write({ inbox: 'text' });
  expect(await p.output(agent('empty', 'tools: [file__delete], cache: {sources: inbox}'))).toBe('done');
  expect(p.has('inbox')).toBe(false);
});

test('an agent is asked again when a file in creates is gone', async () => {
  model.respond(({ turn }) =>
    turn === 1 ? { calls: [{ name: 'file__write', args: { path: 'made', content: 'x' } }] } : 'done',
  );
  const step = agent('make', 'capabilities: {tools: [file__write]}, cache: {creates: made}');
  await p.output(step);
  await p.output(step);
  expect(model.requests.length).toBe(2);
  rmSync(p.path('made'));
  await p.output(step);
  expect([model.requests.length, p.read('made')]).toEqual([4, 'x']);
});
