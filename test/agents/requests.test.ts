/** What each provider is sent for a model's settings, and what its replies cost. */
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { ModelEffect } from '../../src/protocol/effects.ts';
import { type Message, textOf } from '../../src/protocol/model.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { NO_TOOLS, PNG, said, speaker } from './turn.ts';

const PROVIDERS = ['anthropic', 'openai', 'google', 'openai-compatible'];

let fake: FakeModel;
beforeAll(async () => {
  fake = await startFakeModel();
});
beforeEach(() => fake.script());
afterAll(() => fake.close());

const connect = (provider: string, model: string, more = {}, env = {}) =>
  speaker({ models: { default: { provider, model, base_url: fake.url, ...more } } }, undefined, env);
const sent = () => fake.requests.at(-1)!.body;

/** A conversation whose last messages are these results of tools. */
function withResults(...texts: string[]): Partial<ModelEffect> {
  const parts = texts.map((_, index) => ({ type: 'call' as const, id: `c${index}`, tool: 'file__read', args: '{}' }));
  const results = parts.map(({ id, tool }, index): Message => ({ role: 'tool', id, tool, text: texts[index] }));
  return { turn: 2, messages: [said('Look'), { role: 'assistant', model: 'default', parts }, ...results] };
}

test.each([
  [
    'anthropic',
    'claude-sonnet-4-5',
    'high',
    { max_tokens: 10_000, thinking: { type: 'enabled', budget_tokens: 5000 } },
  ],
  ['anthropic', 'claude-opus-4-6', 'low', { thinking: { type: 'adaptive' }, output_config: { effort: 'low' } }],
  ['anthropic', 'claude-sonnet-5', 'off', { thinking: { type: 'disabled' } }],
  ['openai', 'gpt-5', 'off', { reasoning: { effort: 'minimal' } }],
  ['openai', 'my-deployment', 'high', { reasoning: { effort: 'high' } }],
  ['google', 'gemini-2.5-flash', 'off', { generationConfig: { thinkingConfig: { thinkingBudget: 0 } } }],
  ['google', 'gemini-3-flash', 'medium', { generationConfig: { thinkingConfig: { thinkingLevel: 'medium' } } }],
  ['openai-compatible', 'qwen3', 'off', { reasoning_effort: 'none' }],
])('%s: %s with reasoning %s', async (provider, model, reasoning, body) => {
  await connect(provider, model, { reasoning, max_output_tokens: 10_000 })();
  expect(sent()).toMatchObject(body);
});

test('a setting that the model does not take is a warning', async () => {
  const { warnings } = await connect('openai', 'gpt-5', { temperature: 0 })();
  expect(warnings).toEqual([expect.stringContaining('temperature')]);
});

