/** Replies that are no answer, or more than one, in each provider's format, streamed and in one piece. */
import fc from 'fast-check';
import { readValue, withoutThoughts } from '../../src/activities/model/answer.ts';
import { withoutNullArguments } from '../../src/activities/tools/null-arguments.ts';
import { textOf, toolArguments, toolCallsOf } from '../../src/protocol/model.ts';
import { type FakeReply, startFakeModel } from '../support/fake-model.ts';
import { NO_TOOLS, REVIEW, speaker } from './turn.ts';

const HALF = 'The blockers are:\n1. SQL inj';
const ENTRIES = {
  anthropic: { model: 'claude-sonnet-5-5', odd: 'pause_turn' },
  openai: { model: 'gpt-5', odd: 'server_error' },
  google: { model: 'gemini-3-pro-preview', odd: 'MALFORMED_FUNCTION_CALL' },
  'openai-compatible': { model: 'qwen3', odd: 'insufficient_system_resource' },
};
type Provider = keyof typeof ENTRIES;

const closing: (() => Promise<void>)[] = [];
afterAll(() => Promise.all(closing.map((close) => close())));

/** Each test has a server of its own, so that those which wait can do so together. */
async function serve(provider: Provider, ...replies: (FakeReply | string)[]) {
  const fake = await startFakeModel();
  closing.push(fake.close);
  fake.script(...replies);
  const entry = { provider, model: ENTRIES[provider].model, base_url: fake.url, price: { input: 1e6, output: 0 } };
  return { requests: fake.requests, speak: speaker({ models: { default: entry } }) };
}

// Jest allows no `import` once one of several concurrent tests has ended.
beforeAll(async () => {
  for (const provider of Object.keys(ENTRIES)) await (await serve(provider as Provider)).speak();
});

const errorBody = (error: object): FakeReply => ({ body: JSON.stringify({ type: 'error', error }) });

describe.each(Object.keys(ENTRIES) as Provider[])('%s', (provider) => {
  const failures = {
    anthropic: { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } },
    openai: {
      type: 'error',
      sequence_number: 3,
      error: { type: 'server_error', code: 'server_error', message: 'Oops' },
    },
    google: { error: { code: 503, message: 'Overloaded', status: 'UNAVAILABLE' } },
    'openai-compatible': { error: { code: 502, message: 'Upstream failed' } },
  };

  test.concurrent.each<[string, FakeReply]>([
    ['an unknown ending', { text: HALF, finish: ENTRIES[provider].odd }],
    ['an unknown ending in one body', { text: HALF, finish: 'error', whole: true }],
    ['a stream that just stops', { text: HALF, midway: () => null }],
    ['an error in the middle of a stream', { text: HALF, midway: () => failures[provider] }],
    ['a 502 in a body of 200', errorBody({ code: 502, message: 'Upstream failed' })],
    ['a 429 in a body of 200', errorBody({ type: 'rate_limit_error', message: 'Slow down' })],
    ['half a body', { body: '{"id": "1", "cho' }],
  ])('%s is asked for again', async (_, reply) => {
    const { speak, requests } = await serve(provider, reply, 'Whole.');
    expect(textOf((await speak()).message)).toBe('Whole.');
    expect(requests.map(({ streams }) => streams)).toEqual([true, true]);
  });

  test.concurrent('one JSON body in place of a stream is an answer, with its tool calls and its cost', async () => {
    const calls = [{ name: 'file__read', args: '{"id": 12345678901234567890}' }];
    const { speak, requests } = await serve(provider, { text: 'Here.', calls, whole: true });
    const { message, spend } = await speak();
    expect([textOf(message), spend?.cost_usd, requests.length]).toEqual(['Here.', 10, 1]);
    expect(toolCallsOf(message).map(toolArguments)).toEqual([{ id: '12345678901234567890' }]);
  });

  test.concurrent('an empty reply is asked for once more, both are paid for, and a second fails', async () => {
    const { speak, requests } = await serve(provider, '', 'Now.', ' \n', { text: '<think>Hm', whole: true });
    expect(await speak()).toMatchObject({ spend: { cost_usd: 20 }, message: { parts: [{ text: 'Now.' }] } });
    expect(requests[1].messages.at(-1)?.text).toContain('Your reply was empty');
    await expect(speak()).rejects.toMatchObject({ kind: 'agent', message: expect.stringContaining('was empty') });
    expect(requests).toHaveLength(4);
  });

  test.concurrent('thoughts in tags are no part of the answer', async () => {
    const { speak } = await serve(provider, '<think>\nMaybe no.\n</think>\n\nYes.');
    expect(textOf((await speak()).message)).toBe('Yes.');
  });

  test.concurrent.each([undefined, true as const])(
    'calls get ids of their own, and null is no arguments',
    async (whole) => {
      const calls = ['null', '{"path": "b"}'].map((args) => ({ id: 'same', name: 'file__list', args }));
      const { speak } = await serve(provider, { calls, whole }, { calls, whole });
      const first = await speak();
      const made = toolCallsOf(first.message);
      const results = made.map(({ id, tool }) => ({ role: 'tool' as const, id, tool, text: 'ok' }));
      made.push(...toolCallsOf((await speak({ turn: 2, after: first.digest, messages: results })).message));
      expect(new Set(made.map(({ id }) => id)).size).toBe(4);
      expect(made.map(toolArguments)).toEqual([{}, { path: 'b' }, {}, { path: 'b' }]);
    },
  );

  test.concurrent.each<FakeReply>([
    { status: 400, text: 'You have reached your specified API usage limits.' },
    { status: 429, text: 'insufficient_quota' },
    { status: 429, text: 'Quota exceeded: GenerateRequestsPerDayPerProjectPerModel' },
    { status: 429, headers: { 'retry-after': '86400' } },
    errorBody({ code: 402, message: 'Add more credits' }),
  ])('an account that is used up is a setup error: %j', async (reply) => {
    const { speak, requests } = await serve(provider, reply);
    await expect(speak()).rejects.toMatchObject({ kind: 'setup' });
    expect(requests).toHaveLength(1);
  });
});

