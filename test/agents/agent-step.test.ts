import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, REPO, type TestProject, until } from '../support/project.ts';

const REVIEW = 'schema: Review\nfields: {passed: {type: bool}, notes: {type: string}}\n---\n';

let fake: FakeModel;
let app: TestProject;

beforeAll(async () => {
  fake = await startFakeModel();
  const config = `
models:
  default: {provider: openai-compatible, base_url: "${fake.url}", model: small, price: {input: 1000, output: 2000}}
  strong: {provider: anthropic, base_url: "${fake.url}", model: large, api_key_env: STRONG_KEY}
  locked: {provider: openai, base_url: "${fake.url}", model: other, api_key_env: QANAT_TEST_UNSET_KEY}
identities:
  writer: {instructions: You write files., model: strong, tools: [file__write, file__read]}
agent: {max_turns: 12}
mcp_servers:
  demo: {command: node, args: ["${REPO}node_modules/@modelcontextprotocol/server-everything/dist/index.js"]}
`;
  app = await project({ 'qanat.yaml': config, '.env': 'STRONG_KEY=sk-from-the-env-file\n', 'note.txt': 'A note.' });
});
beforeEach(() => fake.script());
afterAll(() => fake.close());

const read = (path: string) => ({ name: 'file__read', args: { path } });
const write = (path: string) => ({ name: 'file__write', args: { path, content: 'x' } });
const toolResults = () => fake.requests.at(-1)!.messages.filter(({ role }) => role === 'tool');

async function historyOf(id: string): Promise<string> {
  const { events } = await (await app.temporal()).workflow.getHandle(id).fetchHistory();
  const isPayload = (key: string, value: unknown) => key === 'data' && typeof value === 'string';
  return JSON.stringify(events, (key, value) => (isPayload(key, value) ? atob(value) : value));
}

test('an agent step gives the text of the reply, and the run says what it cost', async () => {
  const { data } = await app.run(pipeline('  - agent: {prompt: "Greet {ctx.who}.", output: hi}'), { who: 'Ada' });
  const spend = { input_tokens: 10, output_tokens: 5, cost_usd: 0.02 };
  expect(data.named_stores.hi).toBe('Greet Ada.');
  expect(data.usage).toEqual({
    ...spend,
    models: { default: spend },
    steps: [{ step: 'steps[0]', model: 'default', ...spend, files_modified: [] }],
  });
});

test('an identity brings its instructions, model and tools; its key stays out of the history', async () => {
  fake.script({ calls: [write('out/a.txt'), read('out/a.txt')] }, 'Written.');
  const { data } = await app.run(pipeline('  - agent: {prompt: Write, identity: writer}'));

  expect(data.output).toBe('Written.');
  expect(data.usage).toMatchObject({ cost_usd: null, steps: [{ model: 'strong', files_modified: ['out/a.txt'] }] });
  expect(fake.requests[0]).toMatchObject({
    system: 'You write files.',
    headers: { 'x-api-key': 'sk-from-the-env-file' },
  });
  expect(fake.requests[0].tools.toSorted()).toEqual(['file__read', 'file__write']);
  expect(JSON.parse(toolResults()[1].text)).toMatchObject({ content: 'x' });
  const history = await historyOf(data.run_id);
  expect(history).toContain('Written.');
  expect(history).not.toContain('sk-from-the-env-file');
});

test('a tool that fails, is not granted or is called wrongly is an error for the model, not for the run', async () => {
  const calls = [
    read('missing.txt'),
    write('forbidden.txt'),
    { name: 'nothing' },
    { name: 'file__read', args: '{"pa' },
  ];
  fake.script({ calls: [...calls, { name: 'file__read', args: { path: 3 } }] }, 'I gave up.');
  expect(await app.output(pipeline('  - agent: {prompt: Try}'))).toBe('I gave up.');
  expect(toolResults().map(({ text }) => text.slice(0, 6))).toEqual(Array(5).fill('Error:'));
  expect(app.has('forbidden.txt')).toBe(false);
});

test('an agent calls the tools of an MCP server', async () => {
  fake.script({ calls: [{ name: 'demo__echo', args: { message: 'ping' } }] });
  await app.output(pipeline('  - agent: {prompt: Echo, capabilities: {tools: ["demo__ec*"]}}'));
  expect(fake.requests[0].tools).toEqual(['demo__echo']);
  expect(toolResults()[0].text).toContain('Echo: ping');
});

test("an image from an MCP server reaches the model as an image, and not in the tool's text", async () => {
  fake.script({ calls: [{ name: 'demo__get-tiny-image' }] });
  await app.output(pipeline('  - agent: {prompt: Look, tools: [demo__get-tiny-image]}'));
  expect(JSON.stringify(fake.requests[1].body)).toContain('data:image/png;base64,iVBOR');
  expect(toolResults()[0].text).not.toContain('iVBOR');
});