describe.each(PROVIDERS)('%s', (provider) => {
  test("the step's settings win over the model's, and headers are sent", async () => {
    const provider_options = {
      tag: { a: 1, b: 1 },
      gone: 1,
      [provider]: { own: 1 },
      [PROVIDERS.find((each) => each !== provider)!]: { other: 1 },
    };
    const headers = { 'X-Team': 'data', 'X-Key': { value_env: 'GATE' } };
    const speak = connect(provider, 'm', { temperature: 1, provider_options, headers }, { GATE: 'from-the-variable' });
    await speak({ temperature: 0, providerOptions: { tag: { b: 2 }, gone: null } });
    const { temperature, generationConfig, tag, own, other, gone } = sent();
    expect([temperature ?? generationConfig.temperature, tag, own, other, gone]).toEqual([
      0,
      { a: 1, b: 2 },
      1,
      undefined,
      undefined,
    ]);
    expect(fake.requests[0].headers).toMatchObject({ 'x-team': 'data', 'x-key': 'from-the-variable' });
  });

  test('cached input and writes to the cache have their own prices', async () => {
    const written = provider === 'google' ? 0 : 200;
    fake.script({ usage: { input: 1000, cached: 700, written, output: 50, reasoning: 30 } });
    const price = { input: 1000, output: 2000, cached_input: 100, cache_write: 1500 };
    const { spend } = await connect(provider, 'm', { price })();
    expect(spend).toMatchObject({ input_tokens: 1000, cached_input_tokens: 700, cost_usd: written ? 0.57 : 0.47 });
    expect([spend?.cache_write_tokens ?? 0, spend?.reasoning_tokens]).toEqual([
      written,
      provider === 'anthropic' ? undefined : 30,
    ]);
  });

  test("an image in a tool's result is sent as an image, and a damaged one as a note", async () => {
    const block = (data: string) => JSON.stringify({ content: [{ type: 'image', mimeType: 'image/jpeg', data }] });
    await connect(provider, 'gemini-3')(withResults(block(PNG), block('bm8gaW1hZ2U=')));
    const results = fake.requests[0].messages.filter(({ role }) => role === 'tool');
    expect(results.map(({ text }) => text)).toEqual([
      expect.stringContaining('image 1'),
      expect.stringContaining('cannot be shown'),
    ]);
    expect(JSON.stringify(sent()).split(PNG)).toEqual([
      expect.stringMatching(/image\/png.{1,12}$/),
      expect.any(String),
    ]);
  });
});

test('a model that cannot see is asked again without the images of tools', async () => {
  fake.script({ status: 400, text: 'This model does not support image input' }, 'Blind.');
  await connect(
    'openai-compatible',
    'm',
  )(withResults(JSON.stringify({ type: 'image', mimeType: 'image/png', data: PNG })));
  expect(fake.requests.map(({ body }) => JSON.stringify(body).includes(PNG))).toEqual([true, false]);
});

test('a result of megabytes reaches the model as its two ends and a note', async () => {
  await connect('openai-compatible', 'm')(withResults(`start${'x'.repeat(2_700_000)}end`));
  const { text } = fake.requests[0].messages[2];
  expect(text.length).toBeLessThan(101_000);
  expect(text.replace(/x{100,}/g, 'x')).toMatch(/^startx…xend\n\[This result has 2,700,008 characters/);
});

test('the shipped prices charge more for a write to the cache', async () => {
  fake.script({ usage: { input: 100_000, written: 100_000, output: 0 } });
  expect((await connect('anthropic', 'claude-sonnet-4-5')()).spend?.cost_usd).toBeCloseTo(0.375);
});

test('Claude is asked to cache a conversation and an opening that repeats, and not a single prompt', async () => {
  const marked = (blocks: any[]) => blocks.some((block) => block.cache_control !== undefined);
  const speak = connect('anthropic', 'claude-sonnet-4-5');
  await speak({ system: ['Rules.'], grant: NO_TOOLS });
  await speak({ system: ['Rules.'], grant: NO_TOOLS, messages: [said('Another item')] });
  await speak({ system: ['Other rules.'], ...withResults('ok') });
  const marks = fake.requests.map(({ body }) =>
    [body.system, ...body.messages.map(({ content }: any) => content)].map(marked),
  );
  expect(marks).toEqual([
    [false, false],
    [true, false],
    [false, true, false, true],
  ]);
});

test('a model is reached through the proxy of the run, unless it is on this machine', async () => {
  const asked: string[] = [];
  const proxy = createServer((incoming, response) => {
    asked.push(incoming.url!);
    const onward = request(`${fake.url}/chat/completions`, { method: 'POST' }, (reply) =>
      reply.pipe(response.writeHead(200, reply.headers)),
    );
    incoming.pipe(onward);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const env = { HTTP_PROXY: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}` };
  try {
    for (const more of [{ base_url: 'http://model.invalid/v1' }, {}])
      expect(textOf((await connect('openai-compatible', 'm', more, env)()).message)).toBe('Hello');
    expect(asked).toEqual(['http://model.invalid/v1/chat/completions']);
  } finally {
    proxy.close().closeAllConnections();
  }
});
