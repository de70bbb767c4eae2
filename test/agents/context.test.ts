/** What an agent step can have besides its prompt, and what it shows while it runs. */
import { writeFileSync } from 'node:fs';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, REPO, type TestProject, until } from '../support/project.ts';
import { PNG } from './turn.ts';

const SECRET = 'sk-a-key-for-the-model';
const PDF = '%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n';

let fake: FakeModel;
let app: TestProject;

beforeAll(async () => {
  fake = await startFakeModel();
  const model = (provider: string, more = '') =>
    `{provider: ${provider}, base_url: "${fake.url}", model: m, api_key_env: KEY, price: {input: 0, output: 10000}, ${more}}`;
  const config = `
models:
  default: ${model('openai-compatible')}
  claude: ${model('anthropic')}
  gpt: ${model('openai')}
  gemini: ${model('google')}
  flaky: ${model('openai-compatible', 'fallback: [claude]')}
  single: ${model('openai-compatible', 'limits: {concurrency: 1}')}
identities: {editor: {instructions: You edit.}}
safety: {pipelines: {capped: {max_cost_usd: 0.3}}}
mcp_servers:
  demo: {command: node, args: ["${REPO}test/agents/meeting-server.mjs"]}
`;
  app = await project({
    'qanat.yaml': config,
    '.env': `KEY=${SECRET}\n`,
    'a.pdf': PDF,
    'a.gif': 'GIF89a',
    'a.txt': 'Text.',
  });
  writeFileSync(app.path('dot.png'), Buffer.from(PNG, 'base64'));
  writeFileSync(app.path('big.png'), Buffer.concat([Buffer.from(PNG, 'base64'), Buffer.alloc(6e6)]));
});
beforeEach(() => fake.script());
afterAll(() => fake.close());

const steps = (...list: object[]) => pipeline(list.map((step) => `  - ${JSON.stringify(step)}`).join('\n'));
const texts = (index = -1) => fake.requests.at(index)!.messages.map(({ text }) => text);
const sent = (index = -1) => JSON.stringify(fake.requests.at(index)!.body);
const collect = { transform: { value: 'pipe' } };
const retry = async (id: string): Promise<any> => (await app.qanat.retry(id)).result();

test('system, examples and settings reach the model, and tools: [] gives it none', async () => {
  const examples = [{ user: 'Is {ctx.x} even?', assistant: { even: true } }];
  const agent = {
    prompt: 'And 3?',
    identity: 'editor',
    system: 'Know {ctx.x}.',
    examples,
    tools: [],
    temperature: 0,
    max_output_tokens: 9,
  };
  await app.output(steps({ agent }), { x: 2 });
  expect(fake.requests[0]).toMatchObject({
    system: 'You edit.\n\nKnow 2.',
    tools: [],
    maxTokens: 9,
    body: { temperature: 0 },
  });
  expect(texts()).toEqual(['Is 2 even?', '{"even":true}', 'And 3?']);
});

test("a DOT node's temperature reaches the model", async () => {
  await app.output('digraph g { start [prompt="Hi", temperature=0.3] }', { input: 'x' });
  expect(fake.requests[0].body.temperature).toBe(0.3);
});

describe('attach', () => {
  test('gives each provider an image and a PDF, in every turn', async () => {
    fake.respond(({ turn }) => (turn === 1 ? { calls: [{ name: 'file__list', args: { path: '.' } }] } : 'Seen.'));
    const asks = ['default', 'claude', 'gpt', 'gemini'].map(
      (model) => `  - agent: {prompt: Look, model: ${model}, attach: ["{ctx.name}.png", !expr "['a.pdf']"]}`,
    );
    await app.output(pipeline(asks.join('\n')), { name: 'dot' });
    const hasBoth = (_: unknown, index: number) =>
      [PNG, btoa(PDF), 'application/pdf'].every((part) => sent(index).includes(part));
    expect(fake.requests.map(hasBoth)).toEqual(Array(8).fill(true));
  });

  test.each([
    ['nothing.png', 'default', /nothing.png: it does not exist/],
    ['a.txt', 'default', /a.txt: it is not a PNG/],
    ['/etc/passwd', 'default', /stay in the project/],
    ['big.png', 'claude', /big.png is too large/],
    ['a.gif', 'gemini', /a.gif is of the type image\/gif/],
  ])('refuses %s for %s before the call', async (attach, model, message) => {
    const { data } = await app.run(steps({ agent: { prompt: 'Look', model, attach } }));
    expect(data.error).toMatchObject({ step: 'steps[0]', message: expect.stringMatching(message) });
    expect(fake.requests).toEqual([]);
  });

  test('in a retry and in the cache, a call is made again only if its file has other content', async () => {
    app.write({ 'one.pdf': `${PDF}1`, 'two.pdf': `${PDF}2` });
    const looks = ['one.pdf', 'two.pdf'].map((attach) => ({ agent: { prompt: attach, attach, cache: true } }));
    const { data } = await app.run(steps(...looks, { fail: { message: 'Later' } }));
    app.write({ 'two.pdf': `${PDF}changed` });
    await retry(data.run_id);
    app.write({ 'one.pdf': `${PDF}changed too` });
    await app.output(steps(...looks));
    expect(fake.requests.map(({ prompt }) => prompt)).toEqual(['one.pdf', 'two.pdf', 'two.pdf', 'one.pdf']);
    expect(sent(2)).toContain(btoa(`${PDF}changed`));
  });
});

