import fc from 'fast-check';
import { shorten } from '../../src/activities/model/tool-results.ts';
import { type Message, textOf } from '../../src/protocol/model.ts';
import { jsonBytes } from '../../src/system/hash.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { NO_TOOLS, NOW, REVIEW, said, speaker } from './turn.ts';

let fake: FakeModel;
beforeAll(async () => {
  fake = await startFakeModel();
});
beforeEach(() => fake.script());
afterAll(() => fake.close());

const local = (model: string, more = {}) => ({ provider: 'openai-compatible', base_url: fake.url, model, ...more });
const connect = (more = {}, signal?: AbortSignal) => speaker({ models: { default: local('m', more) } }, signal);

describe('a reply under a schema', () => {
  const good = '{"passed": false, "notes": "see ```x``` {y}"}';

  test.each([
    ['is fenced', `Here you are:\n\`\`\`json\n${good}\n\`\`\`\nAnything {else}?`],
    ['is fenced with CRLF', `Look {here}:\r\n\`\`\`json\r\n${good}\r\n\`\`\`\r\n`],
    ['has text around it', `The verdict is ${good}.`],
    ['follows thinking', `<think>\n{"passed": true, "notes": "draft"}\n</think>\n${good}`],
    ['follows a draft', `\`\`\`\n{"passed": true, "notes": "draft"}\n\`\`\`\nNo, rather:\n\`\`\`\n${good}\n\`\`\``],
  ])('is read when it %s', async (_, text) => {
    fake.script(text);
    expect((await connect()({ schema: REVIEW })).value).toEqual(JSON.parse(good));
  });

  test('keeps the digits of a long integer', async () => {
    fake.script('{"passed": true, "notes": "", "id": 9007199254740993}');
    expect((await connect()({ schema: REVIEW })).value).toMatchObject({ id: '9007199254740993' });
  });

  test('is asked for again without response_format when the server refuses that', async () => {
    fake.script({ status: 400, text: 'This response_format type is unavailable now' });
    expect((await connect()({ schema: REVIEW, grant: NO_TOOLS })).value).toBeDefined();
    expect(fake.requests.map(({ enforced }) => enforced !== undefined)).toEqual([true, false]);
  });

  test('is not enforced beside tools on a compatible server, unless qanat.yaml says so or it needs mending', async () => {
    fake.script('Looks fine.');
    const speak = connect();
    const { digest, problems } = await speak({ schema: REVIEW });
    expect(problems?.[0]).toContain('not JSON');
    await speak({ schema: REVIEW, turn: 2, after: digest, messages: [said('Again')] });
    await connect({ structured_output: true })({ schema: REVIEW });
    expect(fake.requests.map(({ enforced, tools }) => [enforced !== undefined, tools.length > 0])).toEqual([
      [false, true],
      [true, false],
      [true, true],
    ]);
  });
});

describe('a model that is unavailable', () => {
  const chain = () =>
    speaker({
      models: {
        default: local('first', { fallback: ['second'] }),
        second: local('second', { fallback: ['default', 'third'] }),
        third: local('third'),
      },
    });
  const asked = () => fake.requests.map(({ model }) => model);

  test('gives way to its fallbacks and theirs, and the conversation stays with the one that answered', async () => {
    fake.respond(({ model }) => (model === 'third' ? 'here' : { status: 503, headers: NOW }));
    const speak = chain();
    const { message, digest } = await speak();
    expect([message.model, textOf(message)]).toEqual(['third', 'here']);
    await speak({ turn: 2, after: digest });
    expect(asked().join(' ')).toBe('first first first second second second third third');
  });

  test.each([
    ['seconds', () => '3600'],
    ['a date', () => new Date(Date.now() + 3_600_000).toUTCString()],
  ])('is not asked again before a Retry-After in %s', async (_, after) => {
    fake.script({ status: 429, headers: { 'retry-after': after() } });
    await chain()();
    expect(asked()).toEqual(['first', 'second']);
  });

  test('is not hidden by a fallback when its key is wrong', async () => {
    fake.script({ status: 401 });
    await expect(chain()()).rejects.toMatchObject({ kind: 'setup' });
    expect(asked()).toEqual(['first']);
  });

  test('fails the step in the end, with what the server said in whatever form', async () => {
    fake.respond(() => ({ status: 502, headers: NOW, body: 'upstream is down' }));
    await expect(connect()()).rejects.toThrow(/answered 502: upstream is down/);
    expect(fake.requests).toHaveLength(6);
  });

  test('is not waited for once the step is stopped', async () => {
    const abort = new AbortController();
    fake.script(() => {
      setTimeout(() => abort.abort(), 200);
      return { status: 429, headers: { 'retry-after': '500' } };
    });
    await expect(connect({}, abort.signal)()).rejects.toMatchObject({ name: 'AbortError' });
    expect(fake.requests).toHaveLength(1);
  });
});

describe('a conversation that is too long', () => {
  const result = (text: string): Message => ({ role: 'tool', id: 'a', tool: 'file__read', text });

  test('is shortened before it is sent when the context window is known', async () => {
    await connect({ context_window: 4000 })({ messages: [said('Read'), result('x'.repeat(100_000))] });
    expect(fake.requests).toHaveLength(1);
    expect(fake.requests[0].messages[1].text).toMatch(/^x{2000,9000}\n\[This result was shortened/);
  });

  test('fails when there is no tool result to shorten', async () => {
    fake.respond(() => ({ status: 400, text: 'the request exceeds the available context size' }));
    await expect(connect()()).rejects.toThrow(/exceeds the available context size/);
    expect(fake.requests).toHaveLength(1);
  });

  test('never grows by being shortened, and keeps its prompt and whole characters', () => {
    const texts = fc.array(fc.string({ unit: 'binary', maxLength: 800, size: 'max' }), { maxLength: 4 });
    const property = fc.property(texts, fc.nat(6000), (results, maxBytes) => {
      const messages = [said('Read'), ...results.map(result)];
      const shortened = shorten(messages, maxBytes);
      expect(shortened[0]).toBe(messages[0]);
      expect(jsonBytes(shortened)).toBeLessThanOrEqual(jsonBytes(messages));
      expect(JSON.stringify(shortened)).not.toMatch(/(?<!\\)\\ud[89ab]/);
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });
});