test('a reply that does not fit the schema is sent back with its problems', async () => {
  fake.script({ json: { passed: 'yes' } }, '```json\n{"passed": true, "notes": "fine"}\n```');
  const output = await app.output(REVIEW + pipeline('  - agent: {prompt: Review, schema: Review}'));
  expect(output).toEqual({ passed: true, notes: 'fine' });
  expect(fake.requests[1].messages.at(-1)!.text).toMatch(/passed: expected a boolean.*\n.*notes: is missing/);
});

test('after two repairs the step fails as schema, and a retry makes only the last call anew', async () => {
  fake.respond(() => 'No.');
  const { data } = await app.run(REVIEW + pipeline('  - agent: {prompt: Review, schema: Review}'));
  expect(data).toMatchObject({ error: { kind: 'schema', step: 'steps[0]' }, usage: { input_tokens: 30 } });

  fake.script();
  const retried = await (await app.qanat.retry(data.run_id)).result();
  expect(retried).toMatchObject({ status: 'ok', data: { output: { passed: true }, usage: { input_tokens: 10 } } });
  expect(fake.requests.map(({ turn }) => turn)).toEqual([3]);
});

test('an agent that keeps calling tools stops at max_turns, and the tools of its last turn are not called', async () => {
  fake.respond(({ turn }) => ({ calls: [write(`turns/${turn}`)] }));
  const { data } = await app.run(pipeline('  - agent: {prompt: Loop, identity: writer, max_turns: 2}'));
  expect(data.error).toMatchObject({ kind: 'agent', message: expect.stringContaining('max_turns') });
  expect(data.usage.steps[0].files_modified).toEqual(['turns/1']);
  expect(app.has('turns/2')).toBe(false);
});

test('each message is in the history a fixed number of times, however long the conversation', async () => {
  fake.respond(({ turn }) => ({ text: `<said in ${turn}>`, calls: [read('note.txt')] }));
  const { data } = await app.run(pipeline('  - agent: {prompt: Loop}'));
  expect(fake.requests).toHaveLength(12);
  expect(fake.requests[11].messages).toHaveLength(23);
  expect((await historyOf(data.run_id)).split('<said in 1>')).toHaveLength(2);
});

test('the timeout covers the whole conversation', async () => {
  fake.script({ calls: [read('note.txt')] }, () => new Promise(() => {}));
  const { data } = await app.run(pipeline('  - agent: {prompt: Hang, timeout: 1}'));
  expect(data.error).toMatchObject({ kind: 'timeout', step: 'steps[0]' });
});

test('a run that is cancelled in the middle of a call still says what it had spent', async () => {
  fake.script({ calls: [read('note.txt')] }, () => new Promise(() => {}));
  const run = await app.start(pipeline('  - agent: {prompt: Hang}'));
  await until(() => fake.requests.length === 2);
  await run.cancel({ now: true });
  expect(await run.result()).toMatchObject({
    status: 'cancelled',
    data: { usage: { cost_usd: 0.02, steps: [{ step: 'steps[0]', cost_usd: 0.02 }] }, dropped: [] },
  });
});

test('retry starts a new conversation, but not after a wrong key', async () => {
  const definition = pipeline('  - agent: {prompt: Hi, retry: {attempts: 3, delay: 0}}');
  fake.script({ text: 'Hel', stop: 'length' }, 'Hello');
  const { data } = await app.run(definition);
  expect(data).toMatchObject({ output: 'Hello', usage: { steps: [{ input_tokens: 20 }] } });

  fake.respond(() => ({ status: 401, text: 'Wrong key' }));
  expect((await app.run(definition)).data.error.kind).toBe('setup');
  expect(fake.requests).toHaveLength(1);
});

test('a model that lacks its key is refused before the first step', async () => {
  const { data } = await app.run(pipeline('  - shell: {command: touch began}\n  - agent: {prompt: Hi, model: locked}'));
  expect(data.error).toMatchObject({ kind: 'setup', message: expect.stringContaining('QANAT_TEST_UNSET_KEY') });
  expect(app.has('began')).toBe(false);
});

test('status shows the conversation of a step', async () => {
  fake.script({ text: 'Let me look.', calls: [read('note.txt')] }, 'It is a note.');
  const { data } = await app.run(pipeline('  - agent: {prompt: What is it?}'));
  const { stdout } = await app.cli(['status', data.run_id, '--step', 'steps[0]']);
  expect(stdout).toMatch(/What is it\?.*Let me look\..*file__read.*A note\..*It is a note\./s);
});

test('with no model at all, the refusal has the lines to add', async () => {
  app.write({ 'qanat.yaml': '', 'ask.yaml': pipeline('  - agent: {prompt: Hi}') });
  const { code, stderr } = await app.cli(['run', 'ask.yaml']);
  expect(code).toBe(3);
  expect(stderr).toMatch(/models:\n\s+default: \{provider:/);
});
