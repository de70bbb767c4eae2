import { charge } from '../../src/activities/model/budget-client.ts';
import { type FakeModel, type FakeRequest, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let fake: FakeModel;
let app: TestProject;

beforeAll(async () => {
  fake = await startFakeModel();
  app = await project();
});
beforeEach(() => fake.script());
afterAll(() => fake.close());

/** Input is free, and a token of output costs a cent. */
function configure(safety: string, more = 'price: {input: 0, output: 10000}'): void {
  const model = `{provider: openai-compatible, base_url: "${fake.url}", model: m, ${more}}`;
  app.write({ 'qanat.yaml': `models: {default: ${model}}\nsafety: ${safety}\n` });
}

const fanOut = (step: string) =>
  pipeline(`  - for_each: {over: ctx.items, on_error: continue, do: ${step}, collect: {transform: {value: pipe}}}`);
/** Its `if` keeps admission from knowing how many will start. */
const agents = fanOut('{agent: {prompt: "{item}", if: "item >= 0"}}');
const items = (length: number) => ({ items: Array.from({ length }, (_, index) => index) });

/** Wants so many tokens, and is cut off as a real model is. */
const wanting =
  (tokens: number) =>
  ({ maxTokens = Infinity }: FakeRequest) => ({
    usage: { input: 10, output: Math.min(tokens, maxTokens) },
    stop: tokens > maxTokens ? ('length' as const) : undefined,
  });

test('the spawn cap counts every attempt at a step, but not its turns', async () => {
  configure('{spawn: {max_pipeline_spawns: 2}}');
  fake.respond(({ turn }) => (turn === 1 ? { calls: [{ name: 'file__list', args: { path: '.' } }] } : { status: 400 }));
  const { data } = await app.run(pipeline('  - agent: {prompt: Hi, retry: {attempts: 5, delay: 0}}'));
  expect(data.error).toMatchObject({ kind: 'limit', message: expect.stringContaining('max_pipeline_spawns') });
  expect(fake.requests.map(({ turn }) => turn)).toEqual([1, 2, 1, 2]);
});

test('the spawn cap holds across a fan-out, and continue does not swallow its breach', async () => {
  configure('{spawn: {max_pipeline_spawns: 10}}');
  expect((await app.run(agents, items(25))).data.error.kind).toBe('limit');
  expect(fake.requests).toHaveLength(10);
});

test('a run that spawns just as many agents as its cap allows succeeds, and its ledger closes', async () => {
  configure('{spawn: {max_pipeline_spawns: 10}}');
  const { data } = await app.run(agents, items(10));
  expect(data.output).toEqual(items(10).items.map(String));
  await (await app.temporal()).workflow.getHandle(`${data.run_id}/ledger`).result();
});

test('the cost cap is never overrun by a fan-out, and the last reply is limited to what is left', async () => {
  configure('{max_cost_usd: 2}', 'price: {input: 0, output: 10000}, max_output_tokens: 50');
  fake.respond(wanting(30));
  const { data } = await app.run(agents, items(20));
  expect(data.error).toMatchObject({ kind: 'limit', message: expect.stringContaining('max_cost_usd') });
  expect(data.usage.cost_usd).toBeGreaterThan(1.8);
  expect(data.usage.cost_usd).toBeLessThanOrEqual(2);
});

test('calls that cannot all be reserved at once wait for each other', async () => {
  configure('{max_cost_usd: 1}');
  const { status, data } = await app.run(agents, items(10));
  expect(status).toBe('ok');
  expect(data.usage.cost_usd).toBeCloseTo(0.5);
  expect(Math.max(...fake.requests.map(({ maxTokens }) => maxTokens!))).toBeLessThanOrEqual(100);
});

test('under a cost cap, a model of unknown price is refused before the first step', async () => {
  configure('{max_cost_usd: 1}', 'fallback: []');
  const { data } = await app.run(pipeline('  - shell: {command: touch began}\n  - agent: {prompt: Hi}'));
  expect(data.error).toMatchObject({ kind: 'setup', message: expect.stringContaining('price: {input') });
  expect(app.has('began')).toBe(false);
});

test('a call that kill -9 interrupts is charged once, and what was spent before it is not forgotten', async () => {
  configure('{max_cost_usd: 1, spawn: {max_pipeline_spawns: 3}}');
  fake.script(wanting(30), () => new Promise(() => {}), wanting(30), wanting(90));
  const run = await app.start(pipeline(['a', 'b', 'c'].map((name) => `  - agent: {prompt: ${name}}`).join('\n')));
  await until(() => fake.requests.length === 2);
  await app.killWorker();
  app.startWorker();

  const { data }: any = await run.result();
  expect(fake.requests.map(({ prompt }) => prompt)).toEqual(['a', 'b', 'b', 'c']);
  expect(data.error).toMatchObject({
    kind: 'limit',
    step: 'steps[2]',
    message: expect.stringContaining('max_cost_usd'),
  });
  expect(data.usage.cost_usd).toBeGreaterThan(0.98);
  expect(data.usage.cost_usd).toBeLessThanOrEqual(1);
});

test('the ledger keeps its count when its history rolls over', async () => {
  const client = await app.temporal();
  const balance = { caps: { spawns: 320 }, spawns: 0, spentUsd: 0, open: [] };
  const workflowId = `${app.taskQueue}/ledger`;
  const ledger = await client.workflow.start('ledger', { workflowId, taskQueue: app.taskQueue, args: [balance] });
  const spawn = (key: string) =>
    charge(client, workflowId, { key, spawn: true, minUsd: 0, maxUsd: 0 }, new AbortController().signal);

  for (let index = 0; index < 320; index++) await spawn(`${index}`);
  expect((await ledger.describe()).runId).not.toBe(ledger.firstExecutionRunId);
  await expect(spawn('0')).resolves.toBe(0);
  await expect(spawn('one too many')).rejects.toMatchObject({ kind: 'limit' });
});

test("a DOT node's cost says what its calls had reserved", async () => {
  configure('{max_cost_usd: 5}', 'price: {input: 0, output: 10000}, max_output_tokens: 100');
  fake.script({ calls: [{ name: 'file__list', args: { path: '.' } }] }, 'done');
  const { data } = await app.run('digraph { a [prompt=Look] }');
  expect(data.node_costs).toMatchObject([{ reserved_usd: 2, actual_usd: 0.1, committed: true }]);
});