const chat = (message: object, more = {}) => ({ body: JSON.stringify({ choices: [{ message, ...more }] }) });

describe('a compatible server', () => {
  test.concurrent.each<[string, FakeReply, string]>([
    ['gives no finish_reason', chat({ content: 'First.' }), 'First.'],
    ['ends with eos', { text: 'First.', finish: 'eos' }, 'First.'],
    ['gives null as the reason', chat({ content: HALF }, { finish_reason: null }), 'Second.'],
    [
      'puts an error in the choice',
      chat({ content: HALF }, { finish_reason: 'stop', error: { code: 502 } }),
      'Second.',
    ],
    ['announces a call and has none', { text: 'Let me look.', finish: 'tool_calls' }, 'Second.'],
    ['has no choices', { body: '{"choices": []}' }, 'Second.'],
    ['refuses to stream', { status: 400, text: 'Unknown parameter: stream_options' }, 'Second.'],
  ])('that %s', async (_, reply, answer) => {
    const { speak } = await serve('openai-compatible', reply, 'Second.');
    expect(textOf((await speak()).message)).toBe(answer);
  });

  test.concurrent('may give arguments as null, as an object, or not at all', async () => {
    const tool_calls = [null, { path: 'a' }, undefined].map((given) => ({ function: { name: 'x', arguments: given } }));
    const { speak } = await serve('openai-compatible', chat({ tool_calls }, { finish_reason: 'tool_calls' }));
    expect(toolCallsOf((await speak()).message).map(toolArguments)).toEqual([{}, { path: 'a' }, {}]);
  });
});

test.concurrent.each<[Provider, string, string]>([
  ['anthropic', 'messages.1.content.0: The block is bound to a different conversation', '"thinking"'],
  ['openai-compatible', "property 'reasoning_content' is unsupported", 'reasoning_content'],
])('%s is asked again without the earlier reasoning that it refuses', async (provider, text, mark) => {
  const replies = [{ calls: [{ name: 'file__list' }], signature: 'c2ln' }, { status: 400, text }, 'Done.'];
  const { speak, requests } = await serve(provider, ...replies);
  const { digest, message } = await speak();
  const [{ id, tool }] = toolCallsOf(message);
  await speak({ turn: 2, after: digest, messages: [{ role: 'tool', id, tool, text: 'ok' }] });
  expect(requests.map(({ body }) => JSON.stringify(body.messages).includes(mark))).toEqual([false, true, false]);
});

