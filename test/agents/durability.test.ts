import { type FakeModel, type FakeRequest, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let fake: FakeModel;
let app: TestProject;

beforeAll(async () => {
  fake = await startFakeModel();
  const config = `models: {default: {provider: openai-compatible, base_url: "${fake.url}", model: m}}`;
  app = await project({ 'qanat.yaml': config });
});
afterAll(() => fake.close());

const agent = pipeline('  - agent: {prompt: Count, capabilities: {tools: [shell]}}');
const turns = () => fake.requests.map(({ turn }) => turn);

/** Has a command add the number of each turn to a file, and answers in the fifth. */
function count(file: string, { turn }: FakeRequest) {
  return turn === 5 ? 'Counted.' : { calls: [{ name: 'shell', args: { command: `echo ${turn} >> ${file}` } }] };
}

test('kill -9 of the worker repeats no tool call and no finished model call', async () => {
  const waiting = 'echo 3 >> killed.log; until [ -e go ]; do sleep 0.05; done; echo released';
  fake.respond((request) => {
    if (fake.requests.length === 2) return new Promise(() => {});
    return request.turn === 3
      ? { calls: [{ name: 'shell', args: { command: waiting } }] }
      : count('killed.log', request);
  });
  const run = await app.start(agent);

  await until(() => fake.requests.length === 2);
  await app.killWorker();
  app.startWorker();
  await until(() => app.lines('killed.log').includes('3'));
  await app.killWorker();
  app.write({ go: '' });
  app.startWorker();

  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: 'Counted.', usage: { input_tokens: 50 } } });
  expect(app.lines('killed.log')).toEqual(['1', '2', '3', '4']);
  expect(turns()).toEqual([1, 2, 2, 3, 4, 5]);
  expect(fake.requests[4].messages.at(-1)!.text).toContain('released');
});

test('each retry goes on from the turn that failed, with the whole conversation', async () => {
  const failAt = (turn: number) =>
    fake.respond((request) => (request.turn === turn ? { status: 400 } : count('retried.log', request)));
  failAt(2);
  const first = await app.run(agent);
  failAt(4);
  const second = await (await app.qanat.retry(first.data.run_id)).result();
  expect([second.status, turns()]).toEqual(['error', [2, 3, 4]]);

  failAt(0);
  const third = await (await app.qanat.retry(second.data.run_id)).result();
  expect([third.status, turns()]).toEqual(['ok', [4, 5]]);
  expect(fake.requests[1].messages).toHaveLength(9);
  expect(app.lines('retried.log')).toEqual(['1', '2', '3', '4']);
});
