import { textOf, toolArguments, toolCallsOf } from '../../src/protocol/model.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { NO_TOOLS, NOW, REVIEW, said, speaker } from './turn.ts';

let fake: FakeModel;
beforeAll(async () => {
  fake = await startFakeModel();
});
beforeEach(() => fake.script());
afterAll(() => fake.close());

const PROVIDERS = [
  {
    entry: { provider: 'anthropic', model: 'claude-sonnet-4-5' },
    keyHeader: 'x-api-key',
    tooLong: 'prompt is too long: 215000 tokens > 200000 maximum',
  },
  {
    entry: { provider: 'openai', model: 'gpt-5' },
    keyHeader: 'authorization',
    tooLong: 'Your input exceeds the context window of this model.',
  },
  {
    entry: { provider: 'google', model: 'gemini-3-pro-preview' },
    keyHeader: 'x-goog-api-key',
    tooLong: 'The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).',
  },
  {
    entry: { provider: 'openai-compatible', model: 'qwen3', api_key_env: 'LOCAL_KEY' },
    keyHeader: 'authorization',
    tooLong: "This model's maximum context length is 8192 tokens.",
  },
];

describe.each(PROVIDERS)('$entry.provider', ({ entry, keyHeader, tooLong }) => {
  const connect = () =>
    speaker({
      models: { default: { ...entry, base_url: fake.url, price: { input: 2, output: 10 } } },
      identities: { default: { instructions: 'Be brief.' } },
    });

  test('it is sent the key, the instructions, the prompt and the tools, and its reply is priced', async () => {
    fake.script({ text: 'Grüße, 世界', usage: { input: 1000, output: 100 } });
    const reply = await connect()({ system: ['Be kind.'], maxOutputTokens: 77 });

    expect(textOf(reply.message)).toBe('Grüße, 世界');
    expect(reply.spend).toEqual({ input_tokens: 1000, output_tokens: 100, cost_usd: 0.003 });
    const [request] = fake.requests;
    expect(request).toMatchObject({ provider: entry.provider, model: entry.model, prompt: 'Hello', maxTokens: 77 });
    expect(request.system).toBe('Be brief.\n\nBe kind.');
    expect(request.tools.toSorted()).toEqual(['file__glob', 'file__grep', 'file__list', 'file__read']);
    expect(request.headers[keyHeader]).toContain(`key-${entry.provider}`);
  });

  test('the next turn has the tool calls, their results and the signature of the one before', async () => {
    const calls = [
      { name: 'file__read', args: '{"path": "a", "id": 12345678901234567890}' },
      { name: 'file__read', args: { path: 'b' } },
    ];
    fake.script({ calls, signature: 'c2lnbmVk' });
    const speak = connect();
    const first = await speak();
    const [a, b] = toolCallsOf(first.message);
    expect(toolArguments(a)).toEqual({ path: 'a', id: '12345678901234567890' });

    await speak({
      turn: 2,
      after: first.digest,
      messages: [
        { role: 'tool', id: a.id, tool: a.tool, text: 'one' },
        { role: 'tool', id: b.id, tool: b.tool, text: 'no such file', failed: true },
      ],
    });
    expect(fake.requests[1].messages.map(({ role, text }) => `${role}:${text}`)).toEqual([
      'user:Hello',
      'assistant:',
      'tool:one',
      'tool:no such file',
    ]);
    expect(JSON.stringify(fake.requests[1].body)).toContain('c2lnbmVk');
  });

  test('it is asked to enforce a schema', async () => {
    const reply = await connect()({ schema: REVIEW, grant: NO_TOOLS });
    expect(reply.value).toEqual({ passed: true, notes: 'text' });
    expect(fake.requests[0].enforced).toMatchObject({ type: 'object', required: ['passed', 'notes'] });
  });

  test('a reply that was cut off or filtered fails, even if it fits the schema', async () => {
    const json = { passed: true, notes: '' };
    fake.script({ json, stop: 'length' }, { json, stop: 'filter' });
    const speak = connect();
    await expect(speak({ schema: REVIEW })).rejects.toThrow(/cut off by the length limit/);
    await expect(speak({ schema: REVIEW })).rejects.toThrow(/refused or filtered/);
  });

  test('429, 5xx and a dropped connection are tried again', async () => {
    fake.script({ hangUp: true }, { status: 429, headers: NOW }, { status: 529, headers: NOW }, 'at last');
    expect(textOf((await connect()()).message)).toBe('at last');
    expect(fake.requests).toHaveLength(4);
  });

  test.each([
    [400, 'agent'],
    [401, 'setup'],
    [403, 'setup'],
  ])("%d fails at once as %s, with the provider's message but not the key", async (status, kind) => {
    fake.script({ status, text: `No, key-${entry.provider} will not do` });
    const error = await connect()().catch((thrown) => thrown);
    expect(error.kind).toBe(kind);
    expect(error.message).toContain('No, *** will not do');
    expect(fake.requests).toHaveLength(1);
  });

  test('when it finds the conversation too long, old tool results are shortened and it is told so', async () => {
    const parts = ['a', 'b'].map((id) => ({ type: 'call' as const, id, tool: 'file__read', args: '{}' }));
    const results = parts.map(({ id, tool }) => ({ role: 'tool' as const, id, tool, text: id.repeat(10_000) }));
    fake.script({ status: 400, text: tooLong }, 'fits');
    await connect()({ messages: [said('Read'), { role: 'assistant', model: 'default', parts }, ...results] });

    const [old, recent] = fake.requests[1].messages.slice(-2);
    expect(old.text).toMatch(/^a{200,3000}\n\[This result was shortened/);
    expect(recent.text).toBe(results[1].text);
  });
});

test('an older Claude gives its structured reply through a tool', async () => {
  const speak = speaker({
    models: { default: { provider: 'anthropic', model: 'claude-3-haiku', base_url: fake.url } },
  });
  expect((await speak({ schema: REVIEW })).value).toEqual({ passed: true, notes: 'text' });
  expect(fake.requests[0].body.tool_choice.type).toBe('any');
});

test("OpenAI's strict mode is used only for a schema that it takes, and nothing is stored there", async () => {
  const speak = speaker({ models: { default: { provider: 'openai', model: 'gpt-5', base_url: fake.url } } });
  await speak({ schema: REVIEW });
  await speak({ schema: { name: 'Loose', fields: { note: { type: 'string', required: false } } } });
  expect(fake.requests.map(({ body }) => [body.text.format.strict, body.store])).toEqual([
    [true, false],
    [false, false],
  ]);
  expect(fake.requests[0].enforced.additionalProperties).toBe(false);
});

test("Google's answer to a wrong key, a 400, is a set-up fault", async () => {
  const error = {
    code: 400,
    status: 'INVALID_ARGUMENT',
    message: 'Not valid',
    details: [{ reason: 'API_KEY_INVALID' }],
  };
  fake.script({ status: 400, body: JSON.stringify({ error }) });
  const speak = speaker({ models: { default: { provider: 'google', model: 'gemini-2.5-pro', base_url: fake.url } } });
  await expect(speak()).rejects.toMatchObject({ kind: 'setup' });
});

test('a listed model needs no price in qanat.yaml, but the same name on an unknown host has none', async () => {
  const costOn = async (provider: string) => {
    fake.script({ usage: { input: 100_000, output: 0 } });
    return (await speaker({ models: { default: { provider, model: 'gpt-4o', base_url: fake.url } } })()).spend
      ?.cost_usd;
  };
  expect(await costOn('openai')).toBeCloseTo(0.25);
  expect(await costOn('openai-compatible')).toBeNull();
});
