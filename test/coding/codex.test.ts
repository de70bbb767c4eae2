/** The real Codex, against a scripted model. */
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, REPO, type TestProject, until } from '../support/project.ts';
import { startOfflineWorker } from './offline.ts';
import { COMMIT, sh } from './repository.ts';

const KEY = 'made-up-key-1234';
let p: TestProject;
let worker: Awaited<ReturnType<typeof startOfflineWorker>>;

/** A text, a command to run, or a status to fail with. */
type Answer = string | { cmd: string } | number;
/** By a word that starts the first prompt of a session, so that tests can run side by side. */
const scripts = new Map<string, { answers: (Answer | (() => Promise<Answer>))[]; requests: string[] }>();
function script(word: string, ...answers: (Answer | (() => Promise<Answer>))[]): string[] {
  scripts.set(word, { answers, requests: [] });
  return scripts.get(word)!.requests;
}

const model = createServer(async (request, response) => {
  if (request.method !== 'POST') return response.writeHead(404).end();
  const input = JSON.stringify(((await json(request)) as any).input);
  const { answers, requests } = scripts.get(/TASK-\w+/.exec(input)![0])!;
  const next = answers[Math.min(requests.push(input), answers.length) - 1];
  const answer = typeof next === 'function' ? await next() : next;
  if (typeof answer === 'number') return response.writeHead(answer).end('{"error":{"message":"Not this key."}}');
  const item =
    typeof answer === 'string'
      ? { type: 'message', role: 'assistant', id: 'm', content: [{ type: 'output_text', text: answer }] }
      : {
          type: 'function_call',
          call_id: `c${requests.length}`,
          name: 'exec_command',
          arguments: JSON.stringify(answer),
        };
  const usage = { input_tokens: 100, output_tokens: 10, total_tokens: 110 };
  const events = [
    { type: 'response.output_item.done', item },
    { type: 'response.completed', response: { id: 'r', usage } },
  ];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  return response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
});

beforeAll(async () => {
  await once(model.listen(0, '127.0.0.1'), 'listening');
  const { port } = model.address() as AddressInfo;
  const codex = { provider: 'codex', command: `${REPO}/node_modules/.bin/codex`, price: { input: 1000, output: 0 } };
  const models = {
    default: { ...codex, env: ['MOCK_KEY'] },
    keyless: codex,
    misspelt: { ...codex, args: ['--no-such-flag'] },
  };
  p = await project({ 'qanat.yaml': JSON.stringify({ models }), '.env': 'OTHER=1\n' }, { worker: false });
  sh(p, `git init -q; ${COMMIT}`);
  worker = await startOfflineWorker(p, port, { MOCK_KEY: KEY });
  mkdirSync(`${worker.home}/.codex`);
  writeFileSync(
    `${worker.home}/.codex/config.toml`,
    `model = "mock"\nmodel_provider = "mock"\nanalytics.enabled = false\nfeedback.enabled = false
check_for_update_on_startup = false\n[model_providers.mock]\nname = "mock"\nenv_key = "MOCK_KEY"
base_url = "http://127.0.0.1:${port}/v1"\nwire_api = "responses"\nrequest_max_retries = 0\nstream_max_retries = 0\n`,
  );
});
afterAll(async () => {
  await worker.close();
  model.close().closeAllConnections();
});

test('it edits the project within its bounds, and its record, log and usage say what it did', async () => {
  const probes = ['cat .env', 'echo >> qanat.yaml', 'echo >> $CODEX_HOME/config.toml', `touch ${worker.home}/x`];
  const cmd = `echo new > a.txt; echo $MOCK_KEY; ${probes.map((probe) => `(${probe}) 2>/dev/null || printf no`).join('; ')}`;
  const requests = script('TASK-edit', { cmd }, 'Edited.');
  const handle = await p.start(pipeline('- agent: {prompt: TASK-edit, system: Be brief.}'));
  const { data }: any = await handle.result();
  expect(data).toMatchObject({ output: 'Edited.', usage: { input_tokens: 200, output_tokens: 20, cost_usd: 0.2 } });
  expect([p.read('a.txt'), requests[0].includes('Be brief.')]).toEqual(['new\n', true]);

  const lines = [];
  for await (const { stream, text } of handle.logs()) if (stream === 'agent') lines.push(text);
  expect(lines.join('\n')).toMatch(
    /^prompt: TASK-edit\n.*call shell: .*a\.txt.*result shell: \*\*\*\n +nononono\nmodel default: Edited\.$/s,
  );
  const [{ conversation = [] }] = await handle.steps();
  expect(conversation.map(({ role }) => role).filter((role) => role !== 'warning')).toEqual([
    'prompt',
    'call',
    'result',
    'model',
  ]);
  expect(JSON.stringify([lines, conversation])).not.toContain(KEY);
  expect(readFileSync(`${worker.home}/.codex/config.toml`, 'utf8')).toMatch(/retries = 0\n$/);
});

test('a wrong reply is repaired, and a conversation goes on, in the same session and with each token counted once', async () => {
  const requests = script('TASK-talk', 'not json', '{"count": 2}', 'Three.');
  const steps = `- agent: {prompt: TASK-talk, schema: Count, conversation: c, output: first}
- agent: {prompt: And one more?, conversation: c}
- transform: {value: "[first, pipe]"}
---
schema: Count
fields: {count: {type: integer}}`;
  expect((await p.run(pipeline(steps))).data).toMatchObject({
    output: [{ count: 2 }, 'Three.'],
    usage: { input_tokens: 300 },
  });
  expect(requests[2]).toMatch(/TASK-talk.*"assistant".*not json.*does not fit the schema.*And one more/);
});

test('a missing key, a refused key and an unknown flag are setup errors that say what to do', async () => {
  script('TASK-refused', 401);
  const errorOf = async (name: string) =>
    (await p.run(pipeline(`- agent: {prompt: TASK-refused, model: ${name}}`))).data.error;
  expect(await Promise.all(['keyless', 'default', 'misspelt'].map(errorOf))).toMatchObject([
    { kind: 'setup', message: expect.stringMatching(/MOCK_KEY.*models\.keyless\.env/s) },
    { kind: 'setup', message: expect.stringMatching(/401.*codex login/s) },
    { kind: 'setup', message: expect.stringMatching(/Check models\.misspelt.*--no-such-flag/s) },
  ]);
});

test('in a worktree, it works on through a crash of the worker, and is asked nothing twice', async () => {
  const crash = () => worker.crash().then(() => ({ cmd: 'echo second >> work.txt' }));
  const requests = script('TASK-crash', { cmd: 'sleep 1; echo first >> work.txt' }, crash, 'Done.');
  const handle = await p.start(pipeline('- agent: {prompt: TASK-crash, isolate: true}'));
  await until(() => requests.length === 3);
  const { data }: any = await handle.result();
  expect(data.output).toEqual({
    result: 'Done.',
    diff: expect.stringContaining('@@\n+first\n+second\n'),
    files: ['work.txt'],
  });
  expect([requests.length, data.usage.input_tokens, p.has('work.txt')]).toEqual([3, 300, false]);
});