test.concurrent('a schema whose grammar is too large for Anthropic is left to the instructions', async () => {
  const { speak, requests } = await serve('anthropic', { status: 400, text: 'The compiled grammar is too large' });
  expect((await speak({ schema: REVIEW, grant: NO_TOOLS })).value).toBeDefined();
  expect(requests.map(({ enforced }) => enforced !== undefined)).toEqual([true, false]);
});

test.concurrent('a Google server without the path for streams is asked at the other, from then on', async () => {
  const { speak, requests } = await serve('google', { status: 404 });
  await speak();
  await speak();
  expect(requests.map(({ streams }) => streams)).toEqual([true, false, false]);
});

test.concurrent('OpenAI is told that optional arguments stay optional, and a failed response is no answer', async () => {
  const output = [
    { type: 'message', role: 'assistant', id: 'm', content: [{ type: 'output_text', text: HALF, annotations: [] }] },
  ];
  const { speak, requests } = await serve(
    'openai',
    { body: JSON.stringify({ status: 'cancelled', output }) },
    'Whole.',
  );
  expect(textOf((await speak()).message)).toBe('Whole.');
  expect(requests[0].body.tools.map(({ strict }: any) => strict)).toEqual([false, false, false, false]);
});

test.each([
  ['<think>a</think>Answer', 'Answer'],
  ['\n<thinking>a</thinking>\n<think>b</think>\nAnswer', 'Answer'],
  ['[THINK]a[/THINK]Answer', 'Answer'],
  ['So {"a": \n</think>\n\nAnswer', 'Answer'],
  ['<think>a</think>Write <think>b</think> first.', 'Write <think>b</think> first.'],
  ['Write <think>b</think> first.'],
  ['Thoughts end at `</think>`, or at </think> alone.'],
  ['{"end": "a</think>b"}'],
])('the answer in %j', (text, answer = text) => {
  expect(withoutThoughts(text)).toBe(answer);
});

describe('a draft before the answer', () => {
  const draft = '```json\n{"passed": true, "notes": "draft"}\n```\nOn second thought:\n';

  test('is never taken, whatever the answer holds and however it is set off', () => {
    const frames = fc.constantFrom(
      ['', ''],
      ['```json\n', '\n```'],
      ['</think>', ''],
      ['It is ', '. See {x} and {"y": 1}.'],
    );
    const notes = fc.string({ unit: fc.constantFrom(...'{}[]"\\`\n a', '</think>', '<think>') });
    const property = fc.property(frames, notes, ([before, after], text) => {
      const answer = { passed: false, notes: text };
      const reply = withoutThoughts(draft + before + JSON.stringify(answer) + after);
      expect(readValue(reply, REVIEW)).toEqual({ value: answer });
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test.each([
    '{"passed": false, "notes": "",}',
    '{"passed": false, "notes": "cut',
    "{'passed': False}",
    '{"passed": false}',
  ])('does not stand in for the faulty answer %s', (answer) => {
    expect(readValue(draft + answer, REVIEW)).toEqual({ problems: [expect.any(String)] });
  });
});

test('a null argument is absent, unless it is required or its schema allows null', () => {
  const text = { type: 'string' };
  const schema = {
    type: 'object',
    required: ['must'],
    $defs: { Row: { type: 'object', properties: { note: text } } },
    properties: {
      must: text,
      may: text,
      cleared: { anyOf: [text, { type: 'null' }] },
      anything: {},
      rows: { type: 'array', items: { $ref: '#/$defs/Row' } },
    },
  };
  const kept = { must: null, cleared: null, anything: { deep: null } };
  expect(withoutNullArguments({ ...kept, may: null, rows: [{ note: null }] }, schema)).toEqual({ ...kept, rows: [{}] });
});