test('file__read shows an image to a model, and a passing command gives it both streams', async () => {
  const calls = [
    { name: 'file__read', args: { path: 'dot.png', limit: null } },
    { name: 'shell', args: { command: 'echo out; echo warned >&2' } },
  ];
  fake.script({ calls }, 'Seen.');
  await app.output(steps({ agent: { prompt: 'Look', tools: ['file__read', 'shell'] } }));
  expect(sent()).toContain(`data:image/png;base64,${PNG}`);
  expect(JSON.parse(texts()[3])).toMatchObject({ stdout: 'out\n', stderr: 'warned\n' });
});

test('read-only calls of one turn run together, and a write runs alone between them', async () => {
  const [meet, write] = [{ name: 'demo__meet' }, { name: 'demo__count' }];
  fake.script({ calls: [meet, meet, write, meet, meet] }, 'Done.');
  await app.output(steps({ agent: { prompt: 'Go', tools: ['demo__*'], timeout: 30 } }));
  expect(texts().slice(2)).toEqual(['met', 'met', '2', 'met', 'met']);
});

describe('conversation', () => {
  const say = (prompt: string, more = {}) => ({ agent: { prompt, conversation: 'chat', ...more } });
  beforeEach(() => fake.respond(({ messages }) => `re ${messages.at(-1)!.text}`));

  test('goes on across steps, models and child workflows, with its system text and its attachment as it was', async () => {
    app.write({ 'page.pdf': PDF });
    const loop = { for_each: { items: ['b', 'c'], on_error: 'abort', do: say('{item}'), collect } };
    const first = say('a', { system: 'Rules.', attach: 'page.pdf' });
    await app.output(
      steps(
        first,
        { shell: { command: 'rm page.pdf' } },
        say('x', { conversation: 'other' }),
        loop,
        say('d', { model: 'claude' }),
      ),
    );
    expect(texts(1)).toEqual(['x']);
    expect(texts()).toEqual(['a', 're a', 'b', 're b', 'c', 're c', 'd']);
    expect([fake.requests.at(-1)!.system, sent().includes(btoa(PDF))]).toEqual(['Rules.', true]);
  });

  test('is whole in a retry and after a cached step, and has nothing of a failed attempt', async () => {
    const definition = steps(say('a', { cache: true }), say('b'), say('c'));
    fake.script('re a', 're b', { status: 400 }, { calls: [{ name: 'file__list', args: { path: 'none' } }] }, 're c');
    const { data } = await app.run(definition);
    expect((await retry(data.run_id)).data.output).toBe('re c');
    expect(fake.requests).toHaveLength(5);
    expect(texts().slice(0, 6)).toEqual(['a', 're a', 'b', 're b', 'c', '']);
    fake.script('b again');
    await app.output(definition);
    expect(fake.requests.map((_, index) => texts(index).join())).toEqual(['a,re a,b', 'a,re a,b,b again,c']);
  });

  test('is refused in a portable pipeline', async () => {
    const { data } = await app.run(pipeline(`  - ${JSON.stringify(say('a'))}`, 'portable: true'));
    expect(data.error).toMatchObject({ kind: 'invalid', message: expect.stringContaining('portable') });
  });
});

test('every reply that was paid for counts, for its own model and against the cap', async () => {
  fake.script('', '', 'At last.');
  const { data } = await app.run(steps({ agent: { prompt: 'Hi', model: 'flaky' } }));
  expect(data.usage).toMatchObject({
    cost_usd: 0.15,
    models: { flaky: { cost_usd: 0.1 }, claude: { cost_usd: 0.05 } },
  });

  fake.respond(() => ({ text: 'Half', finish: 'error', usage: { input: 1, output: 16 } }));
  app.write({ 'pipelines/capped.yaml': 'pipeline: capped\nsteps: [{agent: {prompt: Hi, max_output_tokens: 16}}]' });
  const capped = await app.run({ pipeline: 'capped' });
  expect(capped.data).toMatchObject({ error: { kind: 'limit' }, usage: { cost_usd: 0.16 } });
  expect(fake.requests).toHaveLength(1);
});

test('a running agent shows its turn, its text and why it waits, masked, and each line is logged once', async () => {
  let goOn: (value: undefined) => void;
  const held = new Promise<undefined>((resolve) => {
    goOn = resolve;
  });
  fake.script({ text: `The key is ${SECRET}\nand no more.`, midway: () => held }, 'Second.');
  const ask = (prompt: string) => app.start(steps({ agent: { prompt, model: 'single' } }));
  const run = await ask('First');
  const lines: string[] = [];
  const following = (async () => {
    for await (const { text } of run.logs({ follow: true })) lines.push(text);
  })();
  await until(() => lines.includes('model single: The key is ***'));
  const waiting = await ask('Next');
  const shownOf = async (watched: typeof run) => {
    await watched.progress();
    return (await watched.lastLines()).get('steps[0]');
  };
  expect(await shownOf(run)).toBe('turn 1: The key is ***');
  await until(async () => (await shownOf(waiting)) === 'turn 1: waits for the limits of single');

  goOn!(undefined);
  await Promise.all([following, waiting.result()]);
  expect(lines.filter((line) => !line.startsWith('turn 1: '))).toEqual([
    'prompt: First',
    'model single: The key is ***',
    '    and no more.',
  ]);
});

test('in a wide fan-out, a slow call shows itself, is sent once, and can be cancelled', async () => {
  const items = Array.from({ length: 20 }, (_, index) => index);
  fake.respond(() => new Promise(() => {}));
  const run = await app.start(
    steps({ for_each: { items, max_parallel: 20, on_error: 'abort', do: { agent: { prompt: 'Wait' } }, collect } }),
  );
  await until(
    async () => (await run.progress()) && (await run.lastLines()).get('steps[0].do[0]') === 'turn 1: asks default',
  );
  await run.cancel({ now: true });
  expect((await run.result()).status).toBe('cancelled');
  expect(fake.requests).toHaveLength(20);
});
